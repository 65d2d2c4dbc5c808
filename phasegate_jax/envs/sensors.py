"""The noisy observation: 93 values for two 7-joint arms."""

import math
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from phasegate_jax.envs.scenario import SensorScenario
from phasegate_jax.envs.truth import Truth
from phasegate_jax.physics.interface import Vector
from phasegate_jax.physics.kinematics import Joints
from phasegate_jax.physics.spatial import orthonormal, quaternion_matrix, small_turn

NOMINAL_NOISE = np.array(SensorScenario().noise)[:, 0]

# The target's position, its x and y axes, its velocity less the base's, and its spin.
Sighting = Float[Array, "5 3"]


class Sensor(NamedTuple):
    """What watches the target. Rows are of position, attitude, velocity and spin."""

    noise: Float[Array, "4"]
    bias: Float[Array, "4 3"]
    delay: Float[Array, ""]  # in control steps
    past: Float[Array, "steps 5 3"] | None  # newest first; zeros before the first sighting

    @staticmethod
    def blank(noise: Array, bias: Array, delay: Array, longest_delay: float) -> "Sensor":
        steps = math.ceil(longest_delay - 1e-9)
        return Sensor(noise, bias, delay, jnp.zeros((steps, 5, 3)) if steps else None)

    def delayed(self, now: Sighting) -> tuple["Sensor", Sighting]:
        """Interpolates between control steps. Before the start, it shows the start."""
        if self.past is None:
            return self, now
        past = jnp.where(jnp.any(self.past[0, 1] != 0), self.past, now[None])
        history = jnp.concatenate([now[None], past])
        weights = jnp.maximum(1 - jnp.abs(self.delay - np.arange(len(history), dtype=float)), 0)
        position, x, y, velocity, spin = jnp.tensordot(weights, history, 1)
        return self._replace(past=history[:-1]), jnp.stack(
            [position, *orthonormal(x, y), velocity, spin]
        )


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

    @staticmethod
    def of(vector: Float[Array, " observation"]) -> "Observation":
        """The inverse of `vector`."""
        joints = (len(vector) - 51) // 3
        shapes = [(3,), (2, 3), *[(3,)] * 4, (joints,), (joints,), (joints + 6,)]
        shapes += [(2, 3), (2, 2, 3), (2, 3)]
        pieces = jnp.split(vector, np.cumsum(list(map(math.prod, shapes)))[:-1])
        return Observation(*map(jnp.reshape, pieces, shapes))

    @property
    def vector(self) -> Float[Array, " observation"]:
        return jnp.concatenate([field.ravel() for field in self])


def observe(
    truth: Truth, sensor: Sensor | None, action: Float[Array, " action"], noise: Float[Array, "4 3"]
) -> tuple[Sensor | None, Observation]:
    """`noise` is standard normal."""
    (position, rotation), closing = truth.target_pose, truth.target_velocity - truth.base_velocity
    sighting = jnp.stack([position, *rotation.T[:2], closing, truth.target_spin])
    error = NOMINAL_NOISE[:, None] * noise
    if sensor is not None:
        sensor, sighting = sensor.delayed(sighting)
        error = sensor.noise[:, None] * noise + sensor.bias
    return sensor, Observation(
        target_position=sighting[0] + error[0],
        target_attitude=sighting[1:3] @ quaternion_matrix(small_turn(error[1])).T,
        relative_velocity=sighting[3] + error[2],
        target_spin=sighting[4] + error[3],
        base_velocity=truth.base_velocity,
        base_spin=truth.base_spin,
        angles=truth.angles,
        rates=truth.rates,
        previous_action=action,
        pad_positions=truth.pad_positions,
        pad_attitudes=jnp.stack([truth.pad_rotations[..., 0], truth.pad_normals], axis=1),
        pad_forces=truth.pad_forces,
    )
