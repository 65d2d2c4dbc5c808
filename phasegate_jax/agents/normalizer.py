"""Running mean and spread of the features."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from phasegate_jax.agents.layers import Layer, Layers, Matrices


class Normalizer(NamedTuple):
    mean: Float[Array, " features"]
    square: Float[Array, " features"]
    batches: Float[Array, ""]

    @staticmethod
    def blank(size: int) -> "Normalizer":
        return Normalizer(jnp.zeros(size), jnp.ones(size), jnp.zeros(()))

    def including(
        self, mean: Float[Array, " features"], square: Float[Array, " features"], mirrors: Matrices
    ) -> "Normalizer":
        """Adds a batch's moments, with its mirror images so that normalising keeps the symmetry."""
        share = 1 / (self.batches + 1)
        return Normalizer(
            self.mean + share * (mean @ mirrors.mean(axis=0) - self.mean),
            self.square + share * (square @ np.abs(mirrors).mean(axis=0) - self.square),
            self.batches + 1,
        )

    def folded_into(self, layers: Layers, floor: float) -> Layers:
        """A network that takes raw features. Any inputs after the features are left as they are."""
        (weight, bias), spread = layers[0], jnp.maximum(self.square - self.mean**2, floor**2)
        extra = len(weight) - len(self.mean)
        weight = weight * jnp.pad(spread**-0.5, (0, extra), constant_values=1)[:, None]
        return (Layer(weight, bias - jnp.pad(self.mean, (0, extra)) @ weight), *layers[1:])
