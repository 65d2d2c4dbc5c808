"""From constraint violations and rewards to advantages."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from phasegate_jax.constraints import PerConstraint, updated_scale

Steps = Float[Array, "time *batch"]


def scales_over_time(
    scale: PerConstraint, largest: Float[Array, "time constraints"]
) -> Float[Array, "time constraints"]:
    """c̄ after each step of a rollout, from each step's largest c."""
    return jax.lax.scan(lambda old, c: (updated_scale(old, c),) * 2, scale, largest)[1]


def advantages(
    rewards: Steps,
    discounts: Steps,
    values: Float[Array, "time+1 *batch"],
    real: Bool[Array, "time *batch"],
    gae_lambda: float,
) -> Steps:
    """GAE (Schulman et al., 2016): A_t = r_t + γ_t V_{t+1} - V_t + γ_t λ A_{t+1}.

    A step that is not `real` is a reset. Its advantage is 0, which also ends the recursion there,
    while the step before it still bootstraps from the episode's last state.
    """

    def earlier(later: Array, step: tuple[Array, Array, Array]) -> tuple[Array, Array]:
        error, discount, is_real = step
        return (jnp.where(is_real, error + discount * gae_lambda * later, 0),) * 2

    errors = rewards + discounts * values[1:] - values[:-1]
    start = jnp.zeros_like(errors[0])
    return jax.lax.scan(earlier, start, (errors, discounts, real), reverse=True)[1]
