"""Scenarios: the distribution of targets and starts, by name or from a TOML file."""

import math
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from phasegate_jax.errors import InputError
from phasegate_jax.settings import NonNegative, Number, Positive, parse, read_toml, settings


def _widened(value: Any) -> Any:
    if not isinstance(value, list | tuple):
        return value, value
    if len(value) != 2:
        raise ValueError(f"give a number or a [low, high] range, not {list(value)}")
    return value


def _ordered(bounds: tuple[float, float]) -> tuple[float, float]:
    if bounds[0] > bounds[1]:
        raise ValueError(f"the range {list(bounds)} is reversed; write [low, high]")
    return bounds


Ranged = (BeforeValidator(_widened), AfterValidator(_ordered))
Range = Annotated[tuple[Number, Number], *Ranged]
PositiveRange = Annotated[tuple[Positive, Positive], *Ranged]
NonNegativeRange = Annotated[tuple[NonNegative, NonNegative], *Ranged]

_SIZES = {"box": "[x, y, z]", "cylinder": "[diameter, length]", "sphere": "[diameter]"}
_LARGEST_SIZE_M = 5.0
_FASTEST_SPIN_RAD_S = 3.0


@settings
class TargetScenario:
    """A quantity is a number or a [low, high] range, from which each trial draws uniformly."""

    shape: Literal["box", "cylinder", "sphere"] = "box"
    size_m: tuple[PositiveRange, ...] | None = None  # full extents; 0.5 each by default
    mass_kg: PositiveRange = (20.0, 50.0)
    com_offset_m: tuple[Range, Range, Range] = ((0.0, 0.0),) * 3
    friction: PositiveRange = (0.6, 1.0)
    max_spin_rad_s: NonNegativeRange | None = None  # per axis; 0.25 by default
    max_spin_deg_s: NonNegativeRange | None = None
    max_drift_m_s: NonNegativeRange = (0.01, 0.01)  # per axis

    def __post_init__(self) -> None:
        if self.size_m is not None and len(self.size_m) != _SIZES[self.shape].count(",") + 1:
            raise ValueError(f"size_m of a {self.shape} is {_SIZES[self.shape]}")
        if (largest := max(high for _, high in self.extents)) > _LARGEST_SIZE_M:
            raise ValueError(f"size_m is in metres, and {largest:g} looks like millimetres")
        if self.max_spin_rad_s is not None and self.max_spin_deg_s is not None:
            raise ValueError("give max_spin_rad_s or max_spin_deg_s, not both")
        if self.max_spin[1] > _FASTEST_SPIN_RAD_S:
            raise ValueError(
                f"a spin of {self.max_spin[1]:g} rad/s is over the limit of "
                f"{_FASTEST_SPIN_RAD_S:g} rad/s; for degrees, use max_spin_deg_s"
            )
        for offset, (smallest, _) in zip(self.com_offset_m, self.extents, strict=True):
            if max(map(abs, offset)) >= smallest / 2:
                raise ValueError("com_offset_m puts the centre of mass outside the target")

    @property
    def size(self) -> tuple[tuple[float, float], ...]:
        return self.size_m or ((0.5, 0.5),) * (_SIZES[self.shape].count(",") + 1)

    @property
    def axis_sizes(self) -> tuple[int, int, int]:
        """Which entry of `size` gives the extent along x, y and z."""
        return {"box": (0, 1, 2), "cylinder": (0, 0, 1), "sphere": (0, 0, 0)}[self.shape]

    @property
    def extents(self) -> tuple[tuple[float, float], ...]:
        return tuple(self.size[index] for index in self.axis_sizes)

    @property
    def max_spin(self) -> tuple[float, float]:
        if self.max_spin_deg_s is not None:
            return math.radians(self.max_spin_deg_s[0]), math.radians(self.max_spin_deg_s[1])
        return self.max_spin_rad_s or (0.25, 0.25)


@settings
class StartScenario:
    beyond_standoff_m: NonNegativeRange = (0.20, 0.45)
    max_sideways_m: NonNegativeRange = (0.10, 0.10)  # per axis


@settings
class Scenario:
    """The defaults are `nominal`."""

    name: str = "nominal"
    horizon_s: Annotated[Number, Field(ge=2, le=600)] = 30.0
    target: TargetScenario = TargetScenario()
    start: StartScenario = StartScenario()


NAMED_SCENARIOS: dict[str, dict[str, Any]] = {
    "nominal": {},
    "cylinder": {"shape": "cylinder", "size_m": [0.5, 0.5]},
    "cuboid": {"size_m": [0.4, 0.5, 0.6]},
    "com-offset": {"com_offset_m": [[-0.08, 0.08]] * 3},
    "light": {"mass_kg": [10, 20]},
    "heavy": {"mass_kg": [50, 100]},
    "fast": {"max_spin_rad_s": 0.5},
}


def load_scenario(name_or_path: str | Path) -> Scenario:
    """A named scenario, or a TOML file that states what differs from `nominal`."""
    if name_or_path in NAMED_SCENARIOS:
        name = str(name_or_path)
        return parse(Scenario, {"name": name, "target": NAMED_SCENARIOS[name]}, name)
    path = Path(name_or_path)
    if not path.exists():
        names = ", ".join(NAMED_SCENARIOS)
        raise InputError(f"the scenario '{path}' is neither a file nor one of: {names}")
    return parse(Scenario, {"name": path.stem} | read_toml(path), path)
