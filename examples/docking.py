"""Planar soft docking: a fast transit, then a slow and precise contact."""

import jax
import jax.numpy as jnp

import phasegate_jax as pg
from phasegate_jax.constraints import Constraint
from phasegate_jax.gates import RewardTerm, kernel, proximity_gate

DT = 0.2  # s. The state is two rows: the position from the port, and the velocity.


def start(key):
    distance, bearing, *velocity = jax.random.uniform(key, (4,), minval=-1)
    position = (8 + 4 * distance) * jnp.array([jnp.cos(bearing), jnp.sin(bearing)])
    return jnp.stack([position, 2 * jnp.array(velocity)])


def move(state, action):  # main engine, then verniers
    velocity = state[1] + DT * (jnp.tanh(action[:2]) + 0.05 * jnp.tanh(action[2:]))
    return jnp.stack([state[0] + DT * velocity, velocity])


def distance(state):
    return jnp.linalg.norm(state[0])


def speed(state):
    return jnp.linalg.norm(state[1])


def near(state):
    return proximity_gate(distance(state), open_at=0.3, closed_at=0.5)


DOCKING = pg.GatedEnv(
    start,
    move,
    observe=lambda s: jnp.concatenate([s.ravel() / 3, jnp.tanh(3 * s.ravel())]),
    rewards=[
        RewardTerm("closing", 4, lambda s: kernel(distance(s), 4.0)),
        RewardTerm("contact", 8, lambda s: kernel(distance(s), 0.2), gate=near),
    ],
    constraints=[
        Constraint("loose", speed, 1.0, p_max=0.25, discount_share=0.5),
        Constraint("tight", speed, 0.1, p_max=0.5, gate=near, ramp=(0.2, 0.4), discount_share=0.5),
    ],
    action_size=4,
    action_gate=lambda s: jnp.array([1, 1, near(s), near(s)]),
    dt=DT,
    horizon=120,
    success=lambda s: (distance(s) < 0.05) & (speed(s) < 0.05),
)
CONFIG = pg.PpoConfig(
    environments=256, actor_widths=(32, 32), critic_widths=(32, 32), discount=0.97
)
STEPS = 3_000_000

if __name__ == "__main__":
    policy, _ = pg.Ppo(DOCKING, CONFIG).fit(STEPS, seed=0)
    ends = jax.vmap(lambda key: DOCKING.fly(policy, key)[-1])(
        jax.random.split(jax.random.key(1), 500)
    )
    print(f"docked in {jax.vmap(DOCKING.success)(ends).mean():.1%} of trials")
