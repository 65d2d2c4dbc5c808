"""Sweeps: a grid over one or two of a scenario's quantities, flown by one compiled program."""

import dataclasses
import difflib
import itertools
import math
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from phasegate_jax.envs.scenario import Scenario, within_limits
from phasegate_jax.envs.starts import draw_count, draw_layout
from phasegate_jax.envs.targets import SPINS
from phasegate_jax.errors import InputError
from phasegate_jax.settings import as_mapping, parse

_MOST_VALUES = 50


class _Quantity(NamedTuple):
    table: str
    draws: str  # the group of a start's draws that decides it, and which of them
    first: int = 0
    length: int = 1


QUANTITIES = {
    **dict.fromkeys(SPINS, _Quantity("target", "spin")),
    "mass_kg": _Quantity("target", "mass"),
    "size_m": _Quantity("target", "size", length=3),
    "friction": _Quantity("target", "friction"),
    "max_drift_m_s": _Quantity("target", "drift"),
    "beyond_standoff_m": _Quantity("start", "distance"),
    "max_sideways_m": _Quantity("start", "sideways"),
    "position_noise_m": _Quantity("sensors", "noise", 0),
    "attitude_noise_rad": _Quantity("sensors", "noise", 1),
    "velocity_noise_m_s": _Quantity("sensors", "noise", 2),
    "spin_noise_rad_s": _Quantity("sensors", "noise", 3),
    "latency_s": _Quantity("sensors", "latency"),
}


@dataclasses.dataclass(frozen=True)
class Sweep:
    """Trial k flies cell k modulo the number of cells."""

    values: Mapping[str, Sequence[float]]

    def __post_init__(self) -> None:
        for name, values in self.values.items():
            if name not in QUANTITIES:
                nearest = difflib.get_close_matches(name, QUANTITIES, n=1, cutoff=0)[0]
                raise InputError(f"cannot sweep '{name}' (did you mean '{nearest}'?)")
            if not 2 <= len(set(values)) == len(values) <= _MOST_VALUES:
                raise InputError(f"a sweep of {name} takes 2 to {_MOST_VALUES} different values")
            if not all(map(math.isfinite, values)):
                raise InputError(f"a sweep of {name} takes finite values")
        if not 1 <= len(self.values) <= 2 or len(self.values.keys() & SPINS) > 1:
            raise InputError("a sweep takes one or two different quantities")

    @staticmethod
    def parse(arguments: Iterable[str]) -> "Sweep":
        """From `NAME=A,B,C` or `NAME=LOW:HIGH:COUNT`, once per quantity."""
        pairs = [_parsed(argument) for argument in arguments]
        if len(dict(pairs)) < len(pairs):
            raise InputError("a sweep takes one or two different quantities")
        return Sweep(dict(pairs))

    @property
    def cells(self) -> Float[np.ndarray, "cells quantities"]:
        return np.array(list(itertools.product(*self.values.values())), float)

    def widened(self, scenario: Scenario) -> Scenario:
        """The scenario with each swept quantity as a range that spans its values."""
        tables = as_mapping(scenario)
        target = tables["target"]
        for name, values in self.values.items():
            bounds: list = [min(values), max(values)]
            if name in SPINS:
                tables["target"] = target = {k: x for k, x in target.items() if k not in SPINS}
            elif name == "mass_kg":
                target["mass_distribution"] = "uniform"
                if (per_kg := scenario.target.inertia_per_kg) is not None:
                    target["inertia_kg_m2"] = (per_kg * np.mean(bounds)).tolist()
            elif name == "size_m":
                if scenario.target.inertia_kg_m2:
                    raise InputError("size_m cannot be swept for a stated inertia_kg_m2")
                target.pop("max_half_diagonal_m", None)
                bounds = [bounds] * len(scenario.target.size)
            tables[QUANTITIES[name].table][name] = bounds
        return within_limits(parse(Scenario, tables, "--sweep"), "--sweep")

    def pinned(self, widened: Scenario) -> Float[np.ndarray, "cells draws"]:
        """The draws that give each cell's values, and NaN for those that stay random."""
        pins = np.full((len(self.cells), draw_count(widened)), np.nan)
        for name, column in zip(self.values, self.cells.T, strict=True):
            _, draws, first, length = QUANTITIES[name]
            at = draw_layout(widened)[draws][first : first + length]
            pins[:, at] = ((column - column.min()) / np.ptp(column))[:, None]
        return pins


def _parsed(argument: str) -> tuple[str, list[float]]:
    name, _, text = argument.partition("=")
    try:
        if ":" not in text:
            return name.strip(), sorted(map(float, text.split(",")))
        low, high, count = text.split(":")
        spaced = np.linspace(float(low), float(high), min(int(count), _MOST_VALUES + 1))
        return name.strip(), sorted(spaced.round(9).tolist())
    except ValueError:
        raise InputError(
            f"cannot read the sweep '{argument}': write NAME=A,B,C or NAME=LOW:HIGH:COUNT"
        ) from None
