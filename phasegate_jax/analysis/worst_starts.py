"""Searches a scenario's ranges for starts that break a policy, by the simulator's gradient."""

import dataclasses
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from phasegate_jax.agents.pilot import Pilot
from phasegate_jax.analysis.evaluation import evaluate_policy
from phasegate_jax.analysis.metrics import failure_reasons
from phasegate_jax.analysis.trials import Pins, trial_key
from phasegate_jax.envs.capture import CaptureEnv, CaptureState
from phasegate_jax.envs.scenario import Scenario
from phasegate_jax.envs.starts import Draws
from phasegate_jax.runtime import fast_jit

_GAP_SCALES = np.array([0.02, 0.01, 0.02])  # m: of the three clearances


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
    steps: int = 8,
    step_size: float = 0.15,
    seconds: float = 10,
    seed: int = 0,
) -> WorstStarts:
    """Each search climbs the risk of the first `seconds`, from a random start of its own."""
    env = policy.environment(scenario)
    climb = fast_jit(jax.vmap(jax.value_and_grad(lambda *args: _risk(policy, env, seconds, *args))))
    keys = jax.vmap(trial_key, (None, 0))(seed, np.arange(searches))
    draws = np.random.default_rng(seed).random((searches, env.start_draws), np.float32)
    worst, highest = draws, np.full(searches, -np.inf)
    for _ in range(steps):
        risk, slope = np.nan_to_num(climb(draws, keys)[0]), None
    return WorstStarts(worst, highest, 0)
