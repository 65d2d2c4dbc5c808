"""The servicer's constants, read from an `MjModel` into the form that the dynamics use."""

import dataclasses
import itertools
from typing import Any

import mujoco
import numpy as np
from jaxtyping import Array, Float, Int

from phasegate_jax.physics.convention import JETS, PADS

Numbers = Float[np.ndarray, "..."]


@dataclasses.dataclass(frozen=True, eq=False)
class Body:
    """A rigid body, with all that is welded to it, in its own frame."""

    mass: Any  # constants for the servicer, and traced for a target
    com: Float[Any, "3"]
    inertia: Float[Any, "3 3"]


@dataclasses.dataclass(frozen=True, eq=False)
class Link:
    """A body on a hinge. Its frame has its origin on the hinge."""

    body: Body
    offset: Numbers  # in the parent's frame
    rotation: Numbers  # from the parent's frame, with the joint at zero
    axis: Numbers


@dataclasses.dataclass(frozen=True, eq=False)
class Geom:
    """A collision primitive, in the frame of the link that carries it."""

    id: int
    link: int  # index into the joints of both arms; -1 for the base
    position: Numbers
    rotation: Numbers
    size: Numbers
    type: mujoco.mjtGeom


@dataclasses.dataclass(frozen=True, eq=False)
class Servicer:
    """A free base with two serial arms. Per-joint arrays hold the left arm, then the right."""

    base: Body
    arms: tuple[tuple[Link, ...], tuple[Link, ...]]
    pads: tuple[Geom, Geom]
    geoms: tuple[Geom, ...]
    pairs: tuple[tuple[Geom, Geom], ...]  # the parts that could hit each other
    armature: Numbers
    damping: Numbers
    kp: Numbers
    kd: Numbers
    torque_limit: Numbers
    lower: Numbers
    upper: Numbers
    stowed: Numbers
    wrench_limit: Numbers
    wrench_lag: Numbers
    control_order: Int[np.ndarray, " nu"]  # MuJoCo's `ctrl` is our control vector at these indices
    standoff: float
    pad_gap: float  # between the stowed pads

    @property
    def joints(self) -> int:
        return len(self.stowed)

    @property
    def mass(self) -> float:
        return self.base.mass + sum(link.body.mass for arm in self.arms for link in arm)

    @property
    def arm_joints(self) -> tuple[slice, slice]:
        left = len(self.arms[0])
        return slice(0, left), slice(left, self.joints)

    def demand(self, setpoints: Array, angles: Array, rates: Array) -> Float[Array, " joints"]:
        """The PD law's torques, before saturation."""
        return self.kp * (setpoints - angles) - self.kd * rates


UNLIMITED = 1e6  # the range of a continuous joint; finite, so that arithmetic on it is too


def read_servicer(model: mujoco.MjModel) -> Servicer:
    """Reads a scene laid out as docs/servicers.md describes."""
    frames = _Frames(model)
    hinges = np.flatnonzero(model.jnt_type == mujoco.mjtJoint.mjJNT_HINGE)
    dofs = model.jnt_dofadr[hinges]
    drives = np.flatnonzero(model.actuator_trntype == mujoco.mjtTrn.mjTRN_JOINT)
    drives = drives[np.argsort(model.actuator_trnid[drives, 0])]
    jets = [model.actuator(name).id for name in JETS]
    links = [frames.link(joint) for joint in hinges.tolist()]
    geoms = {
        geom: frames.geom(geom)
        for geom in range(model.ngeom)
        if model.body_rootid[model.geom_bodyid[geom]] == model.body("base").id
        and (model.geom_contype[geom] or model.geom_conaffinity[geom])
    }
    left_pad, right_pad = (geoms[model.geom(name).id] for name in PADS)
    limited = model.jnt_limited[hinges].astype(bool)
    return Servicer(
        base=frames.body(model.body("base").id),
        arms=(tuple(links[: left_pad.link + 1]), tuple(links[left_pad.link + 1 :])),
        pads=(left_pad, right_pad),
        geoms=tuple(geoms.values()),
        pairs=tuple(
            (geoms[a], geoms[b])
            for a, b in itertools.combinations(geoms, 2)
            if _may_collide(model, a, b)
        ),
        armature=model.dof_armature[dofs],
        damping=model.dof_damping[dofs],
        kp=model.actuator_gainprm[drives, 0],
        kd=-model.actuator_biasprm[drives, 2],
        torque_limit=model.actuator_forcerange[drives, 1],
        lower=np.where(limited, model.jnt_range[hinges, 0], -UNLIMITED),
        upper=np.where(limited, model.jnt_range[hinges, 1], UNLIMITED),
        stowed=model.numeric("stowed").data.copy(),
        wrench_limit=model.actuator_ctrlrange[jets, 1],
        wrench_lag=model.actuator_dynprm[jets, 0],
        control_order=np.argsort([*drives, *jets]),
        standoff=float(model.numeric("standoff").data[0]),
        pad_gap=_stowed_pad_gap(model),
    )


def _stowed_pad_gap(model: mujoco.MjModel) -> float:
    data = mujoco.MjData(model)
    data.qpos[7:-7] = model.numeric("stowed").data
    mujoco.mj_kinematics(model, data)
    left, right = (data.geom(name).xpos for name in PADS)
    return float(np.linalg.norm(left - right) - 2 * model.geom(PADS[0]).size[1])


def _may_collide(model: mujoco.MjModel, first: int, second: int) -> bool:
    """MuJoCo's own filter: not welded together, not parent and child, and not excluded."""
    bodies = sorted(model.geom_bodyid[[first, second]])
    welds = model.body_weldid[bodies]
    parents = model.body_weldid[model.body_parentid[welds]]
    related = welds[0] in (welds[1], parents[1]) or welds[1] == parents[0]
    excluded = (int(bodies[0]) << 16) + int(bodies[1]) in model.exclude_signature
    masks = model.geom_contype[[first, second]] & model.geom_conaffinity[[second, first]]
    return bool(masks.any()) and not related and not excluded


class _Frames:
    """Expresses MuJoCo's poses at the model's zero configuration in the frames of the links."""

    def __init__(self, model: mujoco.MjModel) -> None:
        self._model, self._data = model, mujoco.MjData(model)
        mujoco.mj_kinematics(model, self._data)

    def _local(self, body: int, position: Numbers, rotation: Numbers) -> tuple[Numbers, Numbers]:
        weld = self._model.body_weldid[body]
        origin = self._data.xanchor[self._model.body_jntadr[weld]]
        to_local = self._data.xmat[weld].reshape(3, 3).T
        # Rounding turns 1e-17 into the zeros that the compiler can drop.
        return (to_local @ (position - origin)).round(12), (
            to_local @ rotation.reshape(3, 3)
        ).round(12)

    def body(self, weld: int) -> Body:
        model, data = self._model, self._data
        parts = np.flatnonzero(model.body_weldid == weld).tolist()
        poses = [self._local(part, data.xipos[part], data.ximat[part]) for part in parts]
        masses = model.body_mass[parts]
        com = np.average([position for position, _ in poses], axis=0, weights=masses)
        inertia = np.zeros((3, 3))
        for part, mass, (position, rotation) in zip(parts, masses, poses, strict=True):
            arm = position - com
            inertia += rotation * model.body_inertia[part] @ rotation.T
            inertia += mass * (arm @ arm * np.eye(3) - np.outer(arm, arm))
        return Body(float(masses.sum()), com.round(12), inertia.round(12))

    def link(self, joint: int) -> Link:
        body = self._model.jnt_bodyid[joint]
        parent = self._model.body_parentid[body]
        offset, rotation = self._local(parent, self._data.xanchor[joint], self._data.xmat[body])
        return Link(self.body(body), offset, rotation, self._model.jnt_axis[joint].copy())

    def geom(self, geom: int) -> Geom:
        model, data = self._model, self._data
        body = model.geom_bodyid[geom]
        position, rotation = self._local(body, data.geom_xpos[geom], data.geom_xmat[geom])
        link = int(model.body_jntadr[model.body_weldid[body]]) - 1
        kind = mujoco.mjtGeom(model.geom_type[geom])
        return Geom(geom, link, position, rotation, model.geom_size[geom].copy(), kind)
