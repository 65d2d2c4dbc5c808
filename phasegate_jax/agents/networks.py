"""Multilayer perceptrons that respect a task's mirror symmetries by sharing their weights."""

import jax.numpy as jnp
import numpy as np
from flax import linen as nn

from phasegate_jax.agents.layers import Layer, Layers, Matrices


class MirroredMlp(nn.Module):
    """Mirror the input, and the output is mirrored too: f(x @ inputs[g]) = f(x) @ outputs[g].

    Each hidden layer holds one copy of its units per group element, so that what is learnt in one
    situation is known in all its mirror images. With the identity alone it is a plain MLP.
    Calling the module gives the dense layers that its shared weights stand for.
    """

    widths: tuple[int, ...]
    inputs: Matrices
    outputs: Matrices
    output_scale: float

    @nn.compact
    def __call__(self) -> Layers:
        group = np.arange(len(self.inputs))
        mirrors, size, layers = self.inputs, len(self.inputs[0]), []
        for index, width in enumerate(self.widths):
            units = -(-width // len(group))
            weight = self.param(f"weight{index}", nn.initializers.he_normal(), (size, units))
            bias = self.param(f"bias{index}", nn.initializers.zeros, (units,))
            copies = jnp.einsum(
                "gij,jku->ikgu", mirrors, weight.reshape(len(mirrors[0]), -1, units)
            )
            layers.append(Layer(copies.reshape(size, -1), jnp.tile(bias, len(group))))
            # A mirror reorders the copies of a hidden layer.
            mirrors, size = np.eye(len(group))[group[:, None] ^ group], units * len(group)
        outputs = len(self.outputs[0])
        spread = nn.initializers.normal(self.output_scale / np.sqrt(size))
        weight = self.param("weight", spread, (size // len(group), outputs))
        bias = self.param("bias", nn.initializers.zeros, (outputs,))
        copies = jnp.einsum("uj,gjk->guk", weight, self.outputs).reshape(size, outputs)
        return (*layers, Layer(copies, bias @ self.outputs.mean(axis=0)))
