"""Rotations and Featherstone's spatial algebra. Spatial vectors are (angular, linear)."""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float

from phasegate_jax.physics.interface import Rotation, Scalar, Vector

Quaternion = Float[Array, "4"]
Spatial = Float[Array, "6"]
SpatialInertia = Float[Array, "6 6"]
VectorLike = Float[ArrayLike, "3"]


def norm(x: Float[Array, "*batch n"]) -> Float[Array, " *batch"]:
    """The Euclidean norm of the last axis, with a finite gradient at zero."""
    return jnp.sqrt(jnp.sum(x * x, axis=-1) + 1e-18)


def unit(x: Float[Array, "*batch n"]) -> Float[Array, "*batch n"]:
    return x * (1 / norm(x))[..., None]


def orthonormal(x: Vector, y: Vector) -> Float[Array, "2 3"]:
    """Gram-Schmidt."""
    return jnp.stack([unit(x), unit(y - (y @ unit(x)) * unit(x))])


@jax.jit
def cross(a: VectorLike, b: VectorLike) -> Vector:
    (ax, ay, az), (bx, by, bz) = jnp.unstack(jnp.asarray(a)), jnp.unstack(jnp.asarray(b))
    return jnp.stack([ay * bz - az * by, az * bx - ax * bz, ax * by - ay * bx])


@jax.jit
def skew(v: VectorLike) -> Rotation:
    """The matrix that takes u to v × u."""
    x, y, z = jnp.unstack(jnp.asarray(v))
    return jnp.array([[0, -z, y], [z, 0, -x], [-y, x, 0]])


def symmetric(matrix: Float[Array, "n n"]) -> Float[Array, "n n"]:
    """Mirrors the upper triangle, so that the lower one is never computed."""
    return jnp.where(np.tri(len(matrix), dtype=bool), matrix.T, matrix)


@jax.jit
def quaternion_matrix(quaternion: Quaternion) -> Rotation:
    w, x, y, z = quaternion
    return jnp.array([
        [1 - 2 * (y * y + z * z), 2 * (x * y - w * z), 2 * (x * z + w * y)],
        [2 * (x * y + w * z), 1 - 2 * (x * x + z * z), 2 * (y * z - w * x)],
        [2 * (x * z - w * y), 2 * (y * z + w * x), 1 - 2 * (x * x + y * y)],
    ])  # fmt: skip


@jax.jit
def small_turn(rotation_vector: Vector) -> Quaternion:
    """The exponential map as a series: smooth at zero, and within 1e-7 up to half a radian."""
    square = 0.25 * jnp.sum(rotation_vector**2)
    cosine = 1 - square * (1 / 2 - square * (1 / 24 - square * (1 / 720)))
    sinc = 1 - square * (1 / 6 - square * (1 / 120))
    return jnp.concatenate([cosine[None], 0.5 * sinc * rotation_vector])


def turned(quaternion: Quaternion, rotation_vector: Vector) -> Quaternion:
    """An attitude after a small rotation given in its own frame."""
    turn = small_turn(rotation_vector)
    w, v, turn_w, turn_v = quaternion[0], quaternion[1:], turn[0], turn[1:]
    real = w * turn_w - v @ turn_v
    return unit(jnp.concatenate([real[None], w * turn_v + turn_w * v + cross(v, turn_v)]))


@jax.jit
def motion_cross(velocity: Spatial, motion: Spatial) -> Spatial:
    spin, linear = velocity[:3], velocity[3:]
    return jnp.concatenate(
        [cross(spin, motion[:3]), cross(spin, motion[3:]) + cross(linear, motion[:3])]
    )


@jax.jit
def force_at(point: Vector, force: Vector, torque: VectorLike) -> Spatial:
    """A force through `point` and a torque, as a spatial force at the origin."""
    return jnp.concatenate([torque + cross(point, force), force])


@jax.jit
def velocity_at(velocity: Spatial, point: Vector) -> Vector:
    return velocity[3:] + cross(velocity[:3], point)


def spatial_inertia(mass: float, com: Vector, inertia: Rotation) -> SpatialInertia:
    """A rigid body's inertia about the origin, from its inertia about its centre of mass."""
    moment = skew(mass * com)
    return symmetric(
        jnp.block([[inertia - moment @ skew(com), moment], [moment.T, mass * np.eye(3)]])
    )


def solve_positive(matrix: Float[Array, "n n"], rhs: Float[Array, " n"]) -> Float[Array, " n"]:
    """Solves a small positive-definite system by elimination, unrolled so that it fuses."""
    inverse_pivot: Scalar = 1 / matrix[0, 0]
    if len(rhs) == 1:
        return rhs * inverse_pivot
    row = matrix[0, 1:] * inverse_pivot
    reduced = symmetric(matrix[1:, 1:] - jnp.outer(row, matrix[0, 1:]))
    rest = solve_positive(reduced, rhs[1:] - row * rhs[0])
    return jnp.concatenate([(rhs[0] * inverse_pivot - row @ rest)[None], rest])
