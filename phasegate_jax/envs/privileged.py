"""What the critic knows beyond the actor."""

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from phasegate_jax.envs.config import TrainingTaskConfig
from phasegate_jax.envs.mirrors import Block, Kind
from phasegate_jax.envs.rewards import Errors
from phasegate_jax.envs.truth import Truth
from phasegate_jax.physics.spatial import norm, unit


def privileged(
    config: TrainingTaskConfig, truth: Truth, errors: Errors, steady: Array
) -> list[Block]:
    target, gaps = truth.world.target, jnp.stack(truth.world.contacts.clearance)
    pads = truth.world.pads
    assert pads is not None
    facts = [
        target.mass / 25,
        target.friction / 0.3,
        pads.extension / 0.03,
        3 * pads.spread.min(),
        errors.gripping,
        steady,
    ]
    if config.critic_sees_size:
        across = unit(truth.pad_positions[0] - truth.pad_positions[1])
        along = (jnp.stack([across, np.eye(3)[0]]) @ truth.target_pose.rotation) ** 2
        lengths = [*(along @ target.half_size), norm(target.half_size)]
        facts[0] = jnp.log(target.mass / 35)
        facts += [(x - 0.3) / 0.1 for x in lengths] + [jnp.log(target.inertia.mean())]
        facts += [] if target.round is None else [target.round]
    misses = jnp.stack(
        [errors.pad_position / 0.1, errors.pad_tilt / 0.3, errors.pad_centring / 0.1]
    )
    speeds = truth.speeds / np.array([0.02, 0.05, 0.02, 0.05])
    return [
        Block(Kind.SCALARS, jnp.stack(facts)),
        Block(Kind.SCALARS, jnp.tanh(gaps / np.array([0.1, 0.03, 0.05])) * 2),
        Block(Kind.SCALARS, jnp.tanh(speeds) * 2),
        Block(Kind.SCALARS, jnp.tanh(misses.T) * 2),
    ]
