"""Geometry and mass properties of the convex shapes, in their own frames."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from phasegate_jax.physics.interface import Scalar, Shape, Vector
from phasegate_jax.physics.spatial import norm, unit


def _slabs(
    shape: Shape, half_size: Vector, point: Vector
) -> tuple[Float[Array, " k"], Float[Array, "k 3"]]:
    """How far `point` is beyond each independent bound of the shape, and in which direction."""
    side = jnp.where(point < 0, -1.0, 1.0)
    if shape == "box":
        return jnp.abs(point) - half_size, side[:, None] * np.eye(3)
    if shape == "sphere":
        return norm(point)[None] - half_size[:1], unit(point)[None]
    radial = point * np.array([1, 1, 0])
    beyond = jnp.stack([norm(radial) - half_size[0], jnp.abs(point[2]) - half_size[2]])
    return beyond, jnp.stack([unit(radial), side * np.array([0, 0, 1])])


@functools.partial(jax.jit, static_argnums=0)
def surface(shape: Shape, half_size: Vector, point: Vector) -> tuple[Scalar, Vector]:
    """The signed distance from the surface to `point`, and the outward normal."""
    beyond, directions = _slabs(shape, half_size, point)
    worst = jnp.max(beyond)
    weights = jnp.where(worst > 0, jnp.maximum(beyond, 0), jnp.where(beyond == worst, 1.0, 0.0))
    return jnp.where(worst > 0, norm(weights), worst), unit(weights) @ directions


def reach(shape: Shape, half_size: Vector, direction: Vector) -> Scalar:
    """How far the shape extends along a unit direction: its support function."""
    if shape == "box":
        return jnp.abs(direction) @ half_size
    if shape == "cylinder":
        return half_size[0] * norm(direction[:2]) + half_size[2] * jnp.abs(direction[2])
    return half_size[0]


def uniform_inertia(shape: Shape, half_size: Vector, mass: Scalar) -> Vector:
    """Principal moments of inertia at uniform density."""
    divisors = {"box": (3, 3, 3), "cylinder": (4, 4, 3), "sphere": (5, 5, 5)}[shape]
    spread = mass * half_size**2 / np.array(divisors)
    return jnp.sum(spread) - spread
