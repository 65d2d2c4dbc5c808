"""The pair of networks that every learner trains."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import scipy.linalg
from jaxtyping import Array, Float, PRNGKeyArray

from phasegate_jax.agents.config import PpoConfig
from phasegate_jax.agents.harmonics import Parts, bases_of, split
from phasegate_jax.agents.layers import Layers
from phasegate_jax.agents.networks import MirroredMlp
from phasegate_jax.agents.normalizer import Normalizer
from phasegate_jax.envs.interface import Symmetry, TimeStep


class Params(NamedTuple):
    actor: Any
    critic: Any


class Inputs(NamedTuple):
    features: Parts
    privileged: Parts


class ActorCritic:
    """Both take raw features, as the normaliser is folded into their first layers."""

    def __init__(self, symmetry: Symmetry, config: PpoConfig) -> None:
        self._features, self._privileged, action = map(bases_of, symmetry)
        both = list(map(scipy.linalg.block_diag, self._features, self._privileged))
        unchanged = bases_of(np.ones((len(action), 1, 1)))
        self._actor = MirroredMlp(config.actor_widths, self._features, action, 0.01)
        self._critic = MirroredMlp(config.critic_widths, both, unchanged, 0.1)
        self._floor = config.normalizer_floor

    def init(self, actor_key: PRNGKeyArray, critic_key: PRNGKeyArray) -> Params:
        return Params(self._actor.init(actor_key), self._critic.init(critic_key))

    def inputs(self, step: TimeStep) -> Inputs:
        return Inputs(
            split(self._features, jnp.moveaxis(step.features, -1, 0)),
            split(self._privileged, jnp.moveaxis(step.privileged, -1, 0)),
        )

    def mean(self, params: Params, scale: Normalizer, x: Inputs) -> Float[Array, "action *batch"]:
        return self._actor.forward(self._shared(self._actor, params.actor, scale), x.features)

    def value(self, params: Params, scale: Normalizer, x: Inputs) -> Float[Array, " *batch"]:
        both = jax.tree.map(lambda *parts: jnp.concatenate(parts), *x)
        return self._critic.forward(self._shared(self._critic, params.critic, scale), both)[0]

    def actor_layers(self, params: Params, scale: Normalizer) -> Layers:
        return self._actor.dense(self._shared(self._actor, params.actor, scale))

    def critic_layers(self, params: Params, scale: Normalizer) -> Layers:
        return self._critic.dense(self._shared(self._critic, params.critic, scale))

    def _shared(self, network: MirroredMlp, params: Any, scale: Normalizer) -> Layers:
        return scale.folded_into(network.shared(params), self._floor)
