"""Checks a servicer's MJCF against docs/servicers.md, so that no engine silently ignores a part."""

import mujoco
import numpy as np

PADS = ("left_pad", "right_pad")
JETS = tuple(f"{kind}_{axis}" for kind in ("thrust", "wheel") for axis in "xyz")

_Geom, _Joint = mujoco.mjtGeom, mujoco.mjtJoint
_PRIMITIVES = (_Geom.mjGEOM_BOX, _Geom.mjGEOM_CAPSULE, _Geom.mjGEOM_SPHERE, _Geom.mjGEOM_CYLINDER)


def conform(spec: mujoco.MjSpec) -> None:
    """Sets what the task fixes, and adds the target. Raises ValueError for what it cannot mend."""
    option = spec.option
    option.gravity, option.density, option.viscosity = [0, 0, 0], 0, 0
    option.integrator = mujoco.mjtIntegrator.mjINT_IMPLICITFAST
    option.cone, option.jacobian = mujoco.mjtCone.mjCONE_PYRAMIDAL, mujoco.mjtJacobian.mjJAC_AUTO
    for kind, names in (
        ("body", ["base"]),
        ("geom", PADS),
        ("actuator", JETS),
        ("numeric", ["standoff", "stowed"]),
    ):
        for name in names:
            _require(getattr(spec, kind)(name), f"it needs a {kind} named '{name}'")
    if spec.body("target"):  # the scenario describes it
        spec.delete(spec.body("target"))
    _drop_files(spec)
    _add_target(spec)
    model = spec.compile()
    _check_arms(model)
    _check_drives(model)
    _check_jets(model)
    for geom in np.flatnonzero(model.geom_contype | model.geom_conaffinity).tolist():
        name = f"geom '{model.geom(geom).name or geom}'"
        _require(
            _Geom(model.geom_type[geom]) in _PRIMITIVES, f"{name} collides, but is not a primitive"
        )
        _require(model.body_weldid[model.geom_bodyid[geom]], f"{name} is fixed to the world")
    _require(model.neq + model.ntendon == 0, "equalities and tendons are not simulated")


def _require(holds: object, otherwise: str) -> None:
    if not holds:
        raise ValueError(otherwise)


def _drop_files(spec: mujoco.MjSpec) -> None:
    """Visual meshes and textures go, so that a policy file holds its whole scene."""
    visual = [x for x in spec.geoms if x.meshname and not (x.contype or x.conaffinity)]
    for geom in visual:
        _require(
            geom.parent.explicitinertial or geom.mass == 0 or geom.density == 0,
            f"body '{geom.parent.name}' takes its mass from a mesh; give it an <inertial>",
        )
        spec.delete(geom)
    _require(not any(x.meshname for x in spec.geoms), "collision geoms must be primitives")
    for geom in spec.geoms:
        geom.material, geom.group = "", min(geom.group, 2)
    for site in spec.sites:
        site.material = ""
    for element in (*spec.meshes, *spec.materials, *spec.textures, *spec.keys):
        spec.delete(element)


def _add_target(spec: mujoco.MjSpec) -> None:
    body = spec.worldbody.add_body(name="target", pos=[1.5, 0, 0])
    body.add_freejoint(name="target")
    # With priority, the target's contact settings decide; otherwise MuJoCo mixes the two geoms'.
    geom = body.add_geom(name="target", type=_Geom.mjGEOM_BOX, size=[0.25] * 3, mass=35)
    geom.priority = 1 + max(x.priority for x in spec.geoms)
    geom.contype = geom.conaffinity = 1
    geom.condim, geom.friction, geom.rgba = 3, [0.8, 0.005, 0.0001], [0.25, 0.45, 0.8, 1]
    geom.solref, geom.solimp, geom.group = [0.02, 1], [0.9, 0.95, 0.001, 0.5, 2], 0


def _check_arms(model: mujoco.MjModel) -> None:
    base, hinges = model.body("base").id, list(range(1, model.njnt - 1))
    free = model.jnt_type[0] == _Joint.mjJNT_FREE and model.jnt_bodyid[0] == base
    _require(free, "the first joint must be a free joint on 'base'")
    _require(not model.dof_damping[:6].any(), "the free joint must be undamped: use <freejoint/>")
    _require(not model.dof_armature[:6].any(), "the free joint has armature: use <freejoint/>")
    _require(all(model.jnt_type[hinges] == _Joint.mjJNT_HINGE), "the arms' joints must be hinges")
    chains = []
    for pad in PADS:
        _require(model.geom(pad).type[0] == _Geom.mjGEOM_CYLINDER, f"'{pad}' must be a cylinder")
        chain: list[int] = []
        body = model.body_weldid[model.geom(pad).bodyid[0]]
        while body not in (0, base):
            chain.insert(0, int(model.body_jntadr[body]))
            body = model.body_weldid[model.body_parentid[body]]
        _require(chain, f"'{pad}' must be at the end of an arm")
        chains += chain
    _require(
        chains == hinges,
        "the joints must form two chains from 'base', one to a body: first to 'left_pad', "
        "then to 'right_pad'",
    )
    springs = model.jnt_stiffness.any() or model.dof_frictionloss.any() or model.qpos0[7:-7].any()
    _require(not springs, "a joint's stiffness, frictionloss and ref are not simulated")
    stowed, limited = model.numeric("stowed").data, model.jnt_limited[hinges] > 0
    _require(len(stowed) == len(hinges), f"'stowed' must hold {len(hinges)} angles, one per joint")
    lower, upper = model.jnt_range[hinges].T
    outside = limited & ((stowed < lower) | (stowed > upper))
    _require(not outside.any(), "'stowed' is outside a joint's range; it is in radians")


def _check_drives(model: mujoco.MjModel) -> None:
    on_joint = model.actuator_trntype == mujoco.mjtTrn.mjTRN_JOINT
    _require(on_joint.sum() + len(JETS) == model.nu, "it has actuators that the task cannot use")
    for joint in range(1, model.njnt - 1):
        drives = np.flatnonzero(on_joint & (model.actuator_trnid[:, 0] == joint)).tolist()
        name = f"joint '{model.joint(joint).name or joint}'"
        _require(len(drives) == 1, f"{name} needs one <position> actuator")
        drive = model.actuator(drives[0])
        low, high = drive.forcerange
        servo = drive.gainprm[0] == -drive.biasprm[1] > 0 and not drive.dyntype[0]
        _require(servo and drive.gear[0] == 1, f"{name} needs a <position> actuator of gear 1")
        _require(-low == high > 0, f"the actuator of {name} needs a symmetric forcerange")
        _require(not drive.ctrllimited[0], f"the actuator of {name} must have no ctrlrange")


def _check_jets(model: mujoco.MjModel) -> None:
    for name, gear in zip(JETS, np.eye(6), strict=True):
        jet = model.actuator(name)
        site = jet.trntype[0] == mujoco.mjtTrn.mjTRN_SITE and model.site(jet.trnid[0])
        central = site and site.bodyid[0] == model.body("base").id and not site.pos.any()
        _require(
            central and site.quat[0] == 1 and all(jet.gear == gear) and jet.gainprm[0] == 1,
            f"'{name}' must act at a site on the origin of 'base', with gear {gear.astype(int)}",
        )
        lagged = jet.dyntype[0] == mujoco.mjtDyn.mjDYN_FILTEREXACT
        _require(
            lagged and -jet.ctrlrange[0] == jet.ctrlrange[1] > 0,
            f"'{name}' needs dyntype=\"filterexact\" and a symmetric ctrlrange",
        )
    order = [model.actuator(name).id for name in JETS]
    _require(order == sorted(order), f"list the base's actuators in the order {', '.join(JETS)}")
