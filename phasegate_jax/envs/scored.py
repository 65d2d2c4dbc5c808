"""Whole trials of a scenario with their rewards and constraints, for other tools and gradients."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, PRNGKeyArray

from phasegate_jax.envs.actions import Action
from phasegate_jax.envs.capture import CaptureEnv, CaptureState, Trial
from phasegate_jax.envs.config import TrainingTaskConfig
from phasegate_jax.envs.limits import task_limits
from phasegate_jax.envs.rewards import REWARDS, errors_of
from phasegate_jax.envs.truth import Truth
from phasegate_jax.fusion import fuse
from phasegate_jax.gates import gated_reward


class Score(NamedTuple):
    reward: Float[Array, ""]  # the reward table's sum, with no penalty for constraints
    excess: Float[Array, " constraints"]  # the largest value - limit of each of the 11
    success: Bool[Array, ""]  # if the trial ended here
    failed: Bool[Array, ""]  # for good: a collision, or a world that is no longer finite


class ScoredEnv:
    """`CaptureEnv`, whose `step` also returns a `Score`."""

    def __init__(self, task: CaptureEnv) -> None:
        self.task, self._limits = task, task_limits(task.servicer)
        self.constraints = [row.name for row in self._limits]
        self.score = fuse(self._score)

    def reset(self, key: PRNGKeyArray) -> CaptureState:
        return self.task.reset(key)

    def step(self, state: CaptureState, action: Action) -> tuple[CaptureState, Score]:
        state = self.task.step(state, action)
        return state, self.score(state.trial)

    def rollout(
        self,
        state: CaptureState,
        actions: Callable[[CaptureState], Action] | Float[Array, "steps action"],
        steps: int | None = None,
    ) -> tuple[CaptureState, Score]:
        """Flies a control law or a list of actions. Reverse mode stores one state per step."""

        @functools.partial(jax.checkpoint, prevent_cse=False)
        def step(state: CaptureState, given: Action) -> tuple[CaptureState, Score]:
            return self.step(state, actions(state) if callable(actions) else given)

        if callable(actions):
            return jax.lax.scan(step, state, length=steps or self.task.horizon)
        return jax.lax.scan(step, state, actions[:steps])

    def _score(self, trial: Trial) -> Score:
        task, truth = self.task, Truth.of(self.task.servicer, trial.world)
        errors = errors_of(task.servicer, TrainingTaskConfig(), truth, trial.action - trial.command)
        finite = jnp.all(jnp.isfinite(trial.world.physics.qvel))
        return Score(
            reward=jnp.where(finite, gated_reward(REWARDS, errors, task.dt), 0),
            excess=jnp.stack([row.excess(truth).max() for row in self._limits]),
            success=trial.verdict.success(task.controller.rate_hz) & finite,
            failed=trial.verdict.collided | ~finite,
        )
