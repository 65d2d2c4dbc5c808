"""skrl's PPO on the Gymnasium vector environment. A real run needs far more steps."""

import gymnasium
import numpy as np
from skrl.envs.wrappers.jax import wrap_env
from skrl.utils.runner.jax import Runner

import phasegate_jax as pg

short = pg.Scenario(horizon_s=5)
envs = gymnasium.make_vec(
    "phasegate_jax.gym:Capture-v0", 16, scenario=short, observation="features"
)
network = [{"name": "net", "input": "OBSERVATIONS", "layers": [64, 64], "activations": "relu"}]
settings = {
    "seed": 0,
    "models": {
        "separate": True,
        "policy": {"class": "GaussianMixin", "network": network, "output": "ACTIONS"},
        "value": {"class": "DeterministicMixin", "network": network, "output": "ONE"},
    },
    "memory": {"class": "RandomMemory", "memory_size": -1},
    "agent": {
        "class": "PPO",
        "rollouts": 32,
        "experiment": {"write_interval": 0, "checkpoint_interval": 0},
    },
    "trainer": {
        "class": "SequentialTrainer",
        "timesteps": 64,
        "headless": True,
        "close_environment_at_exit": False,
    },
}
envs = gymnasium.wrappers.vector.RecordEpisodeStatistics(envs)
Runner(wrap_env(envs, "gymnasium"), settings).run()
print("reward per episode:", np.mean(envs.return_queue))
