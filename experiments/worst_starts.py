"""Confirmed failures per rollout: of the gradient search, and of two kinds of random sampling."""

import collections

import numpy as np

from phasegate_jax import evaluate_policy, find_worst_starts, load_policy, load_scenario, runtime
from phasegate_jax.analysis.metrics import failure_reasons
from phasegate_jax.analysis.tables import aligned
from phasegate_jax.analysis.worst_starts import EDGE
from phasegate_jax.cli import run_command


def main(
    policy: str = "robust",
    scenario: str = "wide",
    searches: int = 240,
    random_trials: int = 1500,
    seed: int = 2000,
) -> None:
    """All are judged by the referee. Random corners show what the gradient itself adds."""
    runtime.configure(may_use_mjx=False)
    flown, ranges = load_policy(policy), load_scenario(scenario)
    found = find_worst_starts(flown, ranges, searches, seed=seed)
    corners = np.random.default_rng(seed).choice([EDGE, 1 - EDGE], found.draws.shape)
    methods = {"gradient search": (found.reasons, found.rollouts)}
    for name, trials, pins in (
        ("random corners", searches, corners),
        ("random", random_trials, None),
    ):
        sampled = evaluate_policy(flown, ranges, "mujoco", trials, seed, pinned=pins)
        methods[name] = (failure_reasons(sampled.pooled), trials)
    rows = [("", "Referee trials", "Rollouts", "Failures", "Rollouts per failure", "Reasons")]
    for name, (reasons, rollouts) in methods.items():
        failures = collections.Counter(reason for reason in reasons.tolist() if reason)
        cost = f"{rollouts / failures.total():.1f}" if failures else f"over {rollouts}"
        listed = ", ".join(f"{count} {reason}" for reason, count in failures.most_common())
        rows.append((name, *map(str, (len(reasons), rollouts, failures.total())), cost, listed))
    print(aligned(rows))


if __name__ == "__main__":
    run_command(main)
