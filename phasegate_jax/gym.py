"""Registers the Gymnasium environment: `gymnasium.make("phasegate_jax.gym:Capture-v0")`."""

from phasegate_jax.errors import import_extra

import_extra("gymnasium", "gym").register(
    "Capture-v0",
    entry_point="phasegate_jax.adapters.gym_env:GymEnv",
    vector_entry_point="phasegate_jax.adapters.gym_env:GymVectorEnv",
)
