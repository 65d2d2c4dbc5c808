"""Confirmed failures per rollout: of the gradient search, and of random sampling."""

from phasegate_jax import evaluate_policy, find_worst_starts, load_policy, load_scenario, runtime
from phasegate_jax.analysis.metrics import wilson_interval
from phasegate_jax.cli import run_command


def main(
    policy: str = "robust",
    scenario: str = "wide",
    searches: int = 112,
    steps: int = 4,
    seconds: float = 10,
    random_trials: int = 2000,
    seed: int = 0,
) -> None:
    """Both are judged by the referee."""
    runtime.configure(may_use_mjx=False)
    flown, ranges = load_policy(policy), load_scenario(scenario)
    found = find_worst_starts(flown, ranges, searches, steps, seconds=seconds, seed=seed)
    print(f"search: {len(found.confirmed)} failures in {found.rollouts} rollouts")
    print("reasons:", *sorted(found.reasons[found.confirmed]), sep="\n  ")
    sampled = evaluate_policy(flown, ranges, "mujoco", random_trials, seed, progress=True)
    failures = int((~sampled.pooled.success).sum())
    print(f"random: {failures} failures in {random_trials} rollouts")
    most = wilson_interval(failures, random_trials)[1]
    rate = len(found.confirmed) / found.rollouts
    if failures:
        print(f"the search needs {rate * random_trials / failures:.1f}× fewer rollouts per failure")
    print(f"and {rate / most:.1f}× fewer than at the upper 95% bound of the random rate")


if __name__ == "__main__":
    run_command(main)
