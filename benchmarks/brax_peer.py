"""Brax's PPO on our MJX environment, with our networks' sizes, batch and epochs."""

import functools
import os
import statistics
import time
from typing import Any

# The same vector width that our programs ask for. XLA reads this when it starts.
os.environ["XLA_FLAGS"] = f"{os.environ.get('XLA_FLAGS', '')} --xla_cpu_prefer_vector_width=512"

import jax
import jax.numpy as jnp
from brax.envs.base import Env, State
from brax.envs.wrappers.training import VmapWrapper
from brax.training.agents.ppo import networks, train

from phasegate_jax import Recipe
from phasegate_jax.envs.interface import TimeStep
from phasegate_jax.envs.training import TrainingEnv
from phasegate_jax.runs.program import Program


class _Adapter(Env):
    """The environment restarts its own episodes, so Brax is spared its episode wrappers."""

    backend = "mjx"

    def __init__(self, env: TrainingEnv) -> None:
        self._env = env

    @property
    def action_size(self) -> int:
        return self._env.task.action_size

    @property
    def observation_size(self) -> Any:
        return jax.tree.map(jnp.shape, jax.eval_shape(self.reset, jax.random.PRNGKey(0)).obs)

    def reset(self, rng: jax.Array) -> State:
        return self._state(*self._env.reset(rng))

    def step(self, state: State, action: jax.Array) -> State:
        return self._state(*self._env.step(state.pipeline_state, action))

    @staticmethod
    def _state(inner: Any, step: TimeStep) -> State:
        done = step.last.astype(float)
        seen = {"state": step.features, "critic": jnp.concatenate([step.features, step.privileged])}
        info = {"truncation": done * ~step.terminal, "episode_metrics": {}, "episode_done": done}
        return State(inner, seen, step.reward, done, {}, info)


def _device_put_replicated(tree: Any, devices: list[jax.Device]) -> Any:
    """Brax 0.14 calls this, and JAX 0.10 removed it."""
    sharding = jax.NamedSharding(jax.sharding.Mesh(devices, ("devices",)), jax.P("devices"))
    return jax.tree.map(lambda x: jax.device_put(jnp.stack([x] * len(devices)), sharding), tree)


def ppo(repeats: int) -> dict[str, Any]:
    jax.device_put_replicated = _device_put_replicated
    recipe, epochs, start = Recipe(engine="mjx"), [], time.perf_counter()
    config = recipe.ppo
    train.train(
        _Adapter(Program(recipe).env),
        num_timesteps=(repeats + 2) * config.steps_per_update,
        num_evals=repeats + 3,
        run_evals=False,
        wrap_env_fn=lambda env, **_: VmapWrapper(env),
        episode_length=1,
        num_envs=config.environments,
        unroll_length=config.rollout_steps,
        batch_size=config.environments // config.minibatches,
        num_minibatches=config.minibatches,
        num_updates_per_batch=config.epochs,
        normalize_observations=True,
        network_factory=functools.partial(
            networks.make_ppo_networks,
            policy_hidden_layer_sizes=config.actor_widths,
            value_hidden_layer_sizes=config.critic_widths,
            activation=jax.nn.relu,
            value_obs_key="critic",
        ),
        progress_fn=lambda _, metrics: epochs.append(
            (time.perf_counter(), metrics.get("training/sps"))
        ),
    )
    rates = [rate for _, rate in epochs if rate][2:]  # the first two may include compilation
    first = next(moment for moment, rate in epochs if rate)
    return {
        "steps_per_s": round(statistics.median(rates)),
        "first_update_s": round(first - start, 1),
    }
