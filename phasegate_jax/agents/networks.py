"""Multilayer perceptrons that respect a task's mirror symmetries by sharing their weights."""

import flax.linen as nn
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

Matrices = Float[np.ndarray, "group n n"]


class MirroredMlp(nn.Module):
    """Mirror the input, and the output is mirrored too: f(x @ inputs[g]) = f(x) @ outputs[g].

    Each hidden layer holds one copy of its units per group element, so that what is learnt in one
    situation is known in all its mirror images. With the identity alone it is a plain MLP.
    """

    widths: tuple[int, ...]
    inputs: Matrices
    outputs: Matrices
    output_scale: float

    @nn.compact
    def __call__(self, x: Float[Array, "batch inputs"]) -> Float[Array, "batch outputs"]:
        group = np.arange(len(self.inputs))
        mirrors = self.inputs
        for layer, width in enumerate(self.widths):
            units, size = -(-width // len(group)), x.shape[-1]
            weight = self.param(f"weight{layer}", nn.initializers.he_normal(), (size, units))
            bias = self.param(f"bias{layer}", nn.initializers.zeros, (units,))
            copies = jnp.einsum("gij,jku->ikgu", mirrors, weight.reshape(len(mirrors[0]), -1, units))
            x = nn.relu(x @ copies.reshape(size, -1) + jnp.tile(bias, len(group))[None])
            mirrors = np.eye(len(group))[group[:, None] ^ group]  # a mirror reorders the copies
        outputs = len(self.outputs[0])
        spread = nn.initializers.normal(self.output_scale / np.sqrt(x.shape[-1]))
        weight = self.param("weight", spread, (x.shape[-1] // len(group), outputs))
        bias = self.param("bias", nn.initializers.zeros, (outputs,))
        copies = jnp.einsum("uj,gjk->guk", weight, self.outputs).reshape(-1, outputs)
        return x @ copies + (bias @ self.outputs.mean(axis=0))[None]
