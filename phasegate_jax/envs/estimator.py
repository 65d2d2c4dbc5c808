"""The controller's memory, made from the observations alone."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from phasegate_jax.envs.sensors import NOMINAL_NOISE, Observation
from phasegate_jax.gates import contact_gate
from phasegate_jax.physics.interface import Scalar, Vector
from phasegate_jax.physics.kinematics import Joints, Pose
from phasegate_jax.physics.spatial import cross, norm, orthonormal, quaternion_matrix, small_turn

# Of position, attitude and velocity.
_NOISE = NOMINAL_NOISE[:3]
_QUIET_DRIFT = np.array([0.005, 0.004, 0.004])  # per second, when nothing disturbs the target
_SPIN_JITTER = 4 * float(NOMINAL_NOISE[3])  # a larger change of spin means that something does
_LEVER = 0.3  # m: the change of velocity that goes with a change of spin
_LIGHT_TARGET = 20.0  # kg: likewise for a net force
_GRIP_FORCE = 4.0  # N
_GRIP_TIME = 0.3  # s
_POSTURE_TIME = 8.0  # s


class Estimate(NamedTuple):
    """Along the base's axes. All zeros means that nothing has been seen yet."""

    position: Vector
    attitude: Float[Array, "2 3"]  # the target's x and y axes
    velocity: Vector  # inertial
    closing: Vector  # the last observed rates of the pose, as seen from the base
    turning: Vector
    confidence: Float[Array, "3"]  # how many observations each of the first three is worth
    grip: Scalar  # from 0 to 1 as both pads go on carrying load
    posture: Joints  # the joint angles, followed at once in free flight and slowly in a grip

    @staticmethod
    def blank(joints: int) -> "Estimate":
        zero = jnp.zeros(3)
        return Estimate(
            zero, jnp.zeros((2, 3)), zero, zero, zero, zero, jnp.zeros(()), jnp.zeros(joints)
        )

    def ahead(self, seconds: float) -> "Estimate":
        """With the target's pose carried forward on its last rates."""
        turn = quaternion_matrix(small_turn(seconds * self.turning))
        position = self.position + seconds * self.closing
        return self._replace(position=position, attitude=self.attitude @ turn.T)

    @property
    def pose(self) -> Pose:
        x, y = self.attitude
        return Pose(self.position, jnp.stack([x, y, cross(x, y)], axis=1))


def updated_estimate(estimate: Estimate, seen: Observation, dt: float) -> Estimate:
    """Three scalar Kalman filters: carry the target forward on the precise rates, then correct it.

    Corrections are large after a knock and small in a steady grip, to keep noise out of the arms.
    """
    closing = seen.relative_velocity - cross(seen.base_spin, seen.target_position)
    turning = seen.target_spin - seen.base_spin
    knock = jnp.maximum(norm(turning - estimate.turning) - _SPIN_JITTER, 0)
    push = _LEVER * knock + norm(seen.pad_forces.sum(axis=0)) * (dt / _LIGHT_TARGET)
    drift = (dt * _QUIET_DRIFT + jnp.stack([0.3 * dt * push, 0.3 * dt * knock, push])) / _NOISE
    confidence = estimate.confidence / (1 + estimate.confidence * drift**2) + 1

    position = estimate.position + 0.5 * dt * (estimate.closing + closing)
    turn = quaternion_matrix(small_turn(0.5 * dt * (estimate.turning + turning)))
    predicted = (position, estimate.attitude @ turn.T, estimate.velocity @ _turn_of_base(seen, dt))
    measured = (
        seen.target_position,
        seen.target_attitude,
        seen.relative_velocity + seen.base_velocity,
    )
    position, (x, y), velocity = (
        old + (new - old) / weight
        for old, new, weight in zip(predicted, measured, confidence, strict=True)
    )
    attitude = orthonormal(x, y)
    loaded = contact_gate(norm(seen.pad_forces), _GRIP_FORCE)
    grip = estimate.grip + dt / _GRIP_TIME * (loaded - estimate.grip)
    posture = seen.angles + grip * (1 - dt / _POSTURE_TIME) * (estimate.posture - seen.angles)
    return Estimate(position, attitude, velocity, closing, turning, confidence, grip, posture)


def _turn_of_base(seen: Observation, dt: float) -> Float[Array, "3 3"]:
    return quaternion_matrix(small_turn(dt * seen.base_spin))
