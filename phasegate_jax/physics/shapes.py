"""Geometry and mass properties of the convex shapes, in their own frames."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from phasegate_jax.physics.hull import Hull
from phasegate_jax.physics.interface import Scalar, Shape, Vector
from phasegate_jax.physics.spatial import norm, unit


def _slabs(
    shape: Shape, half_size: Vector, point: Vector, is_round: Scalar | None
) -> tuple[Float[Array, " k"], Float[Array, "k 3"]]:
    """How far `point` is beyond each independent bound of the shape, and in which direction."""
    side = jnp.where(point < 0, -1.0, 1.0)
    if shape == "sphere":
        return norm(point)[None] - half_size[:1], unit(point)[None]
    flat = jnp.abs(point) - half_size, side[:, None] * np.eye(3)
    if shape == "box":
        return flat
    radial = point * np.array([1, 1, 0])
    beyond = jnp.stack([norm(radial) - half_size[0], flat[0][2]])
    curved = beyond, jnp.stack([unit(radial), flat[1][2]])
    if is_round is None:
        return curved
    padded = jnp.stack([beyond[0], -1.0, beyond[1]]), jnp.stack([unit(radial), *flat[1][1:]])
    return jax.tree.map(functools.partial(jnp.where, is_round > 0), padded, flat)


@functools.partial(jax.jit, static_argnums=0)
def surface(
    shape: Shape, half_size: Vector, point: Vector, is_round: Scalar | None = None
) -> tuple[Scalar, Vector]:
    """The signed distance from the surface to `point`, and the outward normal.

    Beyond a mesh's edge it is the distance to the farthest face's plane, which is a lower bound.
    """
    if isinstance(shape, Hull):
        heights = shape.planes[:, :3] @ point + shape.planes[:, 3]
        return heights.max(), jnp.asarray(shape.planes)[heights.argmax(), :3]
    beyond, directions = _slabs(shape, half_size, point, is_round)
    worst = jnp.max(beyond)
    weights = jnp.where(worst > 0, jnp.maximum(beyond, 0), jnp.where(beyond == worst, 1.0, 0.0))
    return jnp.where(worst > 0, norm(weights), worst), unit(weights) @ directions


def reach(
    shape: Shape, half_size: Vector, direction: Vector, is_round: Scalar | None = None
) -> Scalar:
    """How far the shape extends either way along a unit direction: its support function."""
    if isinstance(shape, Hull):
        return jnp.abs(shape.points @ direction).max()
    by_shape = {
        "box": jnp.abs(direction) @ half_size,
        "cylinder": half_size[0] * norm(direction[:2]) + half_size[2] * jnp.abs(direction[2]),
        "sphere": half_size[0],
    }
    return _for_shape(by_shape, shape, is_round)


def uniform_inertia(
    shape: Shape, half_size: Vector, mass: Scalar, is_round: Scalar | None = None
) -> Vector:
    """Principal moments of inertia of a primitive at uniform density."""
    divisors = {"box": (3, 3, 3), "cylinder": (4, 4, 3), "sphere": (5, 5, 5)}
    by_shape = {name: jnp.array(x, float) for name, x in divisors.items()}
    spread = mass * half_size**2 / _for_shape(by_shape, shape, is_round)
    return jnp.sum(spread) - spread


def _for_shape(values: dict[Any, Array], shape: Shape, is_round: Scalar | None) -> Array:
    if is_round is None:
        return values[shape]
    return jnp.where(is_round > 0, values["cylinder"], values["box"])
