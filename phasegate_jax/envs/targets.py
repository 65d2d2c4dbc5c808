"""The `[target]` table of a scenario: the distribution of objects to catch."""

import math
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BeforeValidator, Field

from phasegate_jax.physics.hull import MAX_VERTICES, Hull
from phasegate_jax.physics.interface import Shape
from phasegate_jax.settings import (
    Bounds,
    NonNegativeRange,
    Number,
    Positive,
    PositiveRange,
    Ranges3,
    settings,
)

Triple = tuple[Number, Number, Number]

# What `size_m` lists, and which of its entries gives the extent along x, y and z.
_SIZES = {
    "box": ("[x, y, z]", (0, 1, 2)),
    "cylinder": ("[diameter, length]", (0, 0, 1)),
    "sphere": ("[diameter]", (0, 0, 0)),
    "box-or-cylinder": ("[x, y, z]", (0, 1, 2)),
    "mesh": ("set by the mesh", (0, 1, 2)),
}
SPINS = ("max_spin_rad_s", "max_spin_deg_s", "spin_rad_s", "spin_deg_s")
_LARGEST_SIZE_M = 5.0
_FASTEST_SPIN_RAD_S = 3.0
_LEAST_GYRATION = 0.03  # radius, as a share of the narrowest extent
_ROUNDING = 1e-3  # the slack that a data sheet's rounded figures get


def _as_tensor(value: Any) -> Any:
    """Three numbers are the diagonal."""
    if isinstance(value, list) and len(value) == 3 and not any(isinstance(x, list) for x in value):
        return [[x if row == column else 0 for column in range(3)] for row, x in enumerate(value)]
    return value


@settings
class TargetScenario:
    """A quantity is a number or a [low, high] range. docs/scenarios.md explains each."""

    shape: Literal["box", "cylinder", "sphere", "box-or-cylinder", "mesh"] = "box"
    size_m: tuple[PositiveRange, ...] | None = None  # full extents; 0.5 each by default
    mass_kg: PositiveRange = (20.0, 50.0)
    com_offset_m: Ranges3 = ((0.0, 0.0),) * 3
    friction: PositiveRange = (0.6, 1.0)
    max_spin_rad_s: NonNegativeRange | None = None  # per axis; 0.25 by default
    max_spin_deg_s: NonNegativeRange | None = None
    max_drift_m_s: NonNegativeRange = (0.01, 0.01)  # per axis
    spin_rad_s: NonNegativeRange | None = None  # the norm
    spin_deg_s: NonNegativeRange | None = None
    spin_axis: Triple | None = None
    inertia_kg_m2: Annotated[tuple[Triple, Triple, Triple], BeforeValidator(_as_tensor)] | None = (
        None
    )
    mass_distribution: Literal["uniform", "log-uniform"] = "uniform"
    max_com_offset_share: Annotated[Number, Field(ge=0, lt=0.5)] = 0.0
    max_half_diagonal_m: Positive | None = None
    vertices_m: Annotated[tuple[Triple, ...], Field(max_length=MAX_VERTICES)] | None = None

    def __post_init__(self) -> None:
        self._check_size()
        self._check_spin()
        for offset, (smallest, _) in zip(self.com_offset_m, self.extents, strict=True):
            if max(map(abs, offset)) >= smallest * (0.5 - self.max_com_offset_share):
                raise ValueError("com_offset_m puts the centre of mass outside the target")
        if self.inertia_kg_m2:
            self._check_inertia(np.array(self.inertia_kg_m2))

    @property
    def geometry(self) -> Shape:
        return Hull(self.vertices_m or ()) if self.shape == "mesh" else self.shape

    @property
    def size(self) -> tuple[Bounds, ...]:
        if self.vertices_m:
            return tuple((x, x) for x in np.ptp(self.vertices_m, axis=0).tolist())
        return self.size_m or ((0.5, 0.5),) * len(set(self.axis_sizes))

    @property
    def axis_sizes(self) -> tuple[int, int, int]:
        return _SIZES[self.shape][1]

    @property
    def extents(self) -> tuple[Bounds, ...]:
        return tuple(self.size[index] for index in self.axis_sizes)

    @property
    def spin(self) -> Bounds:
        """In rad/s: the norm if `spin_is_norm`, and otherwise the bound on each axis."""
        for name in SPINS:
            if (given := getattr(self, name)) is not None:
                return (math.radians(given[0]), math.radians(given[1])) if "deg" in name else given
        return (0.25, 0.25)

    @property
    def spin_is_norm(self) -> bool:
        return self.spin_rad_s is not None or self.spin_deg_s is not None

    @property
    def fastest_spin(self) -> float:
        return self.spin[1] * (1 if self.spin_is_norm else math.sqrt(3))

    @property
    def inertia_per_kg(self) -> np.ndarray | None:
        """A stated inertia is that of the middle of the mass range, and follows the mass."""
        stated = self.inertia_kg_m2
        return None if stated is None else np.array(stated) / np.mean(self.mass_kg)

    def _check_size(self) -> None:
        if (self.shape == "mesh") != bool(self.vertices_m):
            raise ValueError('shape = "mesh" goes with mesh = "FILE" and mesh_units')
        listed, axes = _SIZES[self.shape]
        if self.size_m is not None and (len(self.size_m) != len(set(axes)) or self.vertices_m):
            raise ValueError(f"size_m of a {self.shape} is {listed}")
        if (largest := max(high for _, high in self.extents)) > _LARGEST_SIZE_M:
            key = "with these mesh_units the mesh" if self.vertices_m else "size_m"
            raise ValueError(f"{key} is in metres, and {largest:g} looks like millimetres")
        if isinstance(hull := self.geometry, Hull):
            hull.require_solid()
        smallest = math.hypot(*(low for low, _ in self.size)) / 2
        if self.max_half_diagonal_m and self.max_half_diagonal_m < smallest:
            raise ValueError(f"max_half_diagonal_m rules out every size; the least is {smallest:g}")

    def _check_spin(self) -> None:
        if len(given := [name for name in SPINS if getattr(self, name) is not None]) > 1:
            raise ValueError(f"give {given[0]} or {given[1]}, not both")
        if self.spin[1] > _FASTEST_SPIN_RAD_S:
            raise ValueError(
                f"{given[0]} is {self.spin[1]:g} rad/s, over the limit of {_FASTEST_SPIN_RAD_S:g} "
                f"rad/s; for degrees, use {given[0].replace('rad', 'deg')}"
            )
        if self.spin_axis is not None and not (self.spin_is_norm and any(self.spin_axis)):
            raise ValueError("spin_axis needs a direction, and a rate as spin_rad_s or spin_deg_s")

    def _check_inertia(self, tensor: np.ndarray) -> None:
        if not np.allclose(tensor, tensor.T, atol=1e-9 * np.abs(tensor).max()):
            raise ValueError("inertia_kg_m2 must be symmetric")
        low, middle, high = np.linalg.eigvalsh(tensor)
        if low <= 0 or low + middle < high * (1 - _ROUNDING):
            raise ValueError(
                f"no body has this inertia_kg_m2: its principal moments are {low:.4g}, "
                f"{middle:.4g} and {high:.4g}, but each must be positive, and at most the sum of "
                "the other two"
            )
        if low < np.mean(self.mass_kg) * (_LEAST_GYRATION * min(map(max, self.extents))) ** 2:
            raise ValueError("inertia_kg_m2 is too small for this mass and size; check its units")
        spread = (np.trace(tensor) / 2 - np.diag(tensor)) / np.mean(self.mass_kg)
        if np.any(spread > (np.array(self.extents)[:, 1] / 2) ** 2 * (1 + _ROUNDING)):
            raise ValueError(
                "no body of this mass and size has so large an inertia_kg_m2; check its units, "
                "and that it is about the centre of mass"
            )
