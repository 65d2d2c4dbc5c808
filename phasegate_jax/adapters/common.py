"""What the Gymnasium and Brax environments share."""

from pathlib import Path
from typing import Literal

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, PRNGKeyArray

from phasegate_jax.envs.actions import Action
from phasegate_jax.envs.capture import CaptureEnv, CaptureState, default_engine
from phasegate_jax.envs.config import EngineName
from phasegate_jax.envs.scenario import Scenario, load_scenario
from phasegate_jax.envs.scored import Score, ScoredEnv
from phasegate_jax.errors import InputError
from phasegate_jax.physics.scene import load_scene


class Adapted(ScoredEnv):
    """Shows the 93 sensor values, or the features that our own networks read."""

    def __init__(
        self,
        scenario: str | Path | Scenario = "nominal",
        engine: EngineName | None = None,
        observation: Literal["sensors", "features"] = "sensors",
        servicer: str | Path | None = None,
    ) -> None:
        if observation not in ("sensors", "features"):
            raise InputError(f"observation must be 'sensors' or 'features', not {observation!r}")
        scenario = scenario if isinstance(scenario, Scenario) else load_scenario(scenario)
        engine = engine or default_engine(scenario, training=True)
        super().__init__(CaptureEnv(scenario, engine, mjcf=load_scene(servicer)))
        self._features = observation == "features"
        self.observation_size = self.shown(jax.eval_shape(self.reset, jax.random.key(0))).size

    def shown(self, state: CaptureState) -> Float[Array, " observation"]:
        return state.features if self._features else state.observation

    def advance(
        self, state: CaptureState, action: Action, restart: Bool[Array, ""], key: PRNGKeyArray
    ) -> tuple[CaptureState, Score]:
        """A step, or with `restart` the start that `key` gives, which earns nothing."""
        onward = self.task.advance(state.trial, action), state.key
        fresh = self.task.unobserved(key)
        state = self.task.observed(*jax.tree.map(lambda *x: jnp.where(restart, *x), fresh, onward))
        score = self.score(state.trial)
        return state, score._replace(reward=jnp.where(restart, 0, score.reward))
