"""The deterministic policy: a normaliser and a network."""

from typing import Any, NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Float

from phasegate_jax.agents.config import PpoConfig
from phasegate_jax.agents.networks import MirroredMlp
from phasegate_jax.agents.normalizer import Normalizer
from phasegate_jax.envs.interface import Symmetry


class ActorWeights(NamedTuple):
    normalizer: Normalizer
    params: Any


class Actor:
    def __init__(self, config: PpoConfig, symmetry: Symmetry) -> None:
        self.network = MirroredMlp(config.actor_widths, symmetry.features, symmetry.action, 0.01)
        self._floor = config.normalizer_floor

    def __call__(
        self, weights: ActorWeights, features: Float[Array, "*batch features"]
    ) -> Float[Array, "*batch action"]:
        inputs = weights.normalizer(features, self._floor).reshape(-1, features.shape[-1])
        return jnp.reshape(self.network.apply(weights.params, inputs), (*features.shape[:-1], -1))
