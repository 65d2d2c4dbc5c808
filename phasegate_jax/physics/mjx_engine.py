"""The `mjx` engine: MuJoCo's JAX port. It has no disk-box contact, so the pads are spheres."""

import contextlib
import functools
import io
from collections.abc import Callable

import jax
import jax.numpy as jnp
import mujoco
import numpy as np
from jax.scipy.linalg import cho_factor, cho_solve
from jaxtyping import Array, Float

from phasegate_jax.fusion import differentiated_as, fuse, in_blocks
from phasegate_jax.physics.clearance import clearance
from phasegate_jax.physics.contact import SPHERES, pad_spheres, varied
from phasegate_jax.physics.convention import PADS
from phasegate_jax.physics.hull import Hull
from phasegate_jax.physics.interface import Contacts, PadVariation, PhysicsState, Shape, Target
from phasegate_jax.physics.scene import geom_size, scene_spec
from phasegate_jax.physics.servicer import Servicer, read_servicer
from phasegate_jax.physics.spatial import norm, quaternion_matrix

with contextlib.redirect_stdout(io.StringIO()):  # MJX reports that the optional Warp is missing
    from mujoco import mjx

WORLDS_PER_BLOCK = 48
SOLVER_ITERATIONS = 4
LINE_SEARCH_ITERATIONS = 6
_CONTACT_SETTINGS = ("priority", "condim", "friction", "solref", "solimp")
_HIDDEN = 1e-3  # m: the size of a geom that nothing is to touch


class Mjx:
    """Only pads and target exchange forces. Other collisions are found by their clearances."""

    def __init__(self, mjcf: str, shape: Shape, timestep: float, substeps: int) -> None:
        spec = scene_spec(mjcf, shape, timestep)
        servicer = read_servicer(spec.compile())
        if shape == "box-or-cylinder":  # MJX fixes a geom's type, so the target holds both
            box = spec.geom("target")
            contact = {name: getattr(box, name) for name in _CONTACT_SETTINGS}
            box.parent.add_geom(type=mujoco.mjtGeom.mjGEOM_CYLINDER, size=box.size, **contact)
        model = _with_sphere_pads(spec, servicer)
        self._model, self._blank = mjx.put_model(model), mjx.make_data(model)
        self._body = model.body("target").id
        self._geoms = np.flatnonzero(model.geom_conaffinity)
        self._pad_geoms = np.array(
            [[model.geom(f"{pad}_{k}").id for k in range(SPHERES)] for pad in PADS]
        )
        self._control_order, self._shape, self._substeps = servicer.control_order, shape, substeps
        gaps = functools.partial(clearance, servicer, shape)
        self._clearance = gaps if isinstance(shape, Hull) else fuse(gaps)
        step = differentiated_as(
            functools.partial(self._step, mjx.step), functools.partial(self._step, _reversible_step)
        )
        self._blocked_step = in_blocks(step, WORLDS_PER_BLOCK)
        self._pads, self.memory_size = servicer.pads, model.nv

    def step(
        self,
        state: PhysicsState,
        target: Target,
        control: Float[Array, " nu"],
        pads: PadVariation | None = None,
    ) -> tuple[PhysicsState, Contacts]:
        return self._blocked_step(state, target, control, pads)

    def _step(
        self,
        advance: Callable[[mjx.Model, mjx.Data], mjx.Data],
        state: PhysicsState,
        target: Target,
        control: Float[Array, " nu"],
        pads: PadVariation | None,
    ) -> tuple[PhysicsState, Contacts]:
        def substep(state: PhysicsState, _: None) -> tuple[PhysicsState, Float[Array, "2 3"]]:
            data = self._blank.replace(
                qpos=state.qpos, qvel=state.qvel, act=state.wrench, qacc_warmstart=state.memory
            )
            data = advance(model, data.replace(ctrl=control[self._control_order]))
            after = PhysicsState(data.qpos, data.qvel, data.act, data.qacc_warmstart)
            return after, self._pad_forces(data)

        with jax.default_matmul_precision("highest"):  # TF32 is too coarse for physics
            model = self._with_pads(self.model_with(target), pads)
            state, forces = jax.lax.scan(substep, state, length=self._substeps)
            gaps = self._clearance(state, target, pads)
        return state, Contacts(forces[-1], norm(forces).max(axis=0), norm(forces).min(axis=0), gaps)

    def _with_pads(self, model: mjx.Model, pads: PadVariation | None) -> mjx.Model:
        for geoms, pad in zip(self._pad_geoms, self._pads, strict=True) if pads else ():
            centres, rotation = pad_spheres(pad)[0], quaternion_matrix(model.geom_quat[geoms[0]])
            moved = (varied(centres, pads) - centres) @ rotation.T
            model = model.replace(geom_pos=model.geom_pos.at[geoms].add(moved))
        return model

    def model_with(self, target: Target) -> mjx.Model:
        """The model for one target, with the solver weights that MuJoCo derives from its mass."""
        model, body, geom = self._model, self._body, self._geoms
        axes = np.eye(4)[0] if target.axes is None else target.axes
        turning, lever = 1 / target.inertia, (target.com @ quaternion_matrix(axes)) ** 2
        # The free joint's origin is off the centre of mass, so a force there also turns the body.
        sliding = 1 / target.mass + jnp.mean((jnp.sum(lever) - lever) * turning)
        weights = jnp.stack([1 / target.mass, jnp.mean(turning)])
        dof_weights = jnp.repeat(weights.at[0].set(sliding), 3)
        size = jnp.stack(geom_size(self._shape, target.half_size))
        if target.round is not None:
            both = jnp.stack([size, jnp.stack(geom_size("cylinder", target.half_size))])
            size = jnp.where(target.round == np.array([[0], [1]]), both, _HIDDEN)
        return model.replace(
            body_mass=model.body_mass.at[body].set(target.mass),
            body_subtreemass=model.body_subtreemass.at[body].set(target.mass),
            body_inertia=model.body_inertia.at[body].set(target.inertia),
            body_ipos=model.body_ipos.at[body].set(target.com),
            body_iquat=model.body_iquat.at[body].set(axes),
            body_invweight0=model.body_invweight0.at[body].set(weights),
            dof_invweight0=model.dof_invweight0.at[-6:].set(dof_weights),
            geom_size=model.geom_size.at[geom].set(size),
            geom_friction=model.geom_friction.at[geom, 0].set(target.friction),
        )

    def _pad_forces(self, data: mjx.Data) -> Float[Array, "2 3"]:
        """Sums the four edges of each friction pyramid, which are the last constraint rows."""
        contact = data._impl.contact
        edges = data._impl.efc_force[-4 * len(contact.dist) :].reshape(-1, 2, 2)
        tangential = (edges[..., 0] - edges[..., 1]) * contact.friction[:, :2]
        local = jnp.concatenate([edges.sum(axis=(1, 2))[:, None], tangential], axis=1)
        on_second = jnp.einsum("ck,ckx->cx", local, contact.frame)
        sides = (contact.geom[None, :, :, None] == self._pad_geoms[:, None, None]).any(axis=-1)
        return (sides[..., 1] * 1.0 - sides[..., 0]) @ on_second


def _reversible_step(model: mjx.Model, data: mjx.Data) -> mjx.Data:
    """`mjx.step`, with the solver's derivatives taken from the equation that it solves.

    Reverse mode cannot pass its `while`, and in float32 its line search has NaN derivatives.
    """
    for stage in (mjx.fwd_position, mjx.fwd_velocity, mjx.fwd_actuation, mjx.fwd_acceleration):
        data = stage(model, data)
    solved, rows = mjx.solve(*jax.lax.stop_gradient((model, data))), data._impl
    stiffness, inertia = rows.efc_D * (solved._impl.efc_force > 0), mjx.full_m(model, data)

    def forces(qacc: Float[Array, " nv"]) -> Float[Array, " rows"]:
        return stiffness * (rows.efc_aref - rows.efc_J @ qacc)

    # A Newton step of length zero, whose derivative is that of the implicit function.
    imbalance = inertia @ solved.qacc - data.qfrc_smooth - forces(solved.qacc) @ rows.efc_J
    hessian = jax.lax.stop_gradient(inertia + (rows.efc_J.T * stiffness[None]) @ rows.efc_J)
    change = imbalance - jax.lax.stop_gradient(imbalance)
    qacc = solved.qacc - cho_solve(cho_factor(hessian), change)
    force = forces(qacc)
    found = {"qacc": qacc, "qfrc_constraint": force @ rows.efc_J, "_impl.efc_force": force}
    return mjx.implicit(model, data.tree_replace(found))


def _with_sphere_pads(spec: mujoco.MjSpec, servicer: Servicer) -> mujoco.MjModel:
    spec.option.iterations, spec.option.ls_iterations = SOLVER_ITERATIONS, LINE_SEARCH_ITERATIONS
    for geom in spec.geoms:
        geom.contype, geom.conaffinity = 0, int(geom.parent.name == "target")
    for name, pad in zip(PADS, servicer.pads, strict=True):
        disk, (centres, radius) = spec.geom(name), pad_spheres(pad)
        frame = disk.parent.add_frame(pos=disk.pos, quat=disk.quat)
        for k, centre in enumerate(centres):
            frame.add_geom(
                name=f"{name}_{k}", pos=centre, size=[radius, 0, 0], mass=0, conaffinity=0
            )
    return spec.compile()
