"""All that flies with a policy's network: from an observation to the actuators' commands."""

from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Float

from phasegate_jax.envs import actions
from phasegate_jax.envs.actions import Action
from phasegate_jax.envs.config import ControllerConfig
from phasegate_jax.envs.estimator import Estimate, updated_estimate
from phasegate_jax.envs.features import feature_blocks
from phasegate_jax.envs.mirrors import Block
from phasegate_jax.envs.sensors import Observation
from phasegate_jax.physics.servicer import Servicer
from phasegate_jax.physics.spatial import norm


class Percept(NamedTuple):
    """All that a pilot may read. It follows from the observations so far, and nothing else."""

    observation: Float[Array, " observation"]
    estimate: Estimate
    features: Float[Array, " features"]


class Controller(NamedTuple):
    """Its memory is an `Estimate` and the action filter's state, and starts as zeros."""

    servicer: Servicer
    config: ControllerConfig

    def blank(self) -> tuple[Estimate, Action]:
        return Estimate.blank(self.servicer.joints), jnp.zeros(self.servicer.joints + 6)

    def perceive(
        self, estimate: Estimate, command: Action, seen: Observation
    ) -> tuple[Estimate, list[Block]]:
        """The new estimate, and the network's features."""
        estimate = updated_estimate(estimate, seen, 1 / self.config.rate_hz)
        present = estimate.ahead(self.config.assumed_latency_s)
        return estimate, feature_blocks(self.servicer, self.config, seen, present, command)

    def actuate(
        self, estimate: Estimate, command: Action, action: Action
    ) -> tuple[Action, Action, Float[Array, " nu"]]:
        """The action within bounds, the filter's new state, and the actuators' commands."""
        action = actions.bounded(action)
        command = actions.filtered(self.config, command, action)
        control = actions.actuator_commands(
            *self, command, estimate.posture, norm(estimate.position)
        )
        return action, command, control
