"""The learners' settings."""

import dataclasses
from typing import Annotated

from pydantic import Field

from phasegate_jax.settings import Count, Fraction, NonNegative, Positive, settings

Widths = Annotated[tuple[Annotated[Count, Field(le=4096)], ...], Field(min_length=1, max_length=8)]
MAX_ENVIRONMENTS = 1 << 20


@settings
class PpoConfig:
    """A pair of values is a schedule, from the start of training to its end."""

    # Over all devices. Odd multiples of 16 per CPU core run fastest: see docs/engines.md.
    environments: Annotated[Count, Field(le=MAX_ENVIRONMENTS)] = 1056
    rollout_steps: Annotated[Count, Field(le=1024)] = 16
    epochs: Count = 2
    minibatches: Count = 8
    actor_widths: Widths = (128, 128)
    critic_widths: Widths = (128, 128)
    discount: Fraction = 0.985
    gae_lambda: Fraction = 0.9
    clip: Positive = 0.2
    reward_scale: Positive = 0.01
    noise: tuple[Positive, Positive] = (0.45, 0.035)  # the actions' standard deviation
    steady_noise: Annotated[Positive, Field(le=1)] = 0.2  # the share of it left where `steady` is 1
    smoothness: NonNegative = 0.03  # there, the weight on changes of the action, in deviations
    kl_target: tuple[Positive, Positive] = (0.05, 0.02)  # the actor's learning rate follows it
    critic_rate: tuple[Positive, Positive] = (2e-3, 2e-4)
    hint_until: Fraction = 0.25  # of training; by then the environment's hint has faded
    start_inside_gate: bool = False  # read by `Recipe`
    normalizer_until: Fraction = 0.1  # of training; after that it is frozen
    normalizer_floor: Positive = 0.5  # the smallest standard deviation that it divides by

    def __post_init__(self) -> None:
        if self.rollout_steps % self.minibatches:
            raise ValueError(
                f"minibatches ({self.minibatches}) must divide rollout_steps ({self.rollout_steps})"
            )

    @property
    def steps_per_update(self) -> int:
        return self.environments * self.rollout_steps


@settings
class ShacConfig:
    """The networks, discount and normaliser are PPO's, so that either can fine-tune the other."""

    environments: Annotated[Count, Field(le=MAX_ENVIRONMENTS)] = 96
    rollout_steps: Annotated[Count, Field(le=1024)] = 16
    td_lambda: Fraction = 0.95
    noise: tuple[Positive, Positive] = (0.3, 0.05)
    actor_rate: tuple[Positive, Positive] = (3e-3, 3e-4)
    critic_rate: tuple[Positive, Positive] = (2e-3, 1e-3)
    hint_until: Fraction = 0.5
    start_inside_gate: bool = True  # a gradient cannot see across the reward's dip at the gate
    critic_steps: Count = 4
    unsteady_weight: Fraction = 1.0  # of the rollouts that begin outside a steady grip
    gradient_quantile: Annotated[Positive, Field(le=1)] = 0.5

    def over(self, shared: PpoConfig) -> PpoConfig:
        """The settings of the parts that both learners have."""
        return dataclasses.replace(
            shared,
            environments=self.environments,
            rollout_steps=self.rollout_steps,
            minibatches=1,
            gae_lambda=self.td_lambda,
            noise=self.noise,
            critic_rate=self.critic_rate,
            hint_until=self.hint_until,
            start_inside_gate=self.start_inside_gate,
        )
