"""Scenarios: the distribution of targets, starts and sensors, by name or from a TOML file."""

from pathlib import Path
from typing import Annotated

from pydantic import Field

from phasegate_jax.envs.meshes import with_mesh_read
from phasegate_jax.envs.targets import TargetScenario
from phasegate_jax.errors import InputError
from phasegate_jax.settings import (
    Bounds,
    NonNegativeRange,
    Number,
    Ranges3,
    parse,
    read_toml,
    settings,
)

NAMED_SCENARIOS = {
    path.stem: path for path in sorted((Path(__file__).parents[1] / "scenarios").glob("*.toml"))
}
_LONGEST_LATENCY_S = 2.0
_UNBIASED = ((0.0, 0.0),) * 3


@settings
class StartScenario:
    beyond_standoff_m: NonNegativeRange = (0.20, 0.45)
    max_sideways_m: NonNegativeRange = (0.10, 0.10)  # per axis


@settings
class SensorScenario:
    """Of the 15 values that describe the target. Noise is a standard deviation per axis."""

    position_noise_m: NonNegativeRange = (0.01, 0.01)
    attitude_noise_rad: NonNegativeRange = (0.0175, 0.0175)
    velocity_noise_m_s: NonNegativeRange = (0.005, 0.005)
    spin_noise_rad_s: NonNegativeRange = (0.0017, 0.0017)
    position_bias_m: Ranges3 = _UNBIASED
    attitude_bias_rad: Ranges3 = _UNBIASED
    velocity_bias_m_s: Ranges3 = _UNBIASED
    spin_bias_rad_s: Ranges3 = _UNBIASED
    latency_s: NonNegativeRange = (0.0, 0.0)

    def __post_init__(self) -> None:
        if self.latency_s[1] > _LONGEST_LATENCY_S:
            raise ValueError(
                f"latency_s is in seconds, up to {_LONGEST_LATENCY_S:g}, not {self.latency_s[1]:g}"
            )

    @property
    def noise(self) -> tuple[Bounds, ...]:
        pose = (self.position_noise_m, self.attitude_noise_rad)
        return (*pose, self.velocity_noise_m_s, self.spin_noise_rad_s)

    @property
    def bias(self) -> tuple[Bounds, ...]:
        pose = (*self.position_bias_m, *self.attitude_bias_rad)
        return (*pose, *self.velocity_bias_m_s, *self.spin_bias_rad_s)


@settings
class Scenario:
    """The defaults are `nominal`."""

    name: str = "nominal"
    horizon_s: Annotated[Number, Field(ge=2, le=600)] = 30.0
    target: TargetScenario = TargetScenario()
    start: StartScenario = StartScenario()
    sensors: SensorScenario = SensorScenario()


def load_scenario(name_or_path: str | Path) -> Scenario:
    """A named scenario, or a TOML file that states what differs from `nominal`."""
    path = NAMED_SCENARIOS.get(name_or_path, Path(name_or_path))  # type: ignore[arg-type]
    if not path.exists():
        names = ", ".join(NAMED_SCENARIOS)
        raise InputError(f"the scenario '{path}' is neither a file nor one of: {names}")
    return parse(Scenario, {"name": path.stem} | with_files_read(read_toml(path), path), path)


def with_files_read(scenario: dict, source: Path) -> dict:
    if isinstance(target := scenario.get("target"), dict):
        return scenario | {"target": with_mesh_read(target, source)}
    return scenario
