"""Multilayer perceptrons that respect a task's mirror symmetries by sharing their weights."""

import itertools
import math
from typing import Any, cast

import jax
import jax.numpy as jnp
import numpy as np
from flax import linen as nn
from jax.scipy.linalg import block_diag
from jaxtyping import Array, Float, PRNGKeyArray

from phasegate_jax.agents.harmonics import Bases, Parts, hadamard, merge, split
from phasegate_jax.agents.layers import Layer, Layers, transposed
from phasegate_jax.fusion import fuse


@jax.vmap
@jax.vmap
@fuse
def _activated(parts: Parts) -> Parts:
    """ReLU acts on the copies of a unit, which are its parts' transform."""
    return hadamard([jnp.maximum(copy, 0) for copy in hadamard(parts)])


@jax.custom_vjp
def _through(block: Float[Array, "m n"], part: Float[Array, "m batch"]) -> Float[Array, "n batch"]:
    return transposed(block) @ part


_through.defvjp(
    lambda block, part: (_through(block, part), (block, part)),
    lambda saved, change: (saved[1] @ change.T, saved[0] @ change),
)


class _SharedLayers(nn.Module):
    inputs: int
    units: tuple[int, ...]
    outputs: int
    copies: int
    output_scale: float

    @nn.compact
    def __call__(self) -> Layers:
        sizes, zeros = [self.inputs, *(self.copies * x for x in self.units)], nn.initializers.zeros
        hidden = [
            Layer(
                self.param(f"weight{index}", nn.initializers.he_normal(), (size, units)),
                self.param(f"bias{index}", zeros, (units,)),
            )
            for index, (size, units) in enumerate(zip(sizes, self.units, strict=False))
        ]
        spread = nn.initializers.normal(self.output_scale / np.sqrt(sizes[-1]))
        weight = self.param("weight", spread, (self.units[-1], self.outputs))
        return (*hidden, Layer(weight, self.param("bias", zeros, (self.outputs,))))


class MirroredMlp:
    """Mirror the input, and the output is mirrored too.

    Each hidden layer holds one copy of its units per mirror, so that what is learnt in one
    situation is known in all its mirror images. With the identity alone it is a plain ReLU MLP.
    """

    def __init__(
        self, widths: tuple[int, ...], inputs: Bases, outputs: Bases, scale: float
    ) -> None:
        self._inputs, self._outputs, self._copies = inputs, outputs, len(inputs)
        units = tuple(-(-width // self._copies) for width in widths)
        self._module = _SharedLayers(len(inputs[0]), units, len(outputs[0]), self._copies, scale)

    def init(self, key: PRNGKeyArray) -> Any:
        return self._module.init(key)

    def shared(self, params: Any) -> Layers:
        """The weights into the first copy of each layer's units, and out of the last layer's."""
        return cast("Layers", self._module.apply(params))

    def forward(self, shared: Layers, inputs: Parts) -> Float[Array, "outputs *batch"]:
        batch = inputs[0].shape[1:]
        size = math.prod(batch)
        parts = [x.reshape(len(x), size) for x in inputs]
        for index, (blocks, bias) in enumerate(self._blocks(shared)):
            if index:
                parts = _activated(parts)
            parts = [_through(block, part) for block, part in zip(blocks, parts, strict=True)]
            parts[0] += bias[:, None]
        return merge(self._outputs, parts).reshape(-1, *batch)

    def dense(self, shared: Layers) -> Layers:
        """The same function as ordinary layers."""
        signs = np.array(hadamard(list(np.eye(self._copies))))
        hidden = [[np.kron(x[:, None], np.eye(len(b))) for x in signs] for _, b in shared[:-1]]
        ends = itertools.pairwise([self._inputs, *hidden, self._outputs])
        return tuple(
            Layer(np.hstack(ins) @ block_diag(*blocks) @ np.hstack(outs).T, outs[0] @ bias)
            for (blocks, bias), (ins, outs) in zip(self._blocks(shared), ends, strict=True)
        )

    def _blocks(self, shared: Layers) -> list[tuple[list[Array], Array]]:
        """Each layer as one matrix per part, and a bias for the part that no mirror changes."""
        first, *middle, last = jax.tree.map(jnp.asarray, shared)
        return [
            (split(self._inputs, first.weight), first.bias),
            *((hadamard(jnp.split(w / self._copies, self._copies)), b) for w, b in middle),
            ([last.weight @ basis for basis in self._outputs], last.bias @ self._outputs[0]),
        ]
