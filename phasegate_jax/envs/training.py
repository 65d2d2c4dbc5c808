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
from phasegate_jax.envs.features import action_blocks, joined, reaching_hint
from phasegate_jax.envs.interface import Symmetry, TimeStep
from phasegate_jax.envs.limits import training_limits
from phasegate_jax.envs.mirrors import Block, mirrors_of
from phasegate_jax.envs.privileged import privileged
from phasegate_jax.envs.rewards import errors_of, reward_table
from phasegate_jax.envs.starts import Draws, draw_layout
from phasegate_jax.envs.truth import Truth
from phasegate_jax.fusion import fuse
from phasegate_jax.gates import gated_reward
from phasegate_jax.physics.interface import PadVariation

_LOST_BEYOND = 0.6  # m past the farthest start
_WILDEST_STATE = 1e3  # beyond this a world has blown up, though it may still be finite
_SETTLING = 0.8  # s of unbroken grip, after which the task is to hold still
_NEVER_STARTED = -1000
_NEAR_RANGE = 0.25  # m: how far a near start may be past the nearest
_CRUISE = 0.07  # m/s: a farther start gets the time that it needs at this speed


class Episode(NamedTuple):
    trial: Trial
    steps_left: Int[Array, ""]
    over: Bool[Array, ""]


class TrainingState(NamedTuple):
    episode: Episode
    key: PRNGKeyArray


class _Views(NamedTuple):
    """What a time step is made from, in the order of `Symmetry`'s fields after the truth."""

    truth: Truth
    features: list[Block]
    privileged: list[Block]
    action: list[Block]


class TrainingEnv:
    """Implements `Environment`. Every episode is a fresh draw, with all memory cleared."""

    def __init__(self, task: CaptureEnv, config: TrainingTaskConfig) -> None:
        self.task, self._config = task, config
        self._rewards, self._limits = reward_table(config), training_limits(task.servicer, config)
        self._draws = task.start_draws + 3 + 12  # start; pads and length; sensor noise
        self._settle = fuse(lambda episode, draws: self._settled(episode, draws)[:2])

    def reset(self, key: PRNGKeyArray) -> tuple[TrainingState, TimeStep]:
        """A blank that is already over. `step` starts all episodes, so that code compiles once."""
        episode, step = jax.tree.map(lambda x: jnp.zeros(x.shape, x.dtype), self._layout[:2])
        episode = episode._replace(steps_left=jnp.int32(_NEVER_STARTED), over=jnp.ones((), bool))
        return TrainingState(episode, key), step._replace(last=episode.over)

    def step(self, state: TrainingState, action: Action) -> tuple[TrainingState, TimeStep]:
        key, draw_key = jax.random.split(state.key)
        episode = state.episode._replace(trial=self.task.advance(state.episode.trial, action))
        episode, step = self._settle(episode, jax.random.uniform(draw_key, (self._draws,)))
        return TrainingState(episode, key), step

    def hint(self, features: Float[Array, " features"]) -> Action:
        return reaching_hint(self._layout[2].features, features)

    @property
    def least_noise(self) -> Float[np.ndarray, " action"]:
        return np.array([0.0] * self.task.servicer.joints + [self._config.base_noise] * 6)

    @functools.cached_property
    def strengths(self) -> Strengths:
        return Strengths.of(self._limits, self._layout[2].truth)

    @functools.cached_property
    def symmetry(self) -> Symmetry:
        mirrors = mirrors_of(self.task.servicer)[: None if self._config.symmetry else 1]
        return Symmetry(
            *(np.stack([mirror.matrix(x) for mirror in mirrors]) for x in self._layout[2][1:])
        )

    @functools.cached_property
    def _layout(self) -> tuple[Episode, TimeStep, _Views]:
        """Shapes only."""
        return jax.eval_shape(
            lambda draws: self._settled(self._new_episode(draws, jnp.ones((), bool)), draws),
            jax.ShapeDtypeStruct((self._draws,), jnp.result_type(float)),
        )

    def _new_episode(self, draws: Draws, opening: Bool[Array, ""]) -> Episode:
        config, (extension, length, patch) = self._config, draws[-15:-12]
        # A third of the patches are narrowed along x, a third along y, and a third are widened.
        narrowing = jnp.clip((6 * patch - 3) * np.array([1, -1]) - 1, 0, 1)
        widening = jnp.clip(2 - 2 * jnp.abs(6 * patch - 3), 0, 1)
        pads = PadVariation(
            config.pad_extension_m * (2 * extension - 1),
            1 - config.pad_narrowing * narrowing + config.pad_widening * widening,
        )
        # Opening episodes of any length spread a batch over all phases of the task. Later
        # ones are mostly short, as the grasp is the hard part, but a few are long enough to drift.
        share = jnp.where(opening, length, 0.7 + 1.8 * length**5)
        start, travel = self._mostly_near(draws[:-15])
        steps = ((share * config.episode_s + travel) / self.task.dt).astype(jnp.int32)
        trial = self.task.begin(start)
        trial = trial._replace(world=trial.world._replace(pads=pads))
        return Episode(trial, steps, jnp.zeros((), bool))

    def _mostly_near(self, draws: Draws) -> tuple[Draws, Array]:
        """Skews the start's distance, as a long approach teaches little. Also its extra seconds."""
        scenario, near = self.task.scenario, self._config.near_start_share
        span, at = np.ptp(scenario.start.beyond_standoff_m), draw_layout(scenario)["distance"].start
        edge = _NEAR_RANGE / max(span, _NEAR_RANGE)
        draw = draws[at]
        if near > edge:
            beyond = (draw - near) / max(1 - near, 1e-9)
            draw = jnp.where(draw < near, draw * (edge / near), edge + (1 - edge) * beyond)
        travel = jnp.maximum(draw - edge, 0) * (span / _CRUISE)
        return jnp.concatenate([draws[:at], draw[None], draws[at + 1 :]]), travel

    def _settled(self, episode: Episode, draws: Draws) -> tuple[Episode, TimeStep, _Views]:
        """Restarts the episode if it is over or has blown up, then observes and scores it."""
        task, world = self.task, episode.trial.world
        state = jnp.concatenate([world.physics.qpos, world.physics.qvel, world.contacts.peak / 1e3])
        sound = jnp.all(jnp.abs(state) < _WILDEST_STATE)  # false for NaN
        first, diverged = episode.over | ~sound, ~episode.over & ~sound
        fresh = self._new_episode(draws, episode.steps_left == _NEVER_STARTED)
        episode = jax.tree.map(functools.partial(jnp.where, first), fresh, episode)

        noise = np.sqrt(2) * jax.lax.erf_inv((2 * draws[-12:] - 1) * (1 - 1e-7))
        trial, truth, _, features = task.sense(episode.trial, noise.reshape(4, 3))
        errors = errors_of(task.servicer, self._config, truth, trial.action - trial.command)
        lost = errors.standoff > task.scenario.start.beyond_standoff_m[1] + _LOST_BEYOND
        last = ~first & (lost | (episode.steps_left <= 1))
        steady = jnp.minimum(trial.verdict.touching * (task.dt / _SETTLING), 1)
        views = _Views(
            truth,
            features,
            privileged(self._config, truth, errors, steady),
            action_blocks(trial.action),
        )
        step = TimeStep(
            features=joined(features),
            privileged=joined(views.privileged),
            reward=gated_reward(self._rewards, errors, task.dt),
            steady=steady,
            excess=excesses(self._limits, truth),
            first=first,
            last=last,
            terminal=last & lost,
            success=trial.verdict.success(task.controller.rate_hz),
            diverged=diverged,
        )
        return Episode(trial, episode.steps_left - 1, last), step, views
