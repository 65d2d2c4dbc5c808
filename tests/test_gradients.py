"""Derivatives through the engines. experiments/gradients.py checks whole rollouts."""

import functools

import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from worlds import GRASP, TIMESTEP, coordinates, make_target, squeeze

from phasegate_jax import InputError, identify_target, load_policy, load_scenario, trial_key
from phasegate_jax.physics.engines import make_engine
from phasegate_jax.physics.interface import PhysicsState
from phasegate_jax.physics.scene import default_scene


def gripping(engine):
    qpos, qvel = coordinates(GRASP, (1.2, 0, 0), spin=(0.02, 0.01, -0.02))
    state = PhysicsState(qpos, qvel, np.zeros(6), np.zeros(engine.memory_size))
    return jax.tree.map(jnp.asarray, (state, make_target(com=(0.01, 0, 0.02)), squeeze()))


# Where MJX's solver stops adds noise to its differences.
@pytest.mark.parametrize(("name", "noise"), [("freeflyer", 1e-15), ("mjx", 1e-13)])
def test_reverse_mode_matches_central_differences_in_a_grip(name, noise):
    with jax.enable_x64():
        engine = make_engine.__wrapped__(name, default_scene(), "box", TIMESTEP, 10)

        def outcome(state, target, control):
            after, contacts = engine.step(state, target, control)
            return jnp.sum(after.qvel[-6:] * np.arange(1.0, 7)), (after, contacts.least)

        both, (state, *fixed) = (
            jax.jit(jax.value_and_grad(outcome, (0, 1, 2), True)),
            gripping(engine),
        )
        for _ in range(20):
            (_, (state, least)), _ = both(state, *fixed)
        assert least.min() > 5
        random, inputs = np.random.default_rng(0), (state, *fixed)
        leaves, tree = jax.tree.flatten(inputs)
        for index, gradient in enumerate(jax.tree.leaves(both(*inputs)[1])):
            step = 1e-7 * random.normal(size=gradient.shape)
            up, down = (
                both(*tree.unflatten([*leaves[:index], leaves[index] + x, *leaves[index + 1 :]]))
                for x in (step, -step)
            )
            difference = float(up[0][0] - down[0][0]) / 2
            assert np.vdot(gradient, step) == pytest.approx(difference, rel=1e-4, abs=noise)


def test_gradients_through_mjx_are_finite_in_float32_at_rest_and_in_a_grip():
    engine = make_engine("mjx", default_scene(), "box", TIMESTEP, 10)
    slopes = jax.jit(jax.grad(lambda *x: engine.step(*x)[0].qvel.sum(), (0, 1, 2)))
    state, target, control = gripping(engine)
    apart = state._replace(qpos=state.qpos.at[-7].add(1), qvel=0 * state.qvel)
    for start in (state, apart):
        chex.assert_tree_all_finite(slopes(start, target, control))


def test_the_referee_refuses_with_the_alternatives():
    engine = make_engine("mujoco", default_scene(), "box", TIMESTEP, 2)
    state, target, control = gripping(engine)
    with pytest.raises(InputError, match="freeflyer or mjx"):
        jax.grad(lambda x: engine.step(state, target, x)[0].qvel.sum())(control)


def test_identification_is_near_the_truth_and_unsure_before_contact():
    policy = load_policy()
    env = policy.environment(load_scenario("com-offset"), "mujoco")

    def step(state, _):
        after = env.step(state, policy(state.features))
        return after, (state.observation, after.trial.world.control)

    end, (seen, controls) = jax.lax.scan(step, env.reset(trial_key(0, 0)), length=200)
    identify, target = jax.jit(functools.partial(identify_target, env)), end.trial.world.target
    found, std = identify(seen, controls[:-1])
    assert abs(found.mass - target.mass) < 3 * std.mass < 0.5 * target.mass
    np.testing.assert_allclose(found.com, target.com, atol=0.02)
    np.testing.assert_allclose(found.inertia, np.diag(target.inertia), atol=0.1 * target.inertia[0])
    found, std = identify(seen[:15], controls[:14])
    assert std.mass > found.mass
