"""PPO on tiny tasks whose answers are known."""

import dataclasses

import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest

from phasegate_jax.agents.config import PpoConfig
from phasegate_jax.agents.layers import forward
from phasegate_jax.agents.ppo import Ppo
from phasegate_jax.constraints import Strengths
from phasegate_jax.envs.interface import Symmetry, TimeStep

CONFIG = PpoConfig(
    environments=128,
    rollout_steps=8,
    minibatches=4,
    actor_widths=(16,),
    critic_widths=(16,),
    discount=0.8,
    reward_scale=1.0,
    noise=(0.3, 0.05),
    critic_rate=(2e-2, 1e-3),
)
UPDATES = 200


class Probe:
    """Shows a number in [-1, 1], fresh each step, for four steps an episode."""

    symmetry = Symmetry.none(features=1, privileged=1, action=1)
    least_noise = np.zeros(1)

    def __init__(self, reward, excess=lambda action: -1.0, terminal=False, p_max=1.0, share=1.0):
        self._reward, self._excess, self._terminal = reward, excess, terminal
        self.strengths = Strengths(
            ("limit",), np.array([p_max]), np.zeros((1, 2)), np.array([share])
        )

    def reset(self, key):
        return self.step((key, jnp.zeros(()), jax.random.randint(key, (), 0, 5)), jnp.zeros(1))

    def step(self, state, action):
        key, shown, age = state
        key, draw = jax.random.split(key)
        following, age = jax.random.uniform(draw, minval=-1), (age + 1) % 5
        return (key, following, age), TimeStep(
            features=following[None],
            privileged=(age / 2 - 1)[None],
            reward=jnp.where(age == 0, 99.0, self._reward(shown, action[0])).astype(
                float
            ),  # never to count
            steady=jnp.zeros(()),
            excess=jnp.full(1, self._excess(action[0]), float),
            first=age == 0,
            last=age == 4,
            terminal=(age == 4) & self._terminal,
            success=jnp.zeros((), bool),
            diverged=jnp.zeros((), bool),
        )


def trained(env, config=CONFIG):
    ppo = Ppo(env, config)
    state, _ = jax.jit(lambda key: ppo.train(ppo.init(key, UPDATES), UPDATES))(
        jax.random.PRNGKey(0)
    )
    shown = jnp.linspace(-0.9, 0.9, 7)[:, None]
    at_start = jnp.hstack([shown, -jnp.ones_like(shown)])
    return forward(ppo.actor(state.learner), shown)[:, 0], forward(
        ppo.critic(state.learner), at_start
    )[:, 0]


def test_policy_learns_to_echo_what_it_sees():
    actions, _ = trained(Probe(lambda shown, action: jnp.exp(-((action - shown) ** 2))))
    np.testing.assert_allclose(actions, np.linspace(-0.9, 0.9, 7), atol=0.05)


@pytest.mark.parametrize(
    ("terminal", "expected"), [(False, 1 / (1 - 0.8)), (True, 1 + 0.8 + 0.8**2 + 0.8**3)]
)
def test_time_out_bootstraps_and_termination_does_not(terminal, expected):
    probe = Probe(lambda *_: 1.0, terminal=terminal)
    if not terminal:  # a last state is never a start, so its value must be known from the others
        step = probe.step
        probe.step = lambda *args: (lambda s, t: (s, t._replace(privileged=-jnp.ones(1))))(
            *step(*args)
        )
    np.testing.assert_allclose(trained(probe)[1], expected, rtol=0.02)


@pytest.mark.parametrize("share", [1.0, 0.1])
def test_delta_weighs_the_reward_once_and_the_discount_by_its_share(share):
    delta = 0.25
    _, values = trained(
        Probe(lambda *_: 1.0, lambda _: 1.0, terminal=True, p_max=delta, share=share)
    )
    expected = (1 - delta) * sum((0.8 * (1 - share * delta)) ** k for k in range(4))
    np.testing.assert_allclose(values, expected, rtol=0.02)


def test_constraint_holds_the_policy_back_from_the_best_reward():
    def reward(_, action):
        return jnp.exp(-0.5 * (action - 1.5) ** 2)

    np.testing.assert_allclose(trained(Probe(reward, terminal=True))[0], 1.5, atol=0.15)
    held, _ = trained(Probe(reward, lambda action: action - 0.5, terminal=True))
    assert np.all((held > 0.25) & (held < 0.5))


def test_training_traces_once_and_keeps_its_tree():
    ppo = Ppo(Probe(lambda shown, action: jnp.exp(-(action**2))), CONFIG)
    train = jax.jit(chex.assert_max_traces(lambda state: ppo.train(state, 2), n=1))
    first = state = ppo.init(jax.random.PRNGKey(0), 6)
    for _ in range(3):
        state, metrics = train(state)
    chex.assert_trees_all_equal_shapes_and_dtypes(first, state)
    chex.assert_tree_shape_prefix(metrics, (2,))
    assert state.clock.update == 6


def test_seeds_under_vmap_learn_as_they_do_alone():
    ppo = Ppo(Probe(lambda shown, action: jnp.exp(-((action - shown) ** 2))), CONFIG)

    def rewards(seed):
        return ppo.train(ppo.init(jax.random.PRNGKey(seed), 20), 20)[1].reward

    together = jax.jit(jax.vmap(rewards))(jnp.arange(2))
    np.testing.assert_allclose(together[1], jax.jit(rewards)(1), atol=0.02)
    assert np.abs(together[0] - together[1]).max() > 0.05


def test_schedules_run_past_two_billion_steps():
    ppo = Ppo(Probe(lambda *_: 1.0), dataclasses.replace(CONFIG, epochs=1))
    state = ppo.init(jax.random.PRNGKey(0), 10**9)
    state = state._replace(clock=state.clock._replace(update=jnp.int32(5 * 10**8)))
    assert jax.jit(ppo.update)(state)[0].clock.progress == pytest.approx(0.5)
