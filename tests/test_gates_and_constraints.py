import dataclasses

import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from worlds import SERVICER

from phasegate_jax import constraints
from phasegate_jax.agents.returns import advantages, scales_over_time
from phasegate_jax.constraints import Constraint, Strengths
from phasegate_jax.envs import actions
from phasegate_jax.envs.config import ControllerConfig
from phasegate_jax.gates import RewardTerm, contact_gate, gated_reward, kernel, proximity_gate

quick = settings(derandomize=True, deadline=None, max_examples=100, database=None)
wild = st.floats(width=32)


@quick
@given(
    st.lists(wild, min_size=20, max_size=20),
    st.floats(0.2, 100),
    st.floats(0, 0.19),
    st.floats(-1, 1),
)
def test_closed_gate_keeps_the_arms_stowed_whatever_the_action(action, beyond, opens, bend):
    distance, config = jnp.float32(SERVICER.standoff + beyond), ControllerConfig(gate_open_m=opens)
    control = actions.actuator_commands(
        SERVICER, config, jnp.array(action), SERVICER.stowed + bend, distance
    )
    np.testing.assert_array_equal(control[:14], SERVICER.stowed.astype(np.float32))


@quick
@given(st.lists(wild, min_size=20, max_size=20))
def test_commands_stay_within_the_actuators_limits(action):
    command = actions.bounded(jnp.array(action))
    control = actions.actuator_commands(
        SERVICER, ControllerConfig(), command, SERVICER.stowed, jnp.ones(())
    )
    assert np.all((SERVICER.lower - 1e-6 <= control[:14]) & (control[:14] <= SERVICER.upper + 1e-6))
    assert np.linalg.norm(control[14:17]) <= 10
    assert np.abs(control[17:]).max() <= 5


@pytest.mark.parametrize(("gated", "distance"), [(True, 1.2), (False, 5.0)])
def test_arms_move_when_the_gate_is_open_or_ablated(gated, distance):
    config = ControllerConfig(action_gate=gated)
    control = actions.actuator_commands(
        SERVICER, config, jnp.full(20, 0.5), SERVICER.stowed, jnp.array(distance)
    )
    np.testing.assert_allclose(
        control[:14], SERVICER.stowed + 0.5 * config.arm_scale_rad, atol=1e-6
    )


def test_gates_and_kernel_take_their_closed_forms():
    np.testing.assert_allclose(
        proximity_gate(jnp.array([0, 1, 1.25, 1.5, 2, 9]), 1, 2), [1, 1, 27 / 32, 0.5, 0, 0]
    )
    forces = jnp.array([[0, 50], [12, 24]])
    np.testing.assert_allclose(contact_gate(forces, 12), [0, np.tanh(1) * np.tanh(2)], rtol=1e-6)
    np.testing.assert_allclose(kernel(jnp.array([0, -0.5]), 0.25), [1, np.exp(-2)], rtol=1e-6)
    table = [RewardTerm("a", 5, lambda s: s), RewardTerm("b", 10, lambda s: s, lambda s: 0.2 * s)]
    assert gated_reward(table, jnp.array(0.5), 0.1) == pytest.approx(0.1 * (2.5 + 0.5))


def test_scale_is_an_exponential_average_with_a_floor():
    scales = scales_over_time(jnp.array([1.0, 1e-6]), jnp.tile(jnp.array([3.0, -5.0]), (40, 1)))
    np.testing.assert_allclose(scales[:, 0], 3 - 2 * 0.95 ** np.arange(1, 41), rtol=1e-5)
    np.testing.assert_allclose(scales[:, 1], 1e-6, rtol=1e-5)


def test_termination_is_the_largest_clipped_share():
    excess = jnp.array([[-1, -1], [0.5, -1], [9, 0.1], [1, 4]])
    delta = constraints.termination_probability(
        excess, jnp.array([[2.0, 1.0]]), jnp.array([0.25, 0.5])
    )
    np.testing.assert_allclose(delta, [0, 0.0625, 0.25, 0.5])


def test_p_max_ramps_and_vector_constraints_expand():
    table = [
        Constraint("pair", lambda s: s, 1.0, 0.5, ramp=(0.2, 0.6)),
        Constraint("one", jnp.sum, 1.0, 1.0),
    ]
    strengths = Strengths.of(table, jnp.zeros(2))
    assert strengths.names == ("pair", "pair", "one")
    for progress, expected in [(0, 0), (0.2, 0), (0.3, 0.125), (0.9, 0.5)]:
        np.testing.assert_allclose(
            strengths.p_max_at(jnp.array(progress)), [expected, expected, 1], atol=1e-6
        )


def test_sharing_one_scale_makes_the_tight_phase_nearly_inert():
    loose = Constraint("loose", lambda s: s[0], 1.0, 0.5)
    tight = dataclasses.replace(loose, limit=0.01, gate=lambda s: s[1])
    batch = jnp.array(
        [[3.0, 0], [0.02, 1]]
    )  # far too fast in transit; twice the limit when docking

    def when_docking(table):
        excess = jnp.stack([constraints.excesses(table, state) for state in batch])
        scale = scales_over_time(jnp.zeros(len(table)), jnp.tile(excess.max(axis=0), (500, 1)))[-1:]
        return constraints.termination_probability(excess, scale, jnp.full(len(table), 0.5))[1]

    assert when_docking([loose, tight]) == pytest.approx(0.5, rel=1e-3)
    assert when_docking([constraints.interpolated(loose, tight)]) == pytest.approx(
        0.5 * 0.01 / 2, rel=1e-3
    )


@quick
@given(st.integers(0, 2**32 - 1), st.floats(0, 1))
def test_gae_is_the_discounted_sum_of_errors_within_an_episode(seed, gae_lambda):
    rng = np.random.default_rng(seed)
    rewards, discounts, values, real = (
        rng.random(12),
        rng.random(12),
        rng.normal(size=13),
        rng.random(12) > 0.2,
    )
    errors, expected = rewards + discounts * values[1:] - values[:-1], np.zeros(12)
    for start in range(12):
        for step in range(start, 12):
            if not real[step]:
                break
            expected[start] += np.prod(gae_lambda * discounts[start:step]) * errors[step]
    got = advantages(*map(jnp.asarray, (rewards, discounts, values, real)), gae_lambda)
    np.testing.assert_allclose(got, expected, atol=1e-5)
