"""Constraints as Terminations (Chane-Sane et al., IROS 2024). They know no spacecraft."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Generic, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

State = TypeVar("State")
PerConstraint = Float[Array, " constraints"]

SMALLEST_SCALE = 1e-6
_SCALE_MEMORY = 0.95


@dataclasses.dataclass(frozen=True)
class Constraint(Generic[State]):
    """One row of a constraint table. A vector `value` makes one scalar constraint per entry."""

    name: str
    value: Callable[[State], Array]
    limit: float | Callable[[State], Array]
    p_max: float
    gate: Callable[[State], Array] | None = None  # the phase in which it holds; always if None
    ramp: tuple[float, float] = (0.0, 0.0)  # fractions of training over which p_max rises from 0
    discount_share: float = 0.1  # how much of p_max the discount takes; the reward takes it all

    def excess(self, state: State) -> Float[Array, " entries"]:
        """c = gate · (value - limit): positive where the constraint is violated."""
        limit = self.limit(state) if callable(self.limit) else self.limit
        return jnp.atleast_1d((self.value(state) - limit) * (self.gate(state) if self.gate else 1))


def interpolated(loose: Constraint[State], tight: Constraint[State]) -> Constraint[State]:
    """One constraint whose limit slides from loose to tight with the tight one's gate.

    Both phases then share one c̄, which is the failure that keeping the pair apart cures.
    """
    wide, narrow, gate = loose.limit, tight.limit, tight.gate
    if gate is None or callable(wide) or callable(narrow):
        raise ValueError("interpolation needs two constant limits, and a gate on the tight one")
    return dataclasses.replace(tight, limit=lambda s: wide + gate(s) * (narrow - wide), gate=None)


def excesses(table: Sequence[Constraint[State]], state: State) -> PerConstraint:
    """Every scalar constraint's c, in the table's order."""
    return jnp.concatenate([constraint.excess(state) for constraint in table])


class Strengths(NamedTuple):
    """A table's settings, repeated for each of its scalar constraints."""

    names: tuple[str, ...]
    p_max: Float[np.ndarray, " constraints"]
    ramp: Float[np.ndarray, "constraints 2"]
    discount_share: Float[np.ndarray, " constraints"]

    @staticmethod
    def of(table: Sequence[Constraint[State]], state: State) -> "Strengths":
        """`state` is an example, or its `jax.eval_shape`; only shapes are read."""
        rows = [row for row in table for _ in range(jax.eval_shape(row.excess, state).size)]
        return Strengths(
            tuple(row.name for row in rows),
            np.array([row.p_max for row in rows]),
            np.array([row.ramp for row in rows]),
            np.array([row.discount_share for row in rows]),
        )

    def p_max_at(self, progress: Float[Array, ""]) -> PerConstraint:
        start, stop = self.ramp.T
        rising = jnp.clip((progress - start) / np.maximum(stop - start, 1e-9), 0, 1)
        return self.p_max * jnp.where(progress >= stop, 1, rising)


def updated_scale(scale: PerConstraint, largest: PerConstraint) -> PerConstraint:
    """c̄ ← 0.95 c̄ + 0.05 · max(1e-6, the largest c in the batch)."""
    return _SCALE_MEMORY * scale + (1 - _SCALE_MEMORY) * jnp.maximum(largest, SMALLEST_SCALE)


def termination_probability(
    excess: Float[Array, "*batch constraints"],
    scale: Float[Array, "*#batch constraints"],
    p_max: PerConstraint,
) -> Float[Array, " *batch"]:
    """δ = the largest p_max · clip(c / c̄, 0, 1). It is a weight, and is never sampled."""
    return jnp.max(jnp.broadcast_to(p_max, excess.shape) * jnp.clip(excess / scale, 0, 1), axis=-1)
