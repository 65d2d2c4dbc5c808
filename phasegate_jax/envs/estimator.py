"""The controller's memory of the target: a complementary filter over the observations alone."""

from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Float

from phasegate_jax.envs.sensors import Observation
from phasegate_jax.physics.interface import Scalar, Vector
from phasegate_jax.physics.kinematics import Pose
from phasegate_jax.physics.spatial import cross, quaternion_matrix, small_turn, unit

_POSE_TIME_CONSTANT = 0.7  # s
_VELOCITY_TIME_CONSTANT = 0.3  # s


class Estimate(NamedTuple):
    """Along the base's axes. All zeros means that nothing has been seen yet."""

    position: Vector
    attitude: Float[Array, "2 3"]  # the target's x and y axes
    velocity: Vector  # inertial
    closing: Vector  # the last observed rates of the pose, as seen from the base
    turning: Vector
    samples: Scalar

    @staticmethod
    def blank() -> "Estimate":
        zero = jnp.zeros(3)
        return Estimate(zero, jnp.zeros((2, 3)), zero, zero, zero, jnp.zeros(()))

    @property
    def pose(self) -> Pose:
        x, y = self.attitude
        return Pose(self.position, jnp.stack([x, y, cross(x, y)], axis=1))


def updated_estimate(estimate: Estimate, seen: Observation, dt: float) -> Estimate:
    """Carries the pose forward on the precise rates, then leans towards the noisy pose."""
    closing = seen.relative_velocity - cross(seen.base_spin, seen.target_position)
    turning = seen.target_spin - seen.base_spin
    samples = estimate.samples + 1

    def corrected(predicted: Array, measured: Array, time_constant: float) -> Array:
        gain = jnp.maximum(dt / time_constant, 1 / samples)  # a plain mean of the first few
        return predicted + gain * (measured - predicted)

    position = estimate.position + 0.5 * dt * (estimate.closing + closing)
    turn = quaternion_matrix(small_turn(0.5 * dt * (estimate.turning + turning)))
    x, y = corrected(estimate.attitude @ turn.T, seen.target_attitude, _POSE_TIME_CONSTANT)
    velocity = seen.relative_velocity + seen.base_velocity
    return Estimate(
        corrected(position, seen.target_position, _POSE_TIME_CONSTANT),
        jnp.stack([unit(x), unit(y - (y @ unit(x)) * unit(x))]),
        corrected(estimate.velocity, velocity, _VELOCITY_TIME_CONSTANT),
        closing,
        turning,
        samples,
    )
