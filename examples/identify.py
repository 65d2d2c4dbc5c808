"""Weighs the caught object, from captures that C MuJoCo simulates.

python examples/identify.py [CAPTURES] [SEED]
"""

import sys

import jax
import numpy as np

import phasegate_jax as pg

policy = pg.load_policy("paper")
env = policy.environment(pg.load_scenario("com-offset"), engine="mujoco")


def record(key):
    def step(state, _):
        after = env.step(state, policy(state.features))
        return after, (state.observation, after.trial.world.control)

    end, (observations, controls) = jax.lax.scan(step, env.reset(key), length=env.horizon)
    return observations, controls[:-1], end.trial.world.target


captures = int(sys.argv[1]) if len(sys.argv) > 1 else 10
seed = int(sys.argv[2]) if len(sys.argv) > 2 else 0
*records, target = jax.jit(jax.vmap(lambda k: record(pg.trial_key(seed, k))))(np.arange(captures))
found, std = jax.lax.map(lambda record: pg.identify_target(env, *record), records)

print(f"First capture: {found.mass[0]:.1f} ± {std.mass[0]:.1f} kg; truly {target.mass[0]:.1f} kg")
truth = (target.mass, target.com, jax.vmap(jax.numpy.diag)(target.inertia))
scales = (target.mass / 100, np.full(1, 1e-3), target.inertia.mean(axis=1) / 100)
for name, *values, scale in zip(
    ("mass (%)", "centre of mass (mm)", "inertia (%)"), found, truth, std, scales, strict=True
):
    estimate, true, spread = (np.reshape(x, (captures, -1)) / scale[:, None] for x in values)
    error = np.abs(estimate - true)
    print(
        f"{name}: median error {np.median(error):.1f}, median σ {np.median(spread):.1f}, "
        f"{np.mean(error < 2 * spread):.0%} within 2σ"
    )
