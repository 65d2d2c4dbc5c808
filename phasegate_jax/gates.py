"""Gates and kernels for phase-gated rewards and actions. They know no spacecraft."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Generic, TypeVar

import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float

State = TypeVar("State")
Values = Float[Array, " *batch"]


def proximity_gate(distance: Values, open_at: float, closed_at: float) -> Values:
    """g_p: a smoothstep, exactly 0 from `closed_at` outwards and 1 from `open_at` inwards."""
    x = jnp.clip((closed_at - distance) / (closed_at - open_at), 0, 1)
    return x * x * (3 - 2 * x)


def contact_gate(forces: Float[Array, "*batch contacts"], scale: float) -> Values:
    """g_c = Π tanh(f / scale): 0 unless every contact carries load."""
    return jnp.prod(jnp.tanh(forces / scale), axis=-1)


def kernel(error: Values, width: float) -> Values:
    """κ = exp(-|error| / σ). Unlike a Gaussian, it still has a slope next to zero error."""
    return jnp.exp(-jnp.abs(error) / width)


def gated_action(
    gate: Float[Array, " #n"], rest: Float[ArrayLike, " n"], offset: Float[Array, " n"]
) -> Float[Array, " n"]:
    """rest + gate · offset. With the gate at 0 it is `rest`, even for an infinite or NaN offset."""
    return jnp.where(gate > 0, gate * offset, 0) + rest


@dataclasses.dataclass(frozen=True)
class RewardTerm(Generic[State]):
    """One row of a reward table: weight · gate(state) · score(state), per second."""

    name: str
    weight: float
    score: Callable[[State], Values]
    gate: Callable[[State], Values] | None = None


def gated_reward(terms: Sequence[RewardTerm[State]], state: State, dt: float) -> Values:
    """The sum of the table's terms over a step of `dt` seconds."""
    rates = [
        term.weight * term.score(state) * (term.gate(state) if term.gate else 1) for term in terms
    ]
    return dt * jnp.sum(jnp.stack(rates), axis=0)
