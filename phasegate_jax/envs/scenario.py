"""Scenarios: the distribution of targets, starts and sensors, by name or from a TOML file."""

import operator
from pathlib import Path
from typing import Annotated

import numpy as np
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
_MEASURED = ("position_{}_m", "attitude_{}_rad", "velocity_{}_m_s", "spin_{}_rad_s")
_LIMITS = {
    "target.size_m": (0.01, 5),
    "target.mass_kg": (0.1, 1e5),
    "target.friction": (0, 5),
    "target.max_drift_m_s": (0, 1),
    "start.beyond_standoff_m": (0, 50),
    "start.max_sideways_m": (0, 10),
    "sensors.latency_s": (0, 2),
    **{f"sensors.{name.format('noise')}": (0, 1) for name in _MEASURED},
    **{f"sensors.{name.format('bias')}": (-1, 1) for name in _MEASURED},
}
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
    if not path.exists() or path.is_dir():
        names = ", ".join(NAMED_SCENARIOS)
        raise InputError(f"the scenario '{path}' is neither a file nor one of: {names}")
    if path.is_file() and not path.read_bytes().strip():
        raise InputError(f"{path} is empty; state what differs from nominal")
    values = {"name": path.stem} | with_files_read(read_toml(path), path)
    return within_limits(parse(Scenario, values, path), path)


def within_limits(scenario: Scenario, source: object) -> Scenario:
    """Checked when a scenario is to be flown. A stored policy opens whatever it was trained on."""
    for key, (low, high) in _LIMITS.items():
        values = np.ravel(operator.attrgetter(key)(scenario) or low)
        if len(outside := values[(values < low) | (values > high)]):
            raise InputError(
                f"{source}: {key} must be between {low:g} and {high:g}, not {outside[0]:g}; "
                "check its units"
            )
    return scenario


def with_files_read(scenario: dict, source: Path) -> dict:
    if isinstance(target := scenario.get("target"), dict):
        return scenario | {"target": with_mesh_read(target, source)}
    return scenario
