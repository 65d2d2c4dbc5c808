"""Stills of a capture of each shape. With no screen, set MUJOCO_GL=egl or MUJOCO_GL=osmesa."""

from pathlib import Path

from matplotlib.figure import Figure

from phasegate_jax import evaluate_policy, load_policy, load_scenario
from phasegate_jax.analysis.video import frames
from phasegate_jax.cli import run_command

SCENARIOS = ("nominal", "cylinder", "cuboid")
SECONDS = (0, 5, 10)


def main(out: Path, policy: str = "paper", seed: int = 0) -> None:
    """Draw the first trial of each scenario, on the referee, into the PNG file `out`."""
    flown, figure = load_policy(policy), Figure(figsize=(9, 5.6), layout="constrained")
    for name, row in zip(SCENARIOS, figure.subplots(len(SCENARIOS), len(SECONDS)), strict=True):
        evaluation = evaluate_policy(flown, load_scenario(name), "mujoco", 1, seed)
        steps = [round(second / evaluation.env.dt) for second in SECONDS]
        for axes, still in zip(row, frames(evaluation, 400, steps), strict=True):
            axes.imshow(still)
            axes.set(xticks=[], yticks=[])
        row[0].set_ylabel(name)
    with out.open("xb") as file:
        figure.savefig(file, format="png", dpi=110)


if __name__ == "__main__":
    run_command(main)
