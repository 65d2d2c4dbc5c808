"""The capture task as a learner meets it: rewards, constraints, and episodes that restart."""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from phasegate_jax.constraints import Strengths, excesses
from phasegate_jax.envs.actions import Action
from phasegate_jax.envs.capture import CaptureEnv, Trial
from phasegate_jax.envs.config import TrainingTaskConfig
from phasegate_jax.envs.features import action_blocks, joined
from phasegate_jax.envs.interface import Symmetry, TimeStep
from phasegate_jax.envs.limits import training_limits
from phasegate_jax.envs.mirrors import Block, Kind, mirrors_of
from phasegate_jax.envs.rewards import Errors, errors_of, reward_table
from phasegate_jax.envs.sensors import SensorBias
from phasegate_jax.envs.starts import START_DRAWS
from phasegate_jax.envs.truth import Truth
from phasegate_jax.fusion import fuse
from phasegate_jax.gates import gated_reward

_LOST_BEYOND = 0.6  # m past the farthest start
_WILDEST_STATE = 1e3  # beyond this a world has blown up, though it may still be finite
_DRAWS = START_DRAWS + 5 + 12  # start; biases and length; sensor noise

Draws = Float[Array, " draws"]


class Episode(NamedTuple):
    trial: Trial
    steps_left: Int[Array, ""]
    over: Bool[Array, ""]


class TrainingState(NamedTuple):
    episode: Episode
    key: PRNGKeyArray


class TrainingEnv:
    """Implements `Environment`. Every episode is a fresh draw, with all memory cleared."""

    def __init__(self, task: CaptureEnv, config: TrainingTaskConfig) -> None:
        self.task, self._config = task, config
        self._rewards, self._limits = reward_table(config), training_limits(task.servicer, config)
        self._fresh, self._settle = fuse(self._new_episode), fuse(self._settled)

    def reset(self, key: PRNGKeyArray) -> tuple[TrainingState, TimeStep]:
        key, draw_key, stagger_key = jax.random.split(key, 3)
        draws = jax.random.uniform(draw_key, (_DRAWS,))
        episode, step = self._settle(self._fresh(draws)._replace(over=jnp.ones((), bool)), draws)
        # Short first episodes spread a batch over all phases of the task.
        steps_left = jax.random.randint(stagger_key, (), 1, episode.steps_left + 1, jnp.int32)
        return TrainingState(episode._replace(steps_left=steps_left), key), step

    def step(self, state: TrainingState, action: Action) -> tuple[TrainingState, TimeStep]:
        key, draw_key = jax.random.split(state.key)
        episode = state.episode._replace(trial=self.task.advance(state.episode.trial, action))
        episode, step = self._settle(episode, jax.random.uniform(draw_key, (_DRAWS,)))
        return TrainingState(episode, key), step

    @functools.cached_property
    def strengths(self) -> Strengths:
        truth = jax.eval_shape(
            lambda draws: Truth.of(self.task.servicer, self.task.begin(draws).world),
            jax.ShapeDtypeStruct((START_DRAWS,), float),
        )
        return Strengths.of(self._limits, truth)

    @functools.cached_property
    def symmetry(self) -> Symmetry:
        mirrors = mirrors_of(self.task.servicer)[: None if self._config.symmetry else 1]
        matrices = []

        def read_layout(draws: Draws) -> None:
            trial, truth, _, features = self.task.sense(self.task.begin(draws), jnp.zeros((4, 3)))
            privileged = _privileged(trial, truth, self._errors(trial, truth))
            for blocks in (features, privileged, action_blocks(trial.action)):
                matrices.append(np.stack([mirror.matrix(blocks) for mirror in mirrors]))

        jax.eval_shape(read_layout, jax.ShapeDtypeStruct((START_DRAWS,), float))
        return Symmetry(*matrices)

    def _new_episode(self, draws: Draws) -> Episode:
        config, spread = self._config, 2 * draws[START_DRAWS : START_DRAWS + 5] - 1
        bias = SensorBias(config.position_bias_m * spread[:3], config.reach_error_m * spread[3])
        steps = (config.episode_s / self.task.dt * (1 + 0.3 * spread[4])).astype(jnp.int32)
        trial = self.task.begin(draws[:START_DRAWS])._replace(bias=bias)
        return Episode(trial, steps, jnp.zeros((), bool))

    def _settled(self, episode: Episode, draws: Draws) -> tuple[Episode, TimeStep]:
        """Restarts the episode if it is over or has blown up, then observes and scores it."""
        task, world = self.task, episode.trial.world
        state = jnp.concatenate([world.physics.qpos, world.physics.qvel, world.contacts.peak / 1e3])
        sound = jnp.all(jnp.abs(state) < _WILDEST_STATE)  # false for NaN
        first, diverged = episode.over | ~sound, ~episode.over & ~sound
        episode = jax.tree.map(functools.partial(jnp.where, first), self._new_episode(draws), episode)

        noise = np.sqrt(2) * jax.lax.erf_inv((2 * draws[-12:] - 1) * (1 - 1e-7))
        trial, truth, _, features = task.sense(episode.trial, noise.reshape(4, 3))
        errors = self._errors(trial, truth)
        lost = errors.standoff > task.scenario.start.beyond_standoff_m[1] + _LOST_BEYOND
        last = ~first & (lost | (episode.steps_left <= 1))
        return Episode(trial, episode.steps_left - 1, last), TimeStep(
            features=joined(features),
            privileged=joined(_privileged(trial, truth, errors)),
            reward=gated_reward(self._rewards, errors, task.dt),
            excess=excesses(self._limits, truth),
            first=first,
            last=last,
            terminal=last & lost,
            success=trial.verdict.success(task.controller.rate_hz),
            diverged=diverged,
        )

    def _errors(self, trial: Trial, truth: Truth) -> Errors:
        task, change = self.task, trial.action - trial.command
        return errors_of(task.servicer, task.controller, task.scenario.target.shape, truth, change)


def _privileged(trial: Trial, truth: Truth, errors: Errors) -> list[Block]:
    """What the critic knows beyond the actor."""
    target, gaps = truth.world.target, jnp.stack(truth.world.contacts.clearance)
    facts = [target.mass / 25, target.friction / 0.3, trial.bias.reach / 0.03, errors.gripping]
    pads = jnp.stack([errors.pad_position / 0.1, errors.pad_tilt / 0.3, errors.pad_centring / 0.1])
    speeds = truth.speeds / np.array([0.02, 0.05, 0.02, 0.05])
    return [
        Block(Kind.SCALARS, jnp.stack(facts)),
        Block(Kind.SCALARS, jnp.tanh(gaps / np.array([0.1, 0.03, 0.05])) * 2),
        Block(Kind.SCALARS, jnp.tanh(speeds) * 2),
        Block(Kind.SCALARS, jnp.tanh(pads.T) * 2),
    ]
