"""Tunes the classical controller's gains by the cross-entropy method, on seeds of its own."""

import numpy as np

from phasegate_jax import evaluate_policy, runtime
from phasegate_jax.agents.classical import Classical, Gains
from phasegate_jax.cli import run_command

FIRST_SEED = 500_000


def score(gains: np.ndarray, trials: int, seed: int) -> tuple[float, float]:
    """Success first. Partial results, time and violations break ties."""
    results = evaluate_policy(Classical(gains=Gains(*gains)), trials=trials, seed=seed).pooled
    merit = results.success + 0.2 * results.grasped + 0.2 * ~results.collided
    cost = (
        0.005 * np.nan_to_num(results.time_to_stabilize) + results.violation_share.sum(axis=1) / 4
    )
    return float(np.mean(merit - cost)), float(results.success.mean())


def main(rounds: int = 20, candidates: int = 32, trials: int = 112, spread: float = 0.4) -> None:
    """Search around the present gains, and print the best guess after each round."""
    runtime.configure(may_use_mjx=False)
    random, centre = np.random.default_rng(0), np.log(Gains())
    widths = np.full(len(centre), spread)
    for seed in range(FIRST_SEED, FIRST_SEED + rounds):
        drawn = random.normal(centre, widths, (candidates, len(centre)))
        merits = [score(np.exp(x), trials, seed)[0] for x in drawn]
        best = drawn[np.argsort(merits)[-candidates // 4 :]]
        widths = 0.7 * widths + 0.3 * np.sqrt(np.mean((best - centre) ** 2, axis=0))
        centre = best.mean(axis=0)
        gains = Gains(*(float(f"{x:.3g}") for x in np.exp(centre)))
        print(f"{score(np.exp(centre), trials, seed + rounds)[1]:.1%}", gains, flush=True)


if __name__ == "__main__":
    run_command(main)
