"""Whatever chooses the actions of a capture: a trained policy, or the classical controller."""

import abc
import dataclasses

from jax.tree_util import Partial

from phasegate_jax.envs.actions import Action
from phasegate_jax.envs.capture import CaptureEnv, CaptureState
from phasegate_jax.envs.config import EngineName
from phasegate_jax.envs.scenario import Scenario
from phasegate_jax.errors import InputError
from phasegate_jax.recipe import Recipe


@dataclasses.dataclass(frozen=True, eq=False)
class Pilot(abc.ABC):
    """It is bound to one servicer and one controller."""

    recipe: Recipe
    mjcf: str

    @property
    @abc.abstractmethod
    def law(self) -> Partial:
        """(controller, percept) → action. A pytree, so one program serves all laws of a shape."""

    def act(self, env: CaptureEnv, state: CaptureState) -> Action:
        if (env.mjcf, env.controller) != (self.mjcf, self.recipe.controller):
            raise InputError(
                "this policy has another servicer or controller: use its environment()"
            )
        return self.law(env.flight, state.percept)

    def environment(
        self,
        scenario: Scenario = Scenario(),  # noqa: B008
        engine: EngineName = "freeflyer",
    ) -> CaptureEnv:
        """The task with this pilot's own servicer and controller."""
        return CaptureEnv(scenario, engine, self.recipe.controller, mjcf=self.mjcf)
