"""The noisy observation: 93 values for two 7-joint arms."""

from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Float

from phasegate_jax.envs.truth import Truth
from phasegate_jax.physics.interface import Vector
from phasegate_jax.physics.kinematics import Joints
from phasegate_jax.physics.spatial import quaternion_matrix, small_turn

# Standard deviations per axis.
POSITION_NOISE = 0.01  # m
ATTITUDE_NOISE = 0.0175  # rad
VELOCITY_NOISE = 0.005  # m/s
SPIN_NOISE = 0.0017  # rad/s


class Observation(NamedTuple):
    """All that the controller is told, along the base's axes."""

    target_position: Vector
    target_attitude: Float[Array, "2 3"]  # the target's x and y axes
    relative_velocity: Vector
    target_spin: Vector
    base_velocity: Vector
    base_spin: Vector
    angles: Joints
    rates: Joints
    previous_action: Float[Array, " action"]
    pad_positions: Float[Array, "2 3"]
    pad_attitudes: Float[Array, "2 2 3"]  # each pad's x axis and its normal
    pad_forces: Float[Array, "2 3"]

    @property
    def vector(self) -> Float[Array, " observation"]:
        return jnp.concatenate([field.ravel() for field in self])


def observe(
    truth: Truth, action: Float[Array, " action"], noise: Float[Array, "4 3"]
) -> Observation:
    """`noise` is standard normal."""
    attitude = quaternion_matrix(small_turn(ATTITUDE_NOISE * noise[1])) @ truth.target_pose.rotation
    return Observation(
        target_position=truth.target_pose.position + POSITION_NOISE * noise[0],
        target_attitude=attitude.T[:2],
        relative_velocity=truth.target_velocity - truth.base_velocity + VELOCITY_NOISE * noise[2],
        target_spin=truth.target_spin + SPIN_NOISE * noise[3],
        base_velocity=truth.base_velocity,
        base_spin=truth.base_spin,
        angles=truth.angles,
        rates=truth.rates,
        previous_action=action,
        pad_positions=truth.pad_positions,
        pad_attitudes=jnp.stack([truth.pad_rotations[..., 0], truth.pad_normals], axis=1),
        pad_forces=truth.pad_forces,
    )
