"""What every learner shares: its state, its rollouts, CaT's weights, and the loop over updates."""

import abc
import functools
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, Float, Int, PRNGKeyArray

from phasegate_jax.agents import soap
from phasegate_jax.agents.actor_critic import ActorCritic, Inputs, Params
from phasegate_jax.agents.config import PpoConfig
from phasegate_jax.agents.layers import Layers, forward
from phasegate_jax.agents.normalizer import Normalizer
from phasegate_jax.agents.returns import advantages, scales_over_time
from phasegate_jax.constraints import SMALLEST_SCALE, PerConstraint, termination_probability
from phasegate_jax.envs.interface import Environment, TimeStep
from phasegate_jax.runtime import fast_jit, single_blas_thread

Scalar = Float[Array, ""]
Steps = Float[Array, "time worlds"]
Tree = TypeVar("Tree")

_UPDATES_PER_REALIGNMENT = 2
_FIRST_ACTOR_RATE = 3e-4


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
    constraint_scale: PerConstraint
    kl: Scalar
    value_loss: Scalar
    actor_rate: Scalar


class Acted(NamedTuple):
    """What the policy saw and did."""

    inputs: Inputs
    value: Float[Array, "*time worlds"]
    mean: Float[Array, "*time action worlds"]
    std: Float[Array, "*time action worlds"]
    noise: Float[Array, "*time action worlds"]


class Rollout(NamedTuple):
    worlds: Worlds  # at its end
    acted: Acted
    outcome: TimeStep  # after each action
    advantage: Steps
    termination: Steps  # δ
    constraint_scale: PerConstraint


class Agent(abc.ABC):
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

    def fit(self, steps: int, seed: int = 0) -> tuple[Callable[[Array], Array], Metrics]:
        """Trains in one call. Returns the deterministic policy, and each update's metrics."""
        updates = -(-steps // self.config.steps_per_update)
        run = fast_jit(lambda key: self.train(self.init(key, updates), updates))
        with single_blas_thread():
            state, metrics = jax.block_until_ready(run(jax.random.PRNGKey(seed)))
        return functools.partial(forward, self.actor(state.learner)), metrics

    def update(self, state: TrainState) -> tuple[TrainState, Metrics]:
        """One rollout, and the learning from it."""
        progress, (key, *keys) = state.clock.progress, jax.random.split(state.key, 3)
        learner, rollout, kl, value_loss = self._improve(
            state.learner, state.worlds, progress, *keys
        )
        realign = state.clock.update % _UPDATES_PER_REALIGNMENT == 0
        learner = learner._replace(
            normalizer=self._normalizer(learner.normalizer, rollout.worlds.step.features, progress),
            moments=jax.lax.cond(realign, soap.realigned, lambda same: same, learner.moments),
            constraint_scale=rollout.constraint_scale,
        )
        metrics = self._metrics(rollout, kl, value_loss, learner.actor_rate)
        clock = state.clock._replace(update=state.clock.update + 1)
        return TrainState(learner, rollout.worlds, clock, key), metrics

    @abc.abstractmethod
    def _improve(
        self, learner: Learner, worlds: Worlds, progress: Scalar, *keys: PRNGKeyArray
    ) -> tuple[Learner, Rollout, Scalar, Scalar]:
        """Also returns the policy's KL divergence from what it was, and the critic's loss."""

    def _step(self, states: Any, actions: Float[Array, "action worlds"]) -> Worlds:
        return Worlds(*jax.vmap(self.env.step, (0, 1))(states, actions))

    def _rollout(
        self, learner: Learner, worlds: Worlds, progress: Scalar, key: PRNGKeyArray
    ) -> Rollout:
        networks, weights = self._networks, (learner.params, learner.normalizer)

        def act(worlds: Worlds, noise: Array) -> tuple[Worlds, tuple[Acted, TimeStep]]:
            inputs, std = networks.inputs(worlds.step), self._std(worlds.step, progress)
            mean, value = networks.mean(*weights, inputs), networks.value(*weights, inputs)
            after = self._step(worlds.state, mean + std * noise + self._hint(worlds.step, progress))
            return after, (Acted(inputs, value, mean, std, noise), after.step)

        if self._axis_name:
            key = jax.random.fold_in(key, jax.lax.axis_index(self._axis_name))
        shape = (self.config.rollout_steps, len(self.env.least_noise), len(worlds.step.reward))
        after, record = jax.lax.scan(act, worlds, jax.random.normal(key, shape))
        acted, outcome = record
        last = networks.value(*weights, networks.inputs(after.step))
        values = jnp.concatenate([acted.value, last[None]])
        return Rollout(after, acted, outcome, *self._weighed(learner, outcome, values, progress))

    def _hint(self, step: TimeStep, progress: Scalar) -> Float[Array, "action worlds"] | float:
        hint, until = getattr(self.env, "hint", None), self.config.hint_until
        if not (hint and until):
            return 0.0
        return jnp.maximum(1 - progress / until, 0) * jax.vmap(hint, out_axes=1)(step.features)

    def _std(self, step: TimeStep, progress: Scalar) -> Float[Array, "action worlds"]:
        std = scheduled(self.config.noise, progress) * self.config.steady_noise**step.steady
        return jnp.maximum(std[None], self.env.least_noise[:, None])

    def _weighed(
        self, learner: Learner, outcome: TimeStep, values: Array, progress: Scalar
    ) -> tuple[Steps, Steps, PerConstraint]:
        """The advantages under CaT, with δ and the new c̄."""
        config, strengths = self.config, self.env.strengths
        largest = self._max(jax.lax.stop_gradient(outcome.excess).max(axis=1))
        scales = scales_over_time(learner.constraint_scale, largest)
        delta = functools.partial(termination_probability, outcome.excess, scales[:, None])
        p_max = strengths.p_max_at(progress)
        termination = delta(p_max)
        rewards = (1 - termination) * outcome.reward * config.reward_scale
        survival = jnp.where(outcome.terminal, 0, 1 - delta(p_max * strengths.discount_share))
        discounts, real = config.discount * survival, ~outcome.first
        advantage = advantages(rewards, discounts, values, real, config.gae_lambda)
        return advantage, termination, scales[-1]

    def _normalizer(self, normalizer: Normalizer, features: Array, progress: Scalar) -> Normalizer:
        moments = self._mean((features.mean(axis=0), (features**2).mean(axis=0)))
        updated = normalizer.including(*moments, self.env.symmetry.features)
        return optax.tree.where(progress < self.config.normalizer_until, updated, normalizer)

    def _metrics(self, rollout: Rollout, kl: Scalar, value_loss: Scalar, rate: Scalar) -> Metrics:
        step, termination, scale = rollout.outcome, rollout.termination, rollout.constraint_scale
        per_step = (step.reward, step.last, step.last & step.success, step.diverged, termination)
        reward, episodes, successes, diverged, delta, violations = self._mean(
            [jnp.mean(x, axis=(0, 1), dtype=float) for x in (*per_step, step.excess > 0)]
        )
        counts = (
            jnp.round(x * self.config.steps_per_update) for x in (episodes, successes, diverged)
        )
        return Metrics(reward, *counts, delta, violations, scale, kl, value_loss, rate)  # type: ignore[call-arg]

    def _mean(self, tree: Tree) -> Tree:
        return jax.lax.pmean(tree, self._axis_name) if self._axis_name else tree

    def _max(self, tree: Tree) -> Tree:
        return jax.lax.pmax(tree, self._axis_name) if self._axis_name else tree


def scheduled(ends: tuple[float, float], progress: Scalar) -> Scalar:
    """Geometric, from the first value to the last."""
    return ends[0] * (ends[1] / ends[0]) ** progress
