"""`python -m phasegate_jax.evaluate`"""

from pathlib import Path
from typing import Literal

from phasegate_jax.cli import dated_folder, run_command


def main(
    policy: tuple[str, ...] = ("paper",),
    engine: Literal["freeflyer", "mjx", "mujoco"] | None = None,
    scenario: str = "nominal",
    trials: int = 1000,
    seed: int = 0,
    first_trial: int = 0,
    out: Path | None = None,
    trajectories: bool = False,
    overwrite: bool = False,
) -> None:
    """Evaluate a policy, print its results beside the paper's, and write a report.

    Args:
        policy: Run folders, policy files or the shipped `paper`. Several meet the same trials.
        engine: `mujoco` is the referee. The default is freeflyer on a CPU, otherwise mjx.
        scenario: nominal, cylinder, cuboid, com-offset, light, heavy, fast, or a TOML file.
        trials: Trials per policy.
        seed: With a trial's number, it fixes that trial's start and sensor noise.
        first_trial: The number of the first trial. With `--trials 1`, it replays one trial.
        out: The folder for the results. The default is a new one under evaluations/.
        trajectories: Also write trajectories.npz.
        overwrite: Replace the results that are in the folder.
    """
    # Imported here, so that --help needs no JAX.
    from phasegate_jax import runtime
    from phasegate_jax.agents.policy import load_policies
    from phasegate_jax.analysis.files import evaluate_into
    from phasegate_jax.envs.capture import default_engine
    from phasegate_jax.envs.scenario import load_scenario

    runtime.configure(may_use_mjx=engine == "mjx")
    evaluate_into(
        out or dated_folder("evaluations"),
        load_policies(policy),
        load_scenario(scenario),
        engine or default_engine(load_scenario(scenario)),
        trials,
        seed,
        first_trial,
        trajectories,
        overwrite,
    )


if __name__ == "__main__":
    run_command(main, "evaluate")
