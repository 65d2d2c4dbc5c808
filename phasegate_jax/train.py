"""`python -m phasegate_jax.train`"""

import shlex
from pathlib import Path
from typing import Literal

from phasegate_jax.cli import dated_folder, run_command
from phasegate_jax.errors import InputError

_MOST_CLOSING_TRIALS = 100_000


def main(
    out: Path | None = None,
    seed: int | None = None,
    seeds: int | None = None,
    engine: Literal["freeflyer", "mjx"] | None = None,
    agent: Literal["ppo", "shac"] | None = None,
    steps: int | None = None,
    config: Path | None = None,
    scenario: str | None = None,
    servicer: Path | None = None,
    start_from: Path | None = None,
    resume: bool = False,
    checkpoint_every: float = 60,
    trials: int = 200,
    distributed: bool = False,
    coordinator: str | None = None,
    hosts: int | None = None,
    host_index: int | None = None,
) -> None:
    """Train the capture policy, then evaluate it on the referee.

    Args:
        out: The run's folder. The default is a new one under runs/.
        seed: The random seed. The default is 0.
        seeds: Train this many seeds, from `--seed` upwards, in one program.
        engine: The default is freeflyer on a CPU and mjx on an accelerator.
        agent: ppo, the default, or shac, which learns from the simulator's gradients.
        steps: Control steps to train each seed for.
        config: A TOML file of settings that differ from the defaults. Flags take precedence.
        scenario: A scenario's name or a TOML file. The default is nominal.
        servicer: An MJCF file of your own servicer.
        start_from: A run folder to fine-tune, with every schedule held at its end.
        resume: Continue the run in `--out` from its last checkpoint, with its own settings.
        checkpoint_every: Seconds between checkpoints.
        trials: Trials of the closing evaluation; 0 skips it.
        distributed: Join the other hosts that run this same command, through jax.distributed.
        coordinator: HOST:PORT of host 0. Slurm, Open MPI and TPU pods supply this and the next two.
        hosts: How many processes take part.
        host_index: This one's number, from 0.
    """
    if resume and out is None:
        raise InputError("--resume needs the run's folder as --out")
    distributed = distributed or coordinator is not None
    if not 0 <= trials <= _MOST_CLOSING_TRIALS:
        raise InputError(f"--trials must be between 0 and {_MOST_CLOSING_TRIALS:,}, not {trials:,}")
    if distributed and out is None:
        raise InputError("--distributed needs an --out that all hosts share")
    if not checkpoint_every >= 0:
        raise InputError(f"--checkpoint-every must be 0 seconds or more, not {checkpoint_every}")
    out = out or dated_folder("runs")

    # Imported here, so that --help needs no JAX.
    from phasegate_jax.recipe import CONFIG_FILE, resolve_recipe

    inherited = out if resume and (out / CONFIG_FILE).exists() else None
    flags = {"seed": seed, "seeds": seeds, "engine": engine, "agent": agent, "steps": steps}
    recipe = resolve_recipe(inherited, config, scenario, servicer, start_from, **flags)

    import jax

    from phasegate_jax import runtime
    from phasegate_jax.runs.checkpoints import mute_failed_saves
    from phasegate_jax.runs.folder import seed_folders
    from phasegate_jax.runs.loop import train_policy

    runtime.configure(may_use_mjx=recipe.engine == "mjx" or recipe.scenario.target.shape == "mesh")
    mute_failed_saves()
    if distributed:
        jax.distributed.initialize(coordinator, hosts, host_index)
    outcome = train_policy(recipe, out, resume, checkpoint_every)
    if jax.process_index() != 0:
        return
    if not outcome.finished:
        print(f"Stopped and saved. Continue with: --out {shlex.quote(str(out))} --resume")
        return
    if trials:
        from phasegate_jax.analysis.files import evaluate_into

        policies = dict(zip(map(str, seed_folders(out, recipe)), outcome.policies, strict=True))
        evaluate_into(
            out / "evaluation", policies, recipe.scenario, "mujoco", trials, overwrite=True
        )
    print(f"Policy: {out}")
    print(f"Evaluate it with: python -m phasegate_jax.evaluate --policy {shlex.quote(str(out))}")


if __name__ == "__main__":
    run_command(main, "train")
