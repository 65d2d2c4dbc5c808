"""SHAC beside PPO, by samples and by time: from scratch, and as a fine-tuning."""

import dataclasses
import tempfile
import time
from pathlib import Path

import numpy as np

from phasegate_jax import Policy, Recipe, evaluate_policy, load_policy, runtime, train_policy
from phasegate_jax.agents.config import PpoConfig
from phasegate_jax.cli import run_command
from phasegate_jax.recipe import resolve_recipe

FROM_SCRATCH = {
    "SHAC": (Recipe(agent="shac"), (1_200_000, 2_000_000)),
    "PPO": (Recipe(), (6_000_000,)),
    "PPO from inside": (Recipe(ppo=PpoConfig(start_inside_gate=True)), (3_000_000, 6_000_000)),
}
FINISH = Path(__file__).with_name("shac_finish.toml")
PPO_FINISH_STEPS = 9_000_000  # about as long as SHAC's
FIRST_SEED, EVALUATION_SEED = 400, 4000


def trained(recipe: Recipe) -> tuple[Policy, float]:
    with tempfile.TemporaryDirectory() as folder:
        start = time.perf_counter()
        outcome = train_policy(recipe, Path(folder))
        if not outcome.finished:
            raise KeyboardInterrupt
        return outcome.policies[0], time.perf_counter() - start


def report(label: str, runs: list[tuple[Policy, float]], trials: int) -> None:
    """A figure for each run. The time is the least of them, which leaves out a cold compile."""
    flown = [
        evaluate_policy(x, Recipe().scenario, "mujoco", trials, EVALUATION_SEED) for x, _ in runs
    ]
    residuals = [x.summary["residual"] for x in flown]
    print(
        f"{label}, {runs[0][0].recipe.steps:,} steps, {min(x for _, x in runs):.0f} s:",
        f"successes of {trials} {[x.summary['successes'] for x in flown]};",
        *(
            f"{name} {np.round([x[name] or np.nan for x in residuals], 5)}"
            for name in ("target_angular_velocity", "target_linear_velocity")
        ),
        flush=True,
    )


def main(donors: tuple[Path, ...] = (), seeds: int = 3, trials: int = 100) -> None:
    """Train from scratch, or with `donors`, fine-tune those PPO runs. The referee judges."""
    runtime.configure(may_use_mjx=False)
    if donors:
        report("Before", [(load_policy(x), 0) for x in donors], trials)
        for label, config, steps in (("SHAC", FINISH, None), ("PPO", None, PPO_FINISH_STEPS)):
            recipes = [resolve_recipe(None, config, None, None, x, steps=steps) for x in donors]
            report(label, [trained(recipe) for recipe in recipes], trials)
        return
    for label, (recipe, budgets) in FROM_SCRATCH.items():
        for steps in budgets:
            recipes = [
                dataclasses.replace(recipe, steps=steps, seed=FIRST_SEED + k) for k in range(seeds)
            ]
            report(label, [trained(recipe) for recipe in recipes], trials)


if __name__ == "__main__":
    run_command(main)
