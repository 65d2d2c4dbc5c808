"""The settings of the capture task that a recipe may choose."""

import math
from typing import Annotated, Literal

from pydantic import Field

from phasegate_jax.settings import Fraction, NonNegative, Number, Positive, settings

EngineName = Literal["freeflyer", "mjx", "mujoco"]
GATE_CLOSED_BEYOND = 0.20  # m past the standoff
EVALUATION_TIMESTEP = 0.005  # s, at most


@settings
class ServicerConfig:
    """The robot. A run keeps its own copy of the scene that these settings make."""

    mjcf: str | None = None  # a file laid out as docs/servicers.md describes; ours by default
    standoff_m: Annotated[Positive, Field(le=20)] | None = None  # these two replace the file's
    stowed: tuple[Number, ...] | None = None


@settings
class ControllerConfig:
    """The part that flies with the policy. docs/training.md explains each setting."""

    rate_hz: Annotated[int, Field(ge=10, le=50)] = 10
    action_gate: bool = True  # the ablation's A
    gate_open_m: Annotated[float, Field(ge=0, lt=GATE_CLOSED_BEYOND)] = 0.13
    arm_scale_rad: Positive = 0.5
    arm_filter: Annotated[Positive, Field(le=1)] = 0.6
    base_filter: Annotated[Positive, Field(le=1)] = 0.7
    assumed_half_width_m: Positive = 0.25
    feel_for_width: bool = False
    assumed_latency_s: Annotated[NonNegative, Field(le=1)] = 0.0

    def substeps(self, longest_timestep: float) -> int:
        return math.ceil(1 / (self.rate_hz * longest_timestep) - 1e-9)


@settings
class TrainingTaskConfig:
    """The part that exists only in training. docs/training.md explains each setting."""

    reward_gates: bool = True  # the ablation's R
    constraints: Literal["decomposed", "interpolated"] = "decomposed"  # the ablation's C
    gate_open_m: Annotated[float, Field(ge=0, lt=GATE_CLOSED_BEYOND)] = 0.05
    discount_share: Fraction = 0.3
    discount_scale: Fraction = 1.0
    limit_margin: Annotated[float, Field(ge=0, lt=1)] = 0.12
    impact_gain: NonNegative = 0.5
    knock_limit_m_s: Positive = 0.03
    pad_speed_limit_m_s: Positive | None = None
    target_margin_m: Positive = 0.05
    episode_s: Annotated[float, Field(ge=1, le=3600)] = 13.0
    timestep_s: Annotated[float, Field(ge=0.0005, le=0.01)] = 0.01
    pad_extension_m: Annotated[float, Field(ge=0, le=0.15)] = 0.08
    pad_narrowing: Fraction = 0.9
    pad_widening: Annotated[NonNegative, Field(le=3)] = 0.0
    base_noise: NonNegative = 0.025
    symmetry: bool = True
    near_start_share: Fraction = 0.0
    critic_sees_size: bool = False
