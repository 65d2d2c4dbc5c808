"""The capture task as a Brax environment."""

import contextlib
import io
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Int, PRNGKeyArray

from phasegate_jax.adapters.common import Adapted
from phasegate_jax.envs.capture import CaptureState
from phasegate_jax.envs.scored import Score

with contextlib.redirect_stdout(io.StringIO()):  # MJX reports that the optional Warp is missing
    from brax.envs.base import Env, State


class Pipeline(NamedTuple):
    capture: CaptureState
    age: Int[Array, ""]


class BraxEnv(Env):
    """Takes the arguments of `Adapted`. Give Brax's trainers `episode_length=env.horizon`."""

    def __init__(self, *args: Any, **options: Any) -> None:
        self._env = Adapted(*args, **options)
        self.horizon = self._env.task.horizon

    @property
    def observation_size(self) -> int:
        return self._env.observation_size

    @property
    def action_size(self) -> int:
        return self._env.task.action_size

    @property
    def backend(self) -> str:
        return "phasegate_jax"

    def reset(self, rng: PRNGKeyArray) -> State:
        capture, zero = self._env.reset(rng), jnp.zeros(())
        info = {"key": jax.random.fold_in(rng, 1), "stepped": jnp.zeros((), bool)}
        metrics = self._metrics(self._env.score(capture.trial))
        return State(
            Pipeline(capture, jnp.int32(0)), self._env.shown(capture), zero, zero, metrics, info
        )

    def step(self, state: State, action: Array) -> State:
        # Brax's auto-reset puts the first start back, but keeps `info`. That calls for a new one.
        (capture, age), (key, start) = state.pipeline_state, jax.random.split(state.info["key"])
        capture, score = self._env.advance(
            capture, action, (age == 0) & state.info["stepped"], start
        )
        return state.replace(
            pipeline_state=Pipeline(capture, age + 1),
            obs=self._env.shown(capture),
            reward=score.reward,
            done=score.failed.astype(float),
            metrics=state.metrics | self._metrics(score),
            info=state.info | {"key": key, "stepped": jnp.ones((), bool)},
        )

    def _metrics(self, score: Score) -> dict[str, Array]:
        names = [f"violation/{name}" for name in self._env.constraints]
        flags = dict(zip(names, score.excess > 0, strict=True)) | {"success": score.success}
        return {name: flag.astype(float) for name, flag in flags.items()}
