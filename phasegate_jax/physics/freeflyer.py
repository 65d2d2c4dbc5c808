"""The `freeflyer` engine: articulated-body dynamics and pad contact in plain JAX."""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from phasegate_jax.errors import InputError
from phasegate_jax.fusion import fuse, fused_loop, in_blocks
from phasegate_jax.physics import dynamics
from phasegate_jax.physics.clearance import clearance
from phasegate_jax.physics.contact import SPHERES, pad_contact
from phasegate_jax.physics.hull import Hull
from phasegate_jax.physics.interface import (
    Contacts,
    PadVariation,
    PhysicsState,
    Shape,
    Target,
)
from phasegate_jax.physics.kinematics import (
    Coordinates,
    Joints,
    Pose,
    arm_poses,
    attached,
    base_pose,
)
from phasegate_jax.physics.scene import scene_spec
from phasegate_jax.physics.servicer import UNLIMITED, read_servicer
from phasegate_jax.physics.spatial import (
    Spatial,
    force_at,
    norm,
    solve_positive,
    velocity_at,
)

_WORLDS_PER_BLOCK = 528
_STOP_STIFFNESS = 10_000.0  # N·m/rad
_STOP_DAMPING = 100.0  # N·m·s/rad


class _Progress(NamedTuple):
    """The state partway through a control step, with the pad forces so far."""

    state: PhysicsState
    force: Float[Array, "2 3"]  # in the target's frame
    peak: Float[Array, "2"]
    least: Float[Array, "2"]


class FreeFlyer:
    """Semi-implicit Euler with implicit joint damping, like MuJoCo's `implicitfast`."""

    memory_size = 2 * SPHERES * 3

    def __init__(self, mjcf: str, shape: Shape, timestep: float, substeps: int) -> None:
        if isinstance(shape, Hull):
            raise InputError("freeflyer takes no mesh: use the engine mjx or mujoco")
        self._servicer = read_servicer(scene_spec(mjcf, shape, timestep).compile())
        self._shape, self._timestep = shape, timestep
        self._integrate = fused_loop(self._substep, substeps)
        self._report = fuse(self._contacts)
        self._blocked_step = in_blocks(self._step, _WORLDS_PER_BLOCK)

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
        state: PhysicsState,
        target: Target,
        control: Float[Array, " nu"],
        pads: PadVariation | None,
    ) -> tuple[PhysicsState, Contacts]:
        start = _Progress(state, jnp.zeros((2, 3)), jnp.zeros(2), jnp.zeros(2) + jnp.inf)
        with jax.default_matmul_precision("highest"):  # TF32 is too coarse for physics
            end = self._integrate(start, (target, control, pads))
            return end.state, self._report(end, target, pads)

    def _contacts(self, end: _Progress, target: Target, pads: PadVariation | None) -> Contacts:
        force = end.force @ Coordinates.of(end.state).target.rotation.T
        gaps = clearance(self._servicer, self._shape, end.state, target, pads)
        return Contacts(force, end.peak, end.least, gaps)

    def _substep(
        self, progress: _Progress, fixed: tuple[Target, Float[Array, " nu"], PadVariation | None]
    ) -> _Progress:
        servicer, dt, state = self._servicer, self._timestep, progress.state
        target, control, pads = fixed
        now = Coordinates.of(state)
        torques, rotors = self._drives(now, control[:-6])
        base_velocity = jnp.concatenate([now.base.spin, jnp.zeros(3)])

        thrust = jnp.concatenate([state.wrench[3:], state.wrench[:3]])
        inertia, bias = dynamics.rigid(servicer.base, base_pose(), base_velocity, jnp.zeros(6))
        whole = dynamics.Articulated(inertia, bias - thrust)
        solved, loads, stretches = [], [], []
        for side, springs in enumerate(state.memory.reshape(2, SPHERES, 3)):
            arm, joints = servicer.arms[side], servicer.arm_joints[side]
            poses = arm_poses(arm, now.angles[joints])
            motions = dynamics.velocity_pass(arm, poses, base_velocity, now.rates[joints])
            load, stretch = self._touch(side, now, target, pads, motions[-1], springs)
            felt, responses = dynamics.inertia_pass(
                arm, motions, torques[joints], rotors[joints], _moved(now.target_pose, load)
            )
            whole = whole.plus(felt)
            solved.append((motions, responses))
            loads.append(load)
            stretches.append(stretch)

        base = solve_positive(whole.inertia, -whole.bias)
        rates = now.rates + dt * jnp.concatenate(
            [dynamics.acceleration_pass(*arm, base) for arm in solved]
        )
        after = Coordinates(
            dynamics.advanced(now.base, base[:3], base[3:], dt),
            now.angles + dt * rates,
            rates,
            dynamics.free_step(dynamics.target_body(target), now.target, -loads[0] - loads[1], dt),
        )
        command = jnp.clip(control[-6:], -servicer.wrench_limit, servicer.wrench_limit)
        wrench = command + (state.wrench - command) * np.exp(-dt / servicer.wrench_lag)
        force = jnp.stack(loads)[:, 3:]
        return _Progress(
            PhysicsState(after.qpos, after.qvel, wrench, jnp.stack(stretches).ravel()),
            force,
            jnp.maximum(progress.peak, norm(force)),
            jnp.minimum(progress.least, norm(force)),
        )

    def _drives(self, now: Coordinates, setpoints: Joints) -> tuple[Joints, Joints]:
        """Joint torques, and the rotor inertias with the implicit terms added."""
        servicer, dt = self._servicer, self._timestep
        demand = servicer.demand(setpoints, now.angles, now.rates)
        motor = jnp.clip(demand, -servicer.torque_limit, servicer.torque_limit)
        motor_damping = jnp.where(motor == demand, servicer.kd, 0)

        overshoot = now.angles - jnp.clip(now.angles, servicer.lower, servicer.upper)
        stop_damping = _STOP_DAMPING + dt * _STOP_STIFFNESS
        stop = -_STOP_STIFFNESS * overshoot - stop_damping * now.rates
        pushing = jnp.where(stop * overshoot < 0, 1.0, 0.0) * (servicer.upper < UNLIMITED)

        torques = motor + pushing * stop - servicer.damping * now.rates
        damping = motor_damping + pushing * stop_damping + servicer.damping
        return torques, servicer.armature + dt * damping

    def _touch(
        self,
        side: int,
        now: Coordinates,
        target: Target,
        pads: PadVariation | None,
        hand: dynamics.Motion,
        stretch: Float[Array, "spheres 3"],
    ) -> tuple[Spatial, Float[Array, "spheres 3"]]:
        """The force on one pad, in the target's frame."""
        pad, frame = self._servicer.pads[side], now.target_pose
        pose = attached(pad, hand.pose)
        spin = hand.velocity[:3] @ frame.rotation - now.target.spin
        linear = velocity_at(hand.velocity, frame.position) - now.relative_velocity
        touch = functools.partial(pad_contact, pad, pads, self._shape, target)
        return touch(
            Pose(frame.local(pose.position), frame.rotation.T @ pose.rotation),
            jnp.concatenate([spin, linear @ frame.rotation]),
            stretch,
            self._timestep,
        )


def _moved(frame: Pose, force: Spatial) -> Spatial:
    """A spatial force given in `frame`, in the frame's parent."""
    return force_at(frame.position, frame.rotation @ force[3:], frame.rotation @ force[:3])
