"""Kills a run at random moments, and checks that it ends where an uninterrupted one does."""

import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from phasegate_jax.cli import run_command

RECIPE = """[ppo]
environments = 64
rollout_steps = 4
minibatches = 2
actor_widths = [16]
critic_widths = [16]
"""
STEPS_PER_UPDATE, UPDATES = 256, 300


def start(config: Path, out: Path, interval: float) -> subprocess.Popen:
    flags = ["--config", config, "--out", out, "--steps", UPDATES * STEPS_PER_UPDATE, "--resume"]
    flags += ["--checkpoint-every", interval, "--trials", 0]
    command = [sys.executable, "-m", "phasegate_jax.train", *map(str, flags)]
    return subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)


def saved(out: Path) -> int:
    return max((int(x.name) for x in out.glob("checkpoints/*") if x.name.isdigit()), default=0)


def kill_once(config: Path, out: Path, chance: random.Random) -> str:
    """A quarter of the kills come in the start-up. The rest hit a run that saves without pause."""
    before, process = saved(out), start(config, out, 0)
    if chance.random() < 0.25:
        time.sleep(chance.uniform(0, 6))
    else:
        while saved(out) == before and process.poll() is None:
            time.sleep(0.02)
        time.sleep(chance.uniform(0, 0.7))
    if process.poll() is not None:
        sys.exit(f"the run ended by itself, with status {process.returncode}")
    process.kill()
    process.wait()
    if saved(out) < before:
        sys.exit("a checkpoint was lost")
    writing = any(not x.name.isdigit() for x in out.glob("checkpoints/*"))
    return f"killed after update {saved(out)}" + writing * ", with a checkpoint half written"


def main(kills: int = 20, seed: int = 0) -> None:
    """Exits with status 1 if the weights or the log differ by one bit."""
    with tempfile.TemporaryDirectory() as scratch:
        config, whole, killed = (Path(scratch) / x for x in ("recipe.toml", "whole", "killed"))
        config.write_text(RECIPE)
        chance, status = random.Random(seed), start(config, whole, 60).wait()
        for _ in range(kills):
            print(kill_once(config, killed, chance), flush=True)
        if status or start(config, killed, 60).wait():
            sys.exit("a run failed")
        with np.load(whole / "policy.npz") as ours, np.load(killed / "policy.npz") as theirs:
            same = all(np.array_equal(ours[name], theirs[name]) for name in ours)
        if not same or len({(run / "metrics.csv").read_bytes() for run in (whole, killed)}) > 1:
            sys.exit("the killed run differs")
    print(f"{kills} kills, and the same weights and log")


if __name__ == "__main__":
    run_command(main)
