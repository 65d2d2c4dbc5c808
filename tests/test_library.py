"""Gates and constraints on a task with no spacecraft arms, and both learners on such tasks."""

import dataclasses
import runpy
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from phasegate_jax import GatedEnv, Ppo, PpoConfig, Shac, ShacConfig
from phasegate_jax.constraints import Constraint, interpolated, termination_probability
from phasegate_jax.gates import RewardTerm, kernel

EXAMPLE = runpy.run_path(str(Path(__file__).parents[1] / "examples" / "docking.py"))
DOCKING = EXAMPLE["DOCKING"]
SMALL = PpoConfig(environments=64, actor_widths=(16,), critic_widths=(16,), discount=0.9)


def test_the_docking_example_docks():
    policy, _ = Ppo(DOCKING, EXAMPLE["CONFIG"]).fit(EXAMPLE["STEPS"])
    keys = jax.random.split(jax.random.key(5), 200)
    assert jax.vmap(lambda key: DOCKING.success(DOCKING.fly(policy, key)[-1]))(keys).mean() > 0.9


def test_a_closed_gate_blocks_any_action():
    far = jnp.array([[5.0, 0], [0, 0]])
    np.testing.assert_array_equal(DOCKING.act(far, jnp.array([0, 0, np.nan, np.inf])), far)
    assert DOCKING.act(0.01 * far, jnp.array([0, 0, 1.0, 0]))[1, 0] > 0


def test_only_a_tight_limit_with_a_scale_of_its_own_feels_a_small_violation():
    """Half of the worlds break the loose limit by 2, and half break the tight one by 0.02."""
    worlds = jnp.array([[[5.0, 0], [3.0, 0]], [[0.1, 0], [0.12, 0]]])
    frozen = dataclasses.replace(
        DOCKING, start=lambda key: worlds[jax.random.randint(key, (), 0, 2)], move=lambda s, _: s
    )
    merged = dataclasses.replace(frozen, constraints=[interpolated(*frozen.constraints)])
    for env, expected in ((frozen, 0.5), (merged, 0.5 * 0.02 / 2)):
        scale = Ppo(env, SMALL).fit(20 * SMALL.steps_per_update)[1].constraint_scale[-1]
        excess = jnp.concatenate([row.excess(worlds[1]) for row in env.constraints])
        delta = termination_probability(excess, scale, env.strengths.p_max)
        assert delta == pytest.approx(expected, rel=0.01)


def test_shac_finds_the_best_action_within_a_limit():
    def task(*constraints):
        return GatedEnv(
            start=lambda key: jnp.zeros(1),
            move=lambda _, action: action,
            observe=lambda state: jnp.ones(1),
            rewards=[RewardTerm("goal", 100, lambda state: kernel(state[0] - 1.5, 2.0))],
            constraints=constraints,
            action_size=1,
            dt=0.1,
            horizon=20,
        )

    own = ShacConfig(environments=32, rollout_steps=4, actor_rate=(2e-2, 1e-3))
    for env, (low, high) in (
        (task(), (1.45, 1.55)),
        (task(Constraint("cap", lambda state: state, 0.5, 1.0)), (0.3, 0.5)),
    ):
        policy, _ = Shac(env, SMALL, own).fit(40_000)
        assert low < policy(jnp.ones(1))[0] < high
