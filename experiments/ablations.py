"""The paper's ablation, and the strength of δ in the discount. Run it again to resume."""

import itertools
import json
from pathlib import Path
from typing import Any

import jax
import numpy as np
from matplotlib.figure import Figure
from scipy import stats

from phasegate_jax import InputError, Recipe, evaluate_policy, runtime, train_policy
from phasegate_jax.cli import run_command
from phasegate_jax.outputs import write_whole
from phasegate_jax.settings import parse

NO_R, NO_A = {"task": {"reward_gates": False}}, {"controller": {"action_gate": False}}
# What differs from the default recipe, and the paper's figures in the order of COLUMNS.
VARIANTS: dict[str, tuple[dict, tuple[float, ...]]] = {
    "full": ({}, (99.5, 0.0, 0.0036, 0.0040, 0.045)),
    "no-action-gate": (NO_A, (97.3, 0.0, 0.0087, 0.0058, 0.189)),
    "no-reward-gates": (NO_R, (92.1, 0.0, 0.0154, 0.0115, 0.727)),
    "no-gates": (NO_R | NO_A, (54.6, 10.8, 0.0433, 0.0296, 0.707)),
    "interpolated": ({"task": {"constraints": "interpolated"}}, (23.8, 3.5, 0.0311, 0.0149, 0.254)),
    "no-discount": ({"task": {"discount_scale": 0.0}}, ()),
    "full-discount": ({"task": {"discount_share": 1.0}}, ()),
}
COLUMNS = {
    "success": ("Success (%)", 1),
    "grasp_loss": ("Grasp loss (%)", 1),
    "target_spin": ("Target spin (rad/s)", 4),
    "base_spin": ("Base spin (rad/s)", 4),
    "delta_v": ("Δv (m/s)", 3),
    "time": ("Time (s)", 1),
    "tight_speed": ("Tight speed violations (%)", 2),
    "tight_spin": ("Tight spin violations (%)", 2),
}
FIRST_SEED, EVALUATION_SEED = 300, 3000


def measure(recipe: Recipe, run: Path, trials: int) -> dict[str, Any]:
    outcome = train_policy(recipe, run, resume=True)
    if not outcome.finished:
        raise KeyboardInterrupt
    evaluation = evaluate_policy(
        outcome.policies[0], recipe.scenario, "mujoco", trials, EVALUATION_SEED
    )
    summary, spins = evaluation.summary, np.nanmean(evaluation.pooled.residual, axis=0)
    curves = np.genfromtxt(run / "metrics.csv", delimiter=",", names=True, deletechars="")
    kept = [x for x in curves.dtype.names or () if x.startswith("scale/base")]
    return {
        "steps": recipe.steps,
        "trials": trials,
        "success": 100 * summary["success_rate"],
        "grasp_loss": 100 * summary["grasp_loss_rate"],
        "target_spin": float(spins[1]),  # over all trials, so that failures count
        "base_spin": float(spins[3]),
        "delta_v": summary["delta_v_m_s"]["mean"],
        "time": summary["time_to_stabilize"]["mean"],
        "tight_speed": summary["violation_percent"]["base_linear_velocity_tight"],
        "tight_spin": summary["violation_percent"]["base_angular_velocity_tight"],
        "curves": {
            name: [float(f"{x:.4g}") for x in np.nan_to_num(curves[name])]
            for name in ("steps", "success_rate", "reward", *kept)
        },
    }


def table(results: dict[str, list[dict]]) -> str:
    rows = [("Variant", *(label for label, _ in COLUMNS.values())), ("---",) * (len(COLUMNS) + 1)]
    for name, runs in results.items():
        cells = [
            _interval([run[key] for run in runs], digits) for key, (_, digits) in COLUMNS.items()
        ]
        for index, theirs in enumerate(VARIANTS[name][1]):
            cells[index] += f" ({theirs:g})"
        rows.append((f"`{name}`", *cells))
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)


def _interval(values: list[float | None], digits: int) -> str:
    """The mean, and half of its 95% Student interval."""
    known = [value for value in values if value is not None]
    if len(known) < 2:
        return "".join(f"{value:.{digits}f}" for value in known)
    half = stats.t.ppf(0.975, len(known) - 1) * stats.sem(known)
    return f"{np.mean(known):.{digits}f} ± {half:.{digits}f}"


def learning_curves(results: dict[str, list[dict]]) -> Figure:
    figure = Figure(figsize=(8, 4), layout="constrained")
    axes = figure.subplots()
    for index, (name, runs) in enumerate(results.items()):
        steps = np.array(runs[0]["curves"]["steps"]) / 1e6
        rates = 100 * np.array([run["curves"]["success_rate"] for run in runs])
        axes.plot(steps, rates.mean(axis=0), color=f"C{index}", label=name)
        axes.fill_between(
            steps, rates.min(axis=0), rates.max(axis=0), color=f"C{index}", alpha=0.15
        )
    axes.set(xlabel="Control steps (millions)", ylabel="Success in training episodes (%)")
    axes.legend()
    return figure


def main(
    out: Path,
    runs: Path = Path("runs/ablations"),
    steps: int = 12_000_000,
    seeds: int = 3,
    trials: int = 200,
    hint_until: float = Recipe().ppo.hint_until,
    only: tuple[str, ...] = tuple(VARIANTS),
) -> None:
    """Train in `runs`, and write results, table.md and curves.png in `out`."""
    runtime.configure(may_use_mjx=False)
    for seed, name in itertools.product(range(FIRST_SEED, FIRST_SEED + seeds), only):
        if not (path := out / f"{name}-{seed}.json").exists():
            shared = {"seed": seed, "steps": steps, "ppo": {"hint_until": hint_until}}
            recipe = parse(Recipe, shared | VARIANTS[name][0], name)
            write_whole(
                path, json.dumps(measure(recipe, runs / path.stem, trials)).encode() + b"\n"
            )
            jax.clear_caches()
    results = {name: found for name in VARIANTS if (found := results_of(out, name))}
    if len({(run["steps"], run["trials"]) for found in results.values() for run in found}) > 1:
        raise InputError(f"{out} holds results of another budget: give another --out")
    write_whole(out / "table.md", table(results).encode())
    learning_curves(results).savefig(out / "curves.png", dpi=100)
    print(table(results))


def results_of(folder: Path, name: str) -> list[dict]:
    return [json.loads(x.read_bytes()) for x in sorted(folder.glob(f"{name}-[0-9]*.json"))]


if __name__ == "__main__":
    run_command(main)
