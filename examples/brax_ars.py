"""Brax's own random-search trainer on the capture task. A real run needs far more steps."""

from brax.training.agents.ars import train

import phasegate_jax as pg

env = pg.BraxEnv(pg.Scenario(horizon_s=2), observation="features")
_, _, metrics = train.train(
    env,
    num_timesteps=2_000,
    episode_length=env.horizon,
    number_of_directions=8,
    top_directions=4,
    num_eval_envs=16,
    max_devices_per_host=1,
    normalize_observations=True,
)
print("reward per episode:", metrics["eval/episode_reward"])
