"""Times the other ways in: import, --help, evaluation, and one environment stepped from Python."""

import os
import subprocess
import sys
import tempfile
import time

import tyro

EVALUATE = ("-m", "phasegate_jax.evaluate", "--overwrite", "--out", "results", "--trials")


def timed(label: str, scratch: str, cache: str, *arguments: str) -> None:
    """Runs Python with the compile cache called `cache`, which is empty on its first use."""
    env = os.environ | {"JAX_COMPILATION_CACHE_DIR": f"{scratch}/{cache}"}
    start, quiet = time.perf_counter(), subprocess.DEVNULL
    process = subprocess.Popen(
        [sys.executable, *arguments], env=env, cwd=scratch, stdout=quiet, stderr=quiet
    )
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{label} failed")
    seconds = time.perf_counter() - start
    print(f"{label}: {seconds:.2f} s, {usage.ru_maxrss / 1e3:.0f} MB", flush=True)


def gymnasium_steps() -> None:
    import gymnasium
    from timing import median_rate

    env = gymnasium.make("phasegate_jax.gym:Capture-v0", disable_env_checker=True)
    env.reset(seed=0)
    action = 0 * env.action_space.sample()
    print(f"one Gymnasium environment: {median_rate(lambda: env.step(action), 1, 5):,} steps/s")


def main(counts: tuple[int, ...] = (10, 1000, 10_000, 100_000)) -> None:
    """Evaluations are on the default engine. Memory is the peak, in Linux's units."""
    with tempfile.TemporaryDirectory() as scratch:
        timed("import", scratch, "none", "-c", "import phasegate_jax")
        timed("import and load", scratch, "none", "-c", "from phasegate_jax import CaptureEnv")
        timed("--help", scratch, "none", "-m", "phasegate_jax.train", "--help")
        for count in counts:
            # From 1000 trials on, all counts share one program.
            cache = str(min(count, 1000))
            for state in ("cold", "warm") if count <= 1000 else ("warm",):
                timed(f"{count:,} trials, {state}", scratch, cache, *EVALUATE, str(count))
    gymnasium_steps()


if __name__ == "__main__":
    tyro.cli(main)
