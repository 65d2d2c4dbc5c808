"""Dense layers: the form in which every network is run and a policy is stored."""

from typing import NamedTuple

import jax
import numpy as np
from jaxtyping import Array, Float

Matrices = Float[np.ndarray, "group n n"]


class Layer(NamedTuple):
    weight: Float[Array | np.ndarray, "inputs outputs"]
    bias: Float[Array | np.ndarray, " outputs"]


Layers = tuple[Layer, ...]


def transposed(matrix: Float[Array, "m n"]) -> Float[Array, "n m"]:
    """A real copy. Folded into a product, a left transpose sends XLA to a far slower CPU kernel."""
    return jax.lax.optimization_barrier(matrix.T)


def forward(layers: Layers, x: Float[Array, "*batch inputs"]) -> Float[Array, "*batch outputs"]:
    """ReLU between the layers, and nothing after the last."""
    batch, x = x.shape[:-1], x.reshape(-1, x.shape[-1])
    for index, (weight, bias) in enumerate(layers):
        x = (jax.nn.relu(x) if index else x) @ weight + bias[None]
    return x.reshape(*batch, -1)
