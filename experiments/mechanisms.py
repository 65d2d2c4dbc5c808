"""Shows the two mechanisms directly, from the runs and results of experiments/ablations.py."""

from pathlib import Path

import jax
import numpy as np
from ablations import EVALUATION_SEED, results_of
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from phasegate_jax import evaluate_policy, load_policy, runtime
from phasegate_jax.cli import run_command
from phasegate_jax.constraints import termination_probability
from phasegate_jax.envs.config import GATE_CLOSED_BEYOND
from phasegate_jax.envs.judge import APPROACH_TOLERANCE

VIOLATIONS = {"linear": (0.002, "m/s"), "angular": (0.004, "rad/s")}  # a fifth of each tight limit
P_MAX = 0.5
TRIALS = 112


def band(axes: Axes, x: np.ndarray, runs: np.ndarray, label: str) -> None:
    """The mean over seeds, and their range."""
    (line,) = axes.plot(x, runs.mean(axis=0), label=label)
    axes.fill_between(x, runs.min(axis=0), runs.max(axis=0), color=line.get_color(), alpha=0.2)


def normalisation(results: Path) -> Figure:
    figure = Figure(figsize=(9, 5.5), layout="constrained")
    panels = figure.subplots(2, 2, sharex=True).T
    for (kind, (violation, unit)), (top, bottom) in zip(VIOLATIONS.items(), panels, strict=True):
        for name, label, ending in (
            ("full", "decomposed", "_tight"),
            ("interpolated",) * 2 + ("",),
        ):
            curves = [run["curves"] for run in results_of(results, name)]
            steps = np.array(curves[0]["steps"]) / 1e6
            scales = np.array([x[f"scale/base_{kind}_velocity{ending}"] for x in curves])
            excess = np.full((*scales.shape, 1), violation)
            delta = np.asarray(
                termination_probability(excess, scales[..., None], np.array([P_MAX]))
            )
            band(top, steps, scales, label)
            band(bottom, steps, delta, label)
            print(f"{kind} {label}: c̄ {scales[:, -3:].mean():.4f}, δ {delta[:, -3:].mean():.3f}")
        top.set(title=f"Base {kind} velocity", ylabel=rf"$\bar c$ ({unit})")
        bottom.set(xlabel="Control steps (millions)", ylabel=f"δ for {violation} {unit} too much")
    panels[0, 0].legend()
    return figure


def before_arrival(run: Path) -> dict[str, np.ndarray]:
    """By trial and step: what has happened so far, and whether the base is still on its way."""
    batches = []
    flown = evaluate_policy(
        load_policy(run), engine="mujoco", trials=TRIALS, seed=EVALUATION_SEED,
        on_traces=lambda _, traces: batches.append(traces),
    )  # fmt: skip
    trace, servicer = jax.tree.map(lambda *x: np.concatenate(x), *batches), flown.env.servicer
    time = flown.env.dt * np.arange(trace.qpos.shape[1])[:, None]
    coasting = trace.qpos[:, :1, -7:-4] + time * trace.qvel[:, :1, -6:-3]
    return {
        "beyond": np.minimum.accumulate(trace.sample.distance - servicer.standoff, axis=1),
        "Arm motion (rad)": np.linalg.norm(trace.qpos[..., 7:-7] - servicer.stowed, axis=-1),
        "Target displacement (mm)": 1e3
        * np.linalg.norm(trace.qpos[..., -7:-4] - coasting, axis=-1),
    }


def grab_and_pull(runs: Path) -> Figure:
    figure, distances = Figure(figsize=(9, 3.4), layout="constrained"), np.linspace(0.4, 0.1, 31)
    labels = ("Arm motion (rad)", "Target displacement (mm)")
    panels = figure.subplots(1, 2)
    for name in ("full", "no-action-gate", "no-gates"):
        seeds = [before_arrival(run) for run in sorted(runs.glob(f"{name}-[0-9]*"))]
        for axes, label in zip(panels, labels, strict=True):
            most = np.array([
                [x[label].max(axis=1, where=x["beyond"] > d, initial=0).mean() for d in distances]
                for x in seeds
            ])  # fmt: skip
            band(axes, distances, most, name)
            at = [np.argmin(abs(distances - d)) for d in (GATE_CLOSED_BEYOND, APPROACH_TOLERANCE)]
            print(
                name, label, "at the gate's edge, and on arrival:", most.mean(axis=0)[at].round(3)
            )
    for axes, label in zip(panels, labels, strict=True):
        axes.axvline(GATE_CLOSED_BEYOND, color="black", lw=0.8, ls="--")
        axes.set(xlabel="Distance still to go to the standoff (m)", ylabel=label, xlim=(0.4, 0.1))
    panels[0].legend()
    return figure


def main(results: Path, out: Path, runs: Path = Path("runs/ablations")) -> None:
    """Draw normalisation.png and grab_and_pull.png into the folder `out`."""
    runtime.configure(may_use_mjx=False)
    out.mkdir(parents=True, exist_ok=True)
    normalisation(results).savefig(out / "normalisation.png", dpi=100)
    grab_and_pull(runs).savefig(out / "grab_and_pull.png", dpi=100)


if __name__ == "__main__":
    run_command(main)
