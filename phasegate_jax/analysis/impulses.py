"""What a capture's observations and commands say about the target's path and the load on it.

The servicer's own state is observed exactly. Whatever momentum it gains beyond the impulse of its
thrusters and wheels came through the pads, so the load needs no model of the contact.
"""

import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from phasegate_jax.envs.config import EVALUATION_TIMESTEP
from phasegate_jax.envs.sensors import NOMINAL_NOISE, Observation
from phasegate_jax.fusion import fuse
from phasegate_jax.physics import dynamics
from phasegate_jax.physics.interface import Vector
from phasegate_jax.physics.kinematics import base_pose, link_poses
from phasegate_jax.physics.servicer import Servicer
from phasegate_jax.physics.spatial import Spatial, force_at, norm, quaternion_matrix, turned

Vectors = Float[Array, "time 3"]

_JOLT = 10 * NOMINAL_NOISE[3]  # rad/s within a step: more than noise or a free tumble makes
_UNSEEN_TOUCH = 2  # steps


class Track(NamedTuple):
    """In the frame in which the servicer started."""

    position: Vectors
    axes: Float[Array, "time 2 3"]  # the target's x and y
    velocity: Vectors
    spin: Vectors
    impulse: Float[Array, "time-1 6"]  # on the target within each step, about the origin


def track_of(
    servicer: Servicer,
    observations: Float[Array, "time observation"],
    controls: Float[Array, "time-1 nu"],
    dt: float,
) -> Track:
    seen = jax.vmap(Observation.of)(observations)
    own, centre = jax.vmap(fuse(lambda x: _momentum(servicer, x)))(seen)
    rotation = _attitudes(seen.base_spin, dt)

    def outside(vectors: Array) -> Array:
        return jnp.einsum("tij,t...j->t...i", rotation, vectors)

    # The centre of mass moves smoothly, while the arms jerk the base about.
    linear = outside(own[:, 3:])
    travel = jnp.cumsum(_between(linear) * (dt / servicer.mass), axis=0)
    base = jnp.pad(travel, ((1, 0), (0, 0))) + centre[:1] - outside(centre)
    gained = jnp.diff(jax.vmap(force_at)(base, linear, outside(own[:, :3])), axis=0)
    jets = _lagged_impulses(servicer, controls[:, -6:], dt).reshape(-1, 2, 3)
    thrust, wheels = jnp.einsum("tij,tkj->kti", _between(rotation), jets)
    impulse = jax.vmap(force_at)(_between(base), thrust, wheels) - gained

    spin, loads = outside(seen.target_spin), norm(seen.pad_forces)
    felt = (loads[1:].max(axis=1) > 0.01) | (norm(jnp.diff(spin, axis=0)) > _JOLT)
    touched = jnp.cumsum(jnp.pad(felt[_UNSEEN_TOUCH:], (0, _UNSEEN_TOUCH))) > 0
    return Track(
        base + outside(seen.target_position),
        outside(seen.target_attitude),
        outside(seen.relative_velocity + seen.base_velocity),
        spin,
        jnp.where(touched[:, None], impulse, 0),
    )


def _momentum(servicer: Servicer, seen: Observation) -> tuple[Spatial, Vector]:
    """The servicer's momentum and centre of mass, in the base's frame."""
    base = jnp.concatenate([seen.base_spin, seen.base_velocity])
    parts, poses = [(servicer.base, base_pose(), base)], link_poses(servicer, seen.angles)
    for arm, joints in zip(servicer.arms, servicer.arm_joints, strict=True):
        motions = dynamics.velocity_pass(arm, poses[joints], base, seen.rates[joints])
        parts += [(link.body, x.pose, x.velocity) for link, x in zip(arm, motions, strict=True)]
    momenta = [dynamics.rigid(body, pose, v, 0 * v).inertia @ v for body, pose, v in parts]
    moments = [body.mass * pose.point(body.com) for body, pose, _ in parts]
    return jnp.stack(momenta).sum(axis=0), jnp.stack(moments).sum(axis=0) / servicer.mass


def _attitudes(spins: Vectors, dt: float) -> Float[Array, "time 3 3"]:
    turns = jnp.pad(dt * _between(spins), ((1, 0), (0, 0)))
    _, quaternions = jax.lax.scan(lambda q, x: (turned(q, x),) * 2, jnp.eye(4)[0], turns)
    return jax.vmap(quaternion_matrix)(quaternions)


def _lagged_impulses(servicer: Servicer, commands: Float[Array, "time 6"], dt: float) -> Array:
    """As the engines apply them: held through each physics step."""
    step = dt / (count := math.ceil(dt / EVALUATION_TIMESTEP - 1e-9))
    decay = np.exp(-step / servicer.wrench_lag)

    def advance(output: Array, command: Array) -> tuple[Array, Array]:
        lingering = (output - command) * step * (1 - decay**count) / (1 - decay)
        return command + (output - command) * decay**count, command * dt + lingering

    return jax.lax.scan(advance, jnp.zeros(6), commands)[1]


def _between(samples: Array) -> Array:
    return (samples[1:] + samples[:-1]) / 2
