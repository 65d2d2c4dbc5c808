"""SOAP (Vyas et al., 2024): Adam, run in the eigenbasis of each weight matrix's gradients.

The features are strongly correlated, so plain Adam spends PPO's KL budget on a few stiff
directions. The matrices here are small enough that their eigenvectors cost next to nothing.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from phasegate_jax.agents.layers import transposed

_MOMENTUM = 0.9
_MEMORY = 0.99


class Moments(NamedTuple):
    """Of one parameter, seen as a matrix."""

    mean: Float[Array, "rows columns"]
    square: Float[Array, "rows columns"]  # in the eigenbasis
    row_covariance: Float[Array, "rows rows"]
    column_covariance: Float[Array, "columns columns"]
    row_basis: Float[Array, "rows rows"]
    column_basis: Float[Array, "columns columns"]
    weight: Float[Array, ""]  # of all gradients so far in `square`; tends to 1


def blank_moments(params: Any) -> Any:
    def blank(param: Array) -> Moments:
        zeros = jnp.zeros_like(jnp.atleast_2d(param))
        rows, columns = map(jnp.eye, zeros.shape)
        return Moments(zeros, zeros, 0 * rows, 0 * columns, rows, columns, jnp.zeros(()))

    return jax.tree.map(blank, params)


def observed(gradients: Any, moments: Any) -> Any:
    def observe(gradient: Array, old: Moments) -> Moments:
        gradient = jnp.atleast_2d(gradient)
        rotated = _rotated(gradient, old)
        return old._replace(
            mean=_blend(old.mean, gradient, _MOMENTUM),
            square=_blend(old.square, rotated**2, _MEMORY),
            row_covariance=_blend(old.row_covariance, gradient @ gradient.T, _MEMORY),
            column_covariance=_blend(
                old.column_covariance, transposed(gradient) @ gradient, _MEMORY
            ),
            weight=_blend(old.weight, jnp.ones(()), _MEMORY),
        )

    return jax.tree.map(observe, gradients, moments)


def descended(params: Any, moments: Any, rate: Float[Array, ""]) -> Any:
    def descend(param: Array, m: Moments) -> Array:
        rotated = _rotated(m.mean, m)
        step = jnp.clip(rotated / (jnp.sqrt(m.square / m.weight) + 1e-10), -1, 1)
        return param - rate * (m.row_basis @ step @ m.column_basis.T).reshape(param.shape)

    return jax.tree.map(descend, params, moments)


def realigned(moments: Any) -> Any:
    """Refreshes the eigenbases, and carries the second moments over into them."""

    def realign(m: Moments) -> Moments:
        rows, columns = (_eigenvectors(c) for c in (m.row_covariance, m.column_covariance))
        square = (rows.T @ m.row_basis) ** 2 @ m.square @ (m.column_basis.T @ columns) ** 2
        return m._replace(square=square, row_basis=rows, column_basis=columns)

    return jax.tree.map(realign, moments, is_leaf=lambda x: isinstance(x, Moments))


@jax.custom_batching.sequential_vmap
def _eigenvectors(matrix: Float[Array, "n n"]) -> Float[Array, "n n"]:
    """One seed at a time: a batched `eigh` waits on a thread pool that the CPU devices may fill."""
    return jnp.linalg.eigh(matrix)[1]


def _rotated(matrix: Float[Array, "rows columns"], m: Moments) -> Float[Array, "rows columns"]:
    return transposed(transposed(matrix @ m.column_basis) @ m.row_basis)


def _blend(old: Array, new: Array, memory: float) -> Array:
    return memory * old + (1 - memory) * new
