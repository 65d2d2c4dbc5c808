"""PPO's losses, for a Gaussian policy whose standard deviation is scheduled."""

import jax.numpy as jnp
from jaxtyping import Array, Float

Actions = Float[Array, "action time batch"]
PerSample = Float[Array, "time batch"]


def surrogate_loss(
    shift: Actions, noise: Actions, advantage: PerSample, clip: float
) -> Float[Array, ""]:
    """The clipped objective (Schulman et al., 2017), negated.

    `shift` is the new mean less the old, and `noise` the action less the old mean, both in
    standard deviations.
    """
    log_ratio = jnp.sum(shift * (noise - 0.5 * shift), axis=0)
    ratio = jnp.exp(jnp.minimum(log_ratio, 2))  # one stray sample must not swamp the batch
    clipped = jnp.clip(ratio, 1 - clip, 1 + clip)
    return -jnp.mean(jnp.minimum(ratio * advantage, clipped * advantage))


def divergence(shift: Actions) -> Float[Array, ""]:
    """The mean KL divergence between the old policy and the new."""
    return 0.5 * jnp.mean(jnp.sum(shift**2, axis=0))


def roughness(mean: Actions, std: Actions, steady: PerSample) -> Float[Array, ""]:
    """The squared change of the mean action from step to step (CAPS: Mysore et al., 2021).

    `steady` is that of the state after each action. It must be 0 at the start of an episode.
    """
    change = jnp.sum((jnp.diff(mean, axis=1) / std[:, 1:]) ** 2, axis=0)
    return jnp.sum(steady[:-1] ** 2 * change) / max(change.size, 1)


def value_loss(value: PerSample, target: PerSample, weight: PerSample) -> Float[Array, ""]:
    return 0.5 * jnp.mean(weight * (value - target) ** 2)
