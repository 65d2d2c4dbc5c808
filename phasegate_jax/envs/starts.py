"""Turns uniform random numbers into a scenario's target and starting state."""

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from phasegate_jax.envs.scenario import Scenario
from phasegate_jax.physics.interface import Target
from phasegate_jax.physics.kinematics import Coordinates, FreeBody
from phasegate_jax.physics.servicer import Servicer
from phasegate_jax.physics.shapes import uniform_inertia
from phasegate_jax.physics.spatial import Quaternion, cross, quaternion_matrix

START_DRAWS = 23


def draw_start(
    scenario: Scenario, servicer: Servicer, draws: Float[Array, " draws"]
) -> tuple[Target, Coordinates]:
    """`draws` holds START_DRAWS numbers in [0, 1). The servicer starts stowed and at rest."""
    remaining, ranges = iter(draws), scenario.target

    def within(*bounds: tuple[float, float]) -> Float[Array, " n"]:
        return jnp.stack([low + (high - low) * next(remaining) for low, high in bounds])

    def signed(bounds: tuple[float, float], count: int) -> Float[Array, " n"]:
        return within(bounds)[0] * within(*[(-1, 1)] * count)

    # The size comes last, so that its number of entries moves none of the other draws.
    attitude = _uniform_attitude(within(*[(0, 1)] * 3))
    spin, drift = signed(ranges.max_spin, 3), signed(ranges.max_drift_m_s, 3)
    ahead = servicer.standoff + within(scenario.start.beyond_standoff_m)
    position = jnp.concatenate([ahead, signed(scenario.start.max_sideways_m, 2)])
    mass, friction = within(ranges.mass_kg, ranges.friction)
    com, size = within(*ranges.com_offset_m), within(*ranges.size)
    half_size = jnp.stack([size[index] for index in ranges.axis_sizes]) / 2

    # The drift is that of the centre of mass, about which the geometric centre swings.
    velocity = drift - quaternion_matrix(attitude) @ cross(spin, com)
    at_rest = FreeBody(jnp.zeros(3), jnp.asarray(np.eye(4)[0]), jnp.zeros(3), jnp.zeros(3))
    return (
        Target(half_size, mass, com, uniform_inertia(ranges.shape, half_size, mass), friction),
        Coordinates(
            at_rest,
            jnp.asarray(servicer.stowed),
            jnp.zeros(servicer.joints),
            FreeBody(position, attitude, velocity, spin),
        ),
    )


def _uniform_attitude(draws: Float[Array, "3"]) -> Quaternion:
    """Shoemake's map from the unit cube to the uniform distribution on SO(3)."""
    radii, angles = jnp.sqrt(jnp.stack([1 - draws[0], draws[0]])), 2 * np.pi * draws[1:]
    return jnp.concatenate([radii * jnp.sin(angles), radii * jnp.cos(angles)])
