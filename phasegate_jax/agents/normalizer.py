"""Running mean and spread of the features."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from phasegate_jax.agents.networks import Matrices

Features = Float[Array, "*batch features"]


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

    def __call__(self, features: Features, floor: float) -> Features:
        scale = 1 / jnp.sqrt(jnp.maximum(self.square - self.mean**2, floor**2))
        leading = tuple(range(features.ndim - 1))
        return (features - jnp.expand_dims(self.mean, leading)) * jnp.expand_dims(scale, leading)
