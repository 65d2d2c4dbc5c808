"""The settings of the capture task that a recipe may choose."""

import math
from typing import Annotated, Literal

from pydantic import Field

from phasegate_jax.settings import Fraction, NonNegative, Positive, settings

EngineName = Literal["freeflyer", "mjx", "mujoco"]
GATE_CLOSED_BEYOND = 0.20  # m past the standoff
EVALUATION_TIMESTEP = 0.005  # s, at most


@settings
class ControllerConfig:
    """The part that flies with the policy."""

    rate_hz: Annotated[int, Field(ge=10, le=50)] = 10
    action_gate: bool = True  # the ablation's A
    gate_open_m: Annotated[float, Field(ge=0, lt=GATE_CLOSED_BEYOND)] = 0.07  # past the standoff
    arm_scale_rad: Positive = 0.4
    arm_follow: Fraction = 1.0  # the share of the arms' present offset that a zero action keeps
    arm_filter: Annotated[Positive, Field(le=1)] = 0.6  # the share of a new action let in per step
    base_filter: Annotated[Positive, Field(le=1)] = 0.7
    assumed_half_width_m: Positive = 0.25  # the features' only guess about the target

    def substeps(self, longest_timestep: float) -> int:
        return math.ceil(1 / (self.rate_hz * longest_timestep) - 1e-9)


@settings
class TrainingTaskConfig:
    """The part that exists only in training."""

    reward_gates: bool = True  # the ablation's R
    constraints: Literal["decomposed", "interpolated"] = "decomposed"  # the ablation's C
    discount_share: Fraction = (
        0.1  # of p_max, for the limits that hold in contact; the rest take it all
    )
    limit_margin: Annotated[float, Field(ge=0, lt=1)] = 0.12  # trains to limits this much tighter
    impact_gain: NonNegative = (
        1.0  # counts a jump in pad force extra, as the referee's pads are harder
    )
    knock_limit_m_s: Positive = (
        0.025  # a loose limit on the target's speed, against one-sided touches
    )
    target_margin_m: NonNegative = 0.05
    episode_s: Annotated[float, Field(ge=1, le=3600)] = 12.0  # on average
    timestep_s: Annotated[float, Field(ge=0.0005, le=0.01)] = 0.01  # at most
    pad_extension_m: Annotated[float, Field(ge=0, le=0.15)] = (
        0.06  # pads sit up to this far in or out
    )
    pad_narrowing: Fraction = 0.9  # contact patches lose up to this much of their width, one way
    base_noise: NonNegative = (
        0.05  # the exploration noise of thrust and wheels never falls below this
    )
    symmetry: bool = True  # share weights between mirror images, if the servicer has them
