"""PPO under Constraints as Terminations, as pure functions: a whole run is one `lax.scan`."""

import functools
from typing import Any, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, Float, Int, PRNGKeyArray

from phasegate_jax.agents import losses, soap
from phasegate_jax.agents.actor_critic import ActorCritic, Inputs, Params
from phasegate_jax.agents.config import PpoConfig
from phasegate_jax.agents.layers import Layers
from phasegate_jax.agents.normalizer import Normalizer
from phasegate_jax.agents.returns import advantages, scales_over_time
from phasegate_jax.constraints import SMALLEST_SCALE, PerConstraint, termination_probability
from phasegate_jax.envs.interface import Environment, TimeStep

Scalar = Float[Array, ""]
Tree = TypeVar("Tree")

_UPDATES_PER_REALIGNMENT = 2
_FIRST_ACTOR_RATE = 3e-4
# Clipping only stops pushing a sample that has strayed. This pulls it back.
_KL_WEIGHT = 0.1
_ACTOR_RATES = (1e-6, 2e-3)


class Learner(NamedTuple):
    """What is learnt. Every device holds the same copy."""

    params: Params
    moments: Params
    normalizer: Normalizer
    constraint_scale: PerConstraint  # c̄
    actor_rate: Scalar


class Clock(NamedTuple):
    """Counts updates, not steps, which would overflow 32 bits."""

    update: Int[Array, ""]
    updates: Int[Array, ""]
    first_progress: Scalar  # 1 holds every schedule at its end, for fine-tuning

    @property
    def progress(self) -> Scalar:
        done = jnp.minimum(self.update / self.updates, 1)
        return self.first_progress + (1 - self.first_progress) * done


class Worlds(NamedTuple):
    """One row per environment. Devices share the rows out."""

    state: Any
    step: TimeStep


class TrainState(NamedTuple):
    learner: Learner
    worlds: Worlds
    clock: Clock
    key: PRNGKeyArray


class Metrics(NamedTuple):
    """Of one update, over all devices."""

    reward: Scalar  # per step, before δ
    episodes: Scalar
    successes: Scalar
    diverged: Scalar
    termination: Scalar  # mean δ
    violations: PerConstraint  # share of steps
    kl: Scalar
    value_loss: Scalar
    actor_rate: Scalar


class _Acted(NamedTuple):
    """What the policy saw and did."""

    inputs: Inputs
    value: Float[Array, "*time worlds"]
    mean: Float[Array, "*time action worlds"]
    std: Float[Array, "*time action worlds"]
    noise: Float[Array, "*time action worlds"]


class _Batch(NamedTuple):
    acted: _Acted
    steady: Float[Array, "time worlds"]
    advantage: Float[Array, "time worlds"]
    target: Float[Array, "time worlds"]
    weight: Float[Array, "time worlds"]


class Ppo:
    """`init` and `train` can be jitted, and vmapped over seeds.

    With `axis_name`, `train` runs inside a `shard_map` that splits `worlds` along that axis.
    """

    def __init__(self, env: Environment, config: PpoConfig, axis_name: str | None = None) -> None:
        self.env, self.config, self._axis_name = env, config, axis_name
        self._networks = ActorCritic(env.symmetry, config)

    def init(self, key: PRNGKeyArray, updates: int | Array) -> TrainState:
        key, actor_key, critic_key, world_key = jax.random.split(key, 4)
        keys = jax.random.split(world_key, self.config.environments)
        worlds = Worlds(*jax.vmap(self.env.reset)(keys))
        params = self._networks.init(actor_key, critic_key)
        learner = Learner(
            params,
            soap.blank_moments(params),
            Normalizer.blank(worlds.step.features.shape[-1]),
            jnp.full(worlds.step.excess.shape[-1], SMALLEST_SCALE, float),
            jnp.full((), _FIRST_ACTOR_RATE, float),
        )
        clock = Clock(jnp.zeros((), jnp.int32), jnp.asarray(updates, jnp.int32), jnp.zeros(()))
        return TrainState(learner, worlds, clock, key)

    def actor(self, learner: Learner) -> Layers:
        """The deterministic policy, from raw features to actions."""
        return self._networks.actor_layers(learner.params, learner.normalizer)

    def critic(self, learner: Learner) -> Layers:
        """The value function, of the features followed by the privileged values."""
        return self._networks.critic_layers(learner.params, learner.normalizer)

    def train(self, state: TrainState, updates: int) -> tuple[TrainState, Metrics]:
        return jax.lax.scan(lambda state, _: self.update(state), state, length=updates)

    def update(self, state: TrainState) -> tuple[TrainState, Metrics]:
        """One rollout, and the epochs of learning from it."""
        learner, progress = state.learner, state.clock.progress
        key, noise_key, order_key = jax.random.split(state.key, 3)
        worlds, acted, steps = self._rollout(learner, state.worlds, progress, noise_key)
        batch, scale, termination = self._batch(learner, acted, steps, worlds.step, progress)
        learner, kl, value_loss = self._learn(learner, batch, progress, order_key)
        realign = state.clock.update % _UPDATES_PER_REALIGNMENT == 0
        learner = learner._replace(
            normalizer=self._normalizer(learner.normalizer, worlds.step.features, progress),
            moments=jax.lax.cond(realign, soap.realigned, lambda same: same, learner.moments),
            constraint_scale=scale,
            actor_rate=self._adapted_rate(learner.actor_rate, kl, progress),
        )
        metrics = self._metrics(steps, termination, kl, value_loss, learner.actor_rate)
        clock = state.clock._replace(update=state.clock.update + 1)
        return TrainState(learner, worlds, clock, key), metrics

    def _rollout(
        self, learner: Learner, worlds: Worlds, progress: Scalar, key: PRNGKeyArray
    ) -> tuple[Worlds, _Acted, TimeStep]:
        """The time steps are those after each action."""
        networks, weights = self._networks, (learner.params, learner.normalizer)

        def act(worlds: Worlds, noise: Array) -> tuple[Worlds, tuple[_Acted, TimeStep]]:
            inputs, std = networks.inputs(worlds.step), self._std(worlds.step, progress)
            mean, value = networks.mean(*weights, inputs), networks.value(*weights, inputs)
            after = Worlds(*jax.vmap(self.env.step, (0, 1))(worlds.state, mean + std * noise))
            return after, (_Acted(inputs, value, mean, std, noise), after.step)

        if self._axis_name:
            key = jax.random.fold_in(key, jax.lax.axis_index(self._axis_name))
        shape = (self.config.rollout_steps, len(self.env.least_noise), len(worlds.step.reward))
        after, record = jax.lax.scan(act, worlds, jax.random.normal(key, shape))
        return after, *record

    def _std(self, step: TimeStep, progress: Scalar) -> Float[Array, "action worlds"]:
        std = _scheduled(self.config.noise, progress) * self.config.steady_noise**step.steady
        return jnp.maximum(std[None], self.env.least_noise[:, None])

    def _batch(
        self, learner: Learner, acted: _Acted, outcome: TimeStep, end: TimeStep, progress: Scalar
    ) -> tuple[_Batch, PerConstraint, Array]:
        config, strengths = self.config, self.env.strengths
        scales = scales_over_time(learner.constraint_scale, self._max(outcome.excess.max(axis=1)))
        delta = functools.partial(termination_probability, outcome.excess, scales[:, None])
        p_max = strengths.p_max_at(progress)
        termination = delta(p_max)
        rewards = (1 - termination) * outcome.reward * config.reward_scale
        survival = jnp.where(outcome.terminal, 0, 1 - delta(p_max * strengths.discount_share))

        last = self._networks.value(learner.params, learner.normalizer, self._networks.inputs(end))
        values, real = jnp.concatenate([acted.value, last[None]]), ~outcome.first
        advantage = advantages(rewards, config.discount * survival, values, real, config.gae_lambda)
        mean, square = self._mean((advantage.mean(), (advantage**2).mean()))
        standard = jnp.where(real, (advantage - mean) / jnp.sqrt(square - mean**2 + 1e-8), 0)
        targets, weights = acted.value + advantage, jnp.where(real, 1.0, 0.0)
        return _Batch(acted, outcome.steady, standard, targets, weights), scales[-1], termination

    def _learn(
        self, learner: Learner, batch: _Batch, progress: Scalar, key: PRNGKeyArray
    ) -> tuple[Learner, Scalar, Scalar]:
        config = self.config
        length = config.rollout_steps // config.minibatches
        rates = Params(learner.actor_rate, _scheduled(config.critic_rate, progress))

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

    def _normalizer(self, normalizer: Normalizer, features: Array, progress: Scalar) -> Normalizer:
        moments = self._mean((features.mean(axis=0), (features**2).mean(axis=0)))
        updated = normalizer.including(*moments, self.env.symmetry.features)
        return optax.tree.where(progress < self.config.normalizer_until, updated, normalizer)

    def _adapted_rate(self, rate: Scalar, kl: Scalar, progress: Scalar) -> Scalar:
        surplus = _scheduled(self.config.kl_target, progress) / (kl + 1e-12)
        return jnp.clip(rate * jnp.clip(surplus**0.2, 0.7, 1.2), *_ACTOR_RATES)

    def _metrics(
        self, step: TimeStep, termination: Array, kl: Scalar, value_loss: Scalar, rate: Scalar
    ) -> Metrics:
        per_step = (step.reward, step.last, step.last & step.success, step.diverged, termination)
        reward, episodes, successes, diverged, delta, violations = self._mean(
            [jnp.mean(x, axis=(0, 1), dtype=float) for x in (*per_step, step.excess > 0)]
        )
        counts = (
            jnp.round(x * self.config.steps_per_update) for x in (episodes, successes, diverged)
        )
        return Metrics(reward, *counts, delta, violations, kl, value_loss, rate)  # type: ignore[call-arg]

    def _mean(self, tree: Tree) -> Tree:
        return jax.lax.pmean(tree, self._axis_name) if self._axis_name else tree

    def _max(self, tree: Tree) -> Tree:
        return jax.lax.pmax(tree, self._axis_name) if self._axis_name else tree


def _scheduled(ends: tuple[float, float], progress: Scalar) -> Scalar:
    """Geometric, from the first value to the last."""
    return ends[0] * (ends[1] / ends[0]) ** progress
