"""Searches a scenario's ranges for starts that break a policy, by the simulator's gradient."""

import dataclasses
import functools

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Int, PRNGKeyArray

from phasegate_jax.agents.pilot import Pilot
from phasegate_jax.analysis.evaluation import evaluate_policy
from phasegate_jax.analysis.metrics import failure_reasons
from phasegate_jax.analysis.trials import Pins, trial_key
from phasegate_jax.envs.capture import CaptureEnv, Trial
from phasegate_jax.envs.scenario import Scenario
from phasegate_jax.envs.starts import Draws
from phasegate_jax.physics.interface import Scalar
from phasegate_jax.physics.spatial import norm
from phasegate_jax.runtime import fast_jit

EDGE = 1e-4  # draws stay this far inside [0, 1], as the attitude has no slope at the ends
_GAP_SCALES = np.array([0.02, 0.01, 0.02])  # m: of the three clearances
_SPIN_WEIGHT = 10.0  # s/rad


@dataclasses.dataclass(frozen=True)
class WorstStarts:
    """One row per search. `evaluate_policy(..., seed=seed, pinned=draws)` flies them again."""

    draws: Pins
    reasons: np.ndarray  # the referee's; empty where the capture succeeded there
    rollouts: int  # on both engines

    @property
    def confirmed(self) -> Int[np.ndarray, " failures"]:
        return np.flatnonzero(self.reasons != "")


def find_worst_starts(
    policy: Pilot,
    scenario: Scenario,
    searches: int = 48,
    steps: int = 1,
    step_size: float = 1,
    seconds: float = 30,
    seed: int = 0,
) -> WorstStarts:
    """Each search climbs the risk of the first `seconds`, from a random start of its own.

    `step_size` is a share of each quantity's range. At 1, a step ends in a corner of the ranges.
    """
    env = policy.environment(scenario)
    risk = functools.partial(_risk, policy, env, min(round(seconds / env.dt), env.horizon))
    slopes = fast_jit(jax.vmap(jax.grad(risk)))
    keys = jax.vmap(trial_key, (None, 0))(seed, jnp.arange(searches))
    draws = np.random.default_rng(seed).random((searches, env.start_draws), np.float32)
    for _ in range(steps):
        # Only the sign is used: through contact, a gradient's size means little.
        uphill = np.sign(np.nan_to_num(slopes(draws, keys)))
        draws = np.clip(draws + step_size * uphill, EDGE, 1 - EDGE)
    judged = evaluate_policy(policy, scenario, "mujoco", searches, seed, pinned=draws)
    return WorstStarts(draws, failure_reasons(judged.pooled), searches * (steps + 1))


def _risk(policy: Pilot, env: CaptureEnv, steps: int, draws: Draws, key: PRNGKeyArray) -> Scalar:
    """How near the trial comes to a collision, and how much spin is left to stop on the way."""

    @functools.partial(jax.checkpoint, prevent_cse=False)
    def step(carry: tuple[Trial, Array], _: None) -> tuple[tuple[Trial, Array], tuple]:
        state = env.observed(*carry)
        trial = env.advance(state.trial, policy.act(env, state))
        gaps = jnp.stack(trial.world.contacts.clearance) / _GAP_SCALES
        return (trial, state.key), (gaps, norm(trial.world.physics.qvel[-3:]))

    _, (gaps, spins) = jax.lax.scan(step, env.unobserved(key, draws), length=steps)
    return jax.nn.logsumexp(-gaps) + _SPIN_WEIGHT * spins.mean()
