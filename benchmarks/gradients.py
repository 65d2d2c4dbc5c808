"""The cost of a reverse pass through whole trials on `freeflyer`, beside the forward pass."""

import resource
import time

import jax
import numpy as np
import tyro
from timing import median_rate

from phasegate_jax import ScoredEnv, load_policy, runtime, trial_key
from phasegate_jax.agents.layers import Layers, forward


def main(worlds: int = 240, repeats: int = 3) -> None:
    """The gradient is that of a 30 s trial's reward, with respect to the policy's weights."""
    jax.config.update("jax_enable_compilation_cache", False)
    policy = load_policy()
    env = ScoredEnv(policy.environment())
    starts = jax.jit(jax.vmap(lambda k: env.reset(trial_key(0, k))))(np.arange(worlds))

    def reward(layers: Layers, starts: object) -> jax.Array:
        fly = jax.vmap(lambda start: env.rollout(start, lambda s: forward(layers, s.features)))
        return fly(starts)[1].reward.sum()

    rates = []
    for name, function in (("forward", reward), ("reverse", jax.value_and_grad(reward))):
        start = time.perf_counter()
        program = runtime.fast_jit(function).lower(policy.layers, starts).compile()
        seconds, steps = time.perf_counter() - start, worlds * env.task.horizon
        rates.append(median_rate(lambda f=program: f(policy.layers, starts), steps, repeats))
        print(f"{name}: {rates[-1]:,} control steps/s, compiled in {seconds:.0f} s", flush=True)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3
    print(f"reverse costs {rates[0] / rates[1]:.1f} forward passes; peak memory {peak:.0f} MB")


if __name__ == "__main__":
    tyro.cli(main)
