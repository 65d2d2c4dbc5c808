"""The docking task under the decomposed and the interpolated constraint, over several seeds."""

import dataclasses
import runpy
from pathlib import Path

import jax
import numpy as np

from phasegate_jax import GatedEnv, Ppo, runtime
from phasegate_jax.analysis.tables import aligned
from phasegate_jax.cli import run_command
from phasegate_jax.constraints import interpolated

EXAMPLE = runpy.run_path(str(Path(__file__).parents[1] / "examples" / "docking.py"))
TRIALS = 1000


def measure(env: GatedEnv, seed: int) -> list[float]:
    """Success, and the tight limit's violations among the steps at which its gate is fully open."""
    policy, metrics = Ppo(env, EXAMPLE["CONFIG"]).fit(EXAMPLE["STEPS"], seed)
    keys = jax.random.split(jax.random.key(10_000 + seed), TRIALS)
    states = jax.vmap(lambda key: env.fly(policy, key))(keys)
    tight = EXAMPLE["DOCKING"].constraints[1]
    excess, gate = (jax.vmap(jax.vmap(x))(states) for x in (tight.excess, tight.gate))
    return [
        100 * jax.vmap(env.success)(states[:, -1]).mean(),
        100 * np.mean(excess[gate == 1] > 0),
        excess[..., 0].max(axis=1, where=gate == 1, initial=0).mean(),
        metrics.constraint_scale[-20:, -1].mean(),
    ]


def main(seeds: int = 5, first_seed: int = 10, discount_share: float = 0.5) -> None:
    """Print the mean and the standard deviation across training seeds."""
    runtime.configure(may_use_mjx=False)
    pair = [
        dataclasses.replace(row, discount_share=discount_share)
        for row in EXAMPLE["DOCKING"].constraints
    ]
    decomposed = dataclasses.replace(EXAMPLE["DOCKING"], constraints=pair)
    merged = dataclasses.replace(decomposed, constraints=[interpolated(*pair)])
    rows = [("", "Docked (%)", "Tight violations (%)", "Peak excess (m/s)", "c̄ (m/s)")]
    for name, env in (("decomposed", decomposed), ("interpolated", merged)):
        figures = np.array([measure(env, first_seed + k) for k in range(seeds)])
        rows.append((name, *(f"{x.mean():.3g} ± {x.std(ddof=1):.2g}" for x in figures.T)))
    print(aligned(rows))


if __name__ == "__main__":
    run_command(main)
