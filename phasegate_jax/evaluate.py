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
    sweep: tuple[str, ...] = (),
    out: Path | None = None,
    trajectories: bool = False,
    overwrite: bool = False,
) -> None:
    """Evaluate a policy, print its results beside the paper's, and write a report.

    Args:
        policy: Run folders, policy files, paper, robust or classical. Several meet the same trials.
        engine: `mujoco` is the referee. The default is freeflyer on a CPU, otherwise mjx.
        scenario: A TOML file, or a name such as nominal, cuboid, fast, wide or cubesat-12u.
        trials: Trials per policy.
        seed: With a trial's number, it fixes that trial's start and sensor noise.
        first_trial: The number of the first trial. With `--trials 1`, it replays one trial.
        sweep: One or two of NAME=A,B,C or NAME=LOW:HIGH:COUNT. The cells share the trials.
        out: The folder for the results. The default is a new one under evaluations/.
        trajectories: Also write trajectories.npz.
        overwrite: Replace the results that are in the folder.
    """
    # Imported here, so that --help needs no JAX.
    from phasegate_jax import runtime
    from phasegate_jax.agents.policy import load_policies
    from phasegate_jax.analysis.files import evaluate_into
    from phasegate_jax.analysis.sweeps import Sweep
    from phasegate_jax.envs.capture import default_engine
    from phasegate_jax.envs.scenario import load_scenario

    runtime.configure(may_use_mjx=engine == "mjx")
    loaded = load_scenario(scenario)
    evaluate_into(
        out or dated_folder("evaluations"),
        load_policies(policy),
        loaded,
        engine or default_engine(loaded),
        trials,
        seed,
        first_trial,
        trajectories,
        overwrite,
        Sweep.parse(sweep) if sweep else None,
    )


if __name__ == "__main__":
    run_command(main, "evaluate")
