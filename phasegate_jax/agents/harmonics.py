"""Splits vectors by how a group of mirrors acts on them: the group's Fourier transform.

A layer that respects the mirrors never mixes two such parts. With four mirrors, it is therefore
four small matrix products, with a quarter of the arithmetic of the dense layer.
"""

from collections.abc import Sequence

import jax.numpy as jnp
import numpy as np
import scipy.linalg
from jaxtyping import Array, Float

from phasegate_jax.agents.layers import Matrices

# The batch comes last, which suits a CPU's matrix products and keeps every part contiguous.
Parts = list[Float[Array, "_size *batch"]]
Bases = list[Float[np.ndarray, "n _size"]]


def hadamard(values: Sequence[Array]) -> list[Array]:
    """Σ_g χ_c(g) · values[g] for each character c. Applied twice, it multiplies by their number."""
    if len(values) == 1:
        return list(values)
    half = len(values) // 2
    pairs = list(zip(hadamard(values[:half]), hadamard(values[half:]), strict=True))
    return [a + b for a, b in pairs] + [a - b for a, b in pairs]


def bases_of(mirrors: Matrices) -> Bases:
    """For each character, orthonormal vectors that every mirror multiplies by that character."""
    bases = []
    for projector in np.tensordot(scipy.linalg.hadamard(len(mirrors)), mirrors, 1):
        # The columns of one orbit are parallel, so only the first is kept.
        columns = projector[:, np.diag(projector) * ~np.triu(projector, 1).any(axis=0) != 0]
        bases.append(columns / np.linalg.norm(columns, axis=0))
    return bases


def split(bases: Bases, x: Float[Array, "n *batch"]) -> Parts:
    """basis.T @ x for each basis, from the few rows that each of its vectors involves."""
    parts = []
    for basis in bases:
        involved = (basis != 0).sum(axis=0).max(initial=1)
        rows = np.argsort(basis == 0, axis=0, kind="stable")[:involved]
        weights = np.take_along_axis(basis, rows, 0).reshape(*rows.shape, *[1] * (x.ndim - 1))
        terms = [x[row] * weight for row, weight in zip(rows, weights, strict=True)]
        parts.append(sum(terms[1:], terms[0]))
    return parts


def merge(bases: Bases, parts: Parts) -> Float[Array, "n *batch"]:
    """The inverse of `split`."""
    return jnp.tensordot(np.hstack(bases), jnp.concatenate(parts), 1)
