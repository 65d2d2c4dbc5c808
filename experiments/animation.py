"""A GIF of one capture on the referee. With no screen, set MUJOCO_GL=egl or MUJOCO_GL=osmesa."""

from pathlib import Path

from phasegate_jax import evaluate_policy, load_policy, load_scenario
from phasegate_jax.analysis.video import frames
from phasegate_jax.cli import run_command


def main(
    out: Path,
    policy: str = "paper",
    scenario: str = "nominal",
    seed: int = 0,
    trial: int = 0,
    seconds: float = 10,
) -> None:
    """Film the first `seconds` of one trial, in real time, into the GIF file `out`."""
    evaluation = evaluate_policy(
        load_policy(policy), load_scenario(scenario), "mujoco", 1, seed, trial
    )
    dt = evaluation.env.dt
    first, *rest = frames(evaluation, width=560, steps=range(round(seconds / dt) + 1))
    with out.open("xb") as file:
        first.save(file, "GIF", save_all=True, append_images=rest, duration=1000 * dt, loop=0)


if __name__ == "__main__":
    run_command(main)
