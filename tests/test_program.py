import dataclasses

import chex
import jax
import numpy as np
import pytest

from phasegate_jax.agents.config import PpoConfig
from phasegate_jax.recipe import Recipe
from phasegate_jax.runs.program import Program

SMALL = Recipe(
    steps=1000,
    ppo=PpoConfig(
        environments=64, rollout_steps=4, minibatches=2, actor_widths=(16,), critic_widths=(16,)
    ),
)


def test_program_traces_once_and_its_devices_agree():
    program = Program(SMALL)
    program.agent.train = chex.assert_max_traces(program.agent.train, n=1)
    state = program.initial()
    shapes = jax.eval_shape(lambda: state)
    assert "callback" not in program.advance.lower(state).as_text()
    for _ in range(3):
        state, _ = program.advance(state)
    chex.assert_trees_all_equal_shapes_and_dtypes(shapes, state)
    chex.assert_tree_all_finite(state.learner)

    # The worlds differ between devices, so these copies agree only if every statistic is global.
    left, right = (shard.data for shard in state.worlds.step.features.addressable_shards)
    assert np.abs(np.asarray(left) - np.asarray(right)).max() > 0.1
    for leaf in jax.tree.leaves(state.learner):
        np.testing.assert_array_equal(*(shard.data for shard in leaf.addressable_shards))


@pytest.mark.parametrize("engine", ["freeflyer", "mjx"])
@pytest.mark.parametrize("platform", ["cuda", "tpu"])
def test_program_lowers_for_accelerators(engine, platform, monkeypatch):
    monkeypatch.setattr(
        jax, "default_backend", lambda: platform
    )  # take the accelerators' code path
    program = Program(dataclasses.replace(SMALL, engine=engine))
    leaves, tree = jax.tree.flatten(program.initial())
    flat = jax.jit(lambda *xs: jax.tree.leaves(program.advance(jax.tree.unflatten(tree, xs))))
    exported = jax.export.export(flat, platforms=[platform])(*leaves)
    assert (exported.platforms, exported.nr_devices) == ((platform,), 2)
    assert "stablehlo.all_reduce" in exported.mlir_module()
