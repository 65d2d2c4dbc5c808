"""PPO under Constraints as Terminations, as pure functions: a whole run is one `lax.scan`."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, PRNGKeyArray

from phasegate_jax.agents import losses, soap
from phasegate_jax.agents.actor_critic import Params
from phasegate_jax.agents.agent import (
    Acted,
    Agent,
    Learner,
    Rollout,
    Scalar,
    Steps,
    Worlds,
    scheduled,
)

# Clipping only stops pushing a sample that has strayed. This pulls it back.
_KL_WEIGHT = 0.1
_ACTOR_RATES = (1e-6, 2e-3)


class _Batch(NamedTuple):
    acted: Acted
    steady: Steps
    advantage: Steps
    target: Steps
    weight: Steps


class Ppo(Agent):
    """The actor's learning rate follows a target for the KL divergence of each update."""

    def _improve(
        self, learner: Learner, worlds: Worlds, progress: Scalar, *keys: PRNGKeyArray
    ) -> tuple[Learner, Rollout, Scalar, Scalar]:
        rollout = self._rollout(learner, worlds, progress, keys[0])
        learner, kl, value_loss = self._learn(learner, self._batch(rollout), progress, keys[1])
        rate = self._adapted_rate(learner.actor_rate, kl, progress)
        return learner._replace(actor_rate=rate), rollout, kl, value_loss

    def _batch(self, rollout: Rollout) -> _Batch:
        acted, advantage, real = rollout.acted, rollout.advantage, ~rollout.outcome.first
        mean, square = self._mean((advantage.mean(), (advantage**2).mean()))
        standard = jnp.where(real, (advantage - mean) / jnp.sqrt(square - mean**2 + 1e-8), 0)
        targets, weights = acted.value + advantage, jnp.where(real, 1.0, 0.0)
        return _Batch(acted, rollout.outcome.steady, standard, targets, weights)

    def _learn(
        self, learner: Learner, batch: _Batch, progress: Scalar, key: PRNGKeyArray
    ) -> tuple[Learner, Scalar, Scalar]:
        config = self.config
        length = config.rollout_steps // config.minibatches
        rates = Params(learner.actor_rate, scheduled(config.critic_rate, progress))

        def descend(learner: Learner, start: Array) -> tuple[Learner, tuple[Scalar, Scalar]]:
            minibatch = jax.tree.map(
                lambda x: jax.lax.dynamic_slice_in_dim(x, start, length), batch
            )
            gradient, report = jax.grad(self._loss, has_aux=True)(
                learner.params, learner, minibatch
            )
            moments = soap.observed(self._mean(gradient), learner.moments)
            params = Params(*map(soap.descended, learner.params, moments, rates))
            return learner._replace(params=params, moments=moments), report

        # A minibatch is a few consecutive steps of every environment, so nothing is gathered.
        starts = np.tile(length * np.arange(config.minibatches), (config.epochs, 1))
        order = jax.random.permutation(key, starts, axis=1, independent=True).ravel()
        learner, report = jax.lax.scan(descend, learner, order)
        kl, value_loss = report
        return learner, *self._mean((kl[len(kl) // 2 :].mean(), value_loss.mean()))

    def _loss(
        self, params: Params, learner: Learner, batch: _Batch
    ) -> tuple[Scalar, tuple[Scalar, Scalar]]:
        acted, networks = batch.acted, self._networks
        inputs, old_mean, std, noise = jax.tree.map(
            lambda x: x.swapaxes(0, 1), (acted.inputs, acted.mean, acted.std, acted.noise)
        )
        mean = networks.mean(params, learner.normalizer, inputs)
        value = networks.value(params, learner.normalizer, inputs)
        shift = (mean - old_mean) / std
        value_loss = losses.value_loss(value, batch.target, batch.weight)
        policy_loss = losses.surrogate_loss(shift, noise, batch.advantage, self.config.clip)
        roughness = losses.roughness(mean, std, batch.steady)
        kl = losses.divergence(shift)
        actor_loss = policy_loss + self.config.smoothness * roughness + _KL_WEIGHT * kl
        return actor_loss + value_loss, (kl, value_loss)

    def _adapted_rate(self, rate: Scalar, kl: Scalar, progress: Scalar) -> Scalar:
        surplus = scheduled(self.config.kl_target, progress) / (kl + 1e-12)
        return jnp.clip(rate * jnp.clip(surplus**0.2, 0.7, 1.2), *_ACTOR_RATES)
