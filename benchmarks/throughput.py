"""Measures physics, training and compile time beside C MuJoCo, MJX and Brax's PPO.

Each measurement gets a process of its own, so that none inherits another's caches or memory.
"""

import importlib.metadata
import json
import multiprocessing
import os
import platform
import resource
import tempfile
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path
from typing import Annotated, Any

import tyro

PACKAGES = ("jax", "mujoco", "mujoco-mjx", "brax")
SCALING_SIZES = (1, 16, 256, 4096, 65_536)


def isolated(
    name: str, *args: Any, core: int | None = None, cache: str | None = None
) -> dict[str, Any]:
    """Calls `module.function` of this folder in a new process, on one core if it is given."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        result = pool.submit(_call, name, args, core, cache).result()
    print(name, *(x for x in args if not isinstance(x, Path)), json.dumps(result), flush=True)
    return result


def _call(name: str, args: tuple, core: int | None, cache: str | None) -> dict[str, Any]:
    if core is not None:
        os.sched_setaffinity(0, {core})
    import jax

    from phasegate_jax import runtime

    jax.config.update("jax_enable_compilation_cache", cache is not None)
    jax.config.update("jax_compilation_cache_dir", cache)
    runtime.configure(may_use_mjx="mjx" in args or name.startswith("brax"))
    module, function = name.split(".")
    measure: Callable[..., dict[str, Any]] = getattr(importlib.import_module(module), function)
    result = measure(*args)
    unit = 1e6 if platform.system() == "Darwin" else 1e3
    return result | {
        "peak_memory_mb": round(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / unit)
    }


def _physics(states: Path, repeats: int) -> dict[str, Any]:
    runs = {
        name: isolated("physics.jax_engine", name, states, repeats) for name in ("freeflyer", "mjx")
    }
    runs["mujoco"] = isolated("physics.c_mujoco", True, states, repeats)
    runs["mujoco_pad_contacts_only"] = isolated("physics.c_mujoco", False, states, repeats)
    return {
        "physics_steps_per_s": {name: run["grasp"] for name, run in runs.items()},
        "free_flight_steps_per_s": {name: run["free_flight"] for name, run in runs.items()},
        "physics": runs,
    }


def _training(cache: str, repeats: int) -> dict[str, Any]:
    runs = {
        name: isolated("training.ours", name, repeats, cache=cache) for name in ("freeflyer", "mjx")
    }
    warm = {name: isolated("training.ours", name, 0, cache=cache) for name in runs}
    runs["brax_ppo"] = isolated("brax_peer.ppo", repeats)
    if hasattr(os, "sched_setaffinity"):
        runs |= _by_core(cache, repeats)
    return {
        "train_steps_per_s": {name: run["steps_per_s"] for name, run in runs.items()},
        "compile_s": {name: runs[name]["compile_s"] for name in warm},
        "compile_warm_s": {name: run["compile_s"] for name, run in warm.items()},
        "training": runs,
        "floor": isolated("training.floor"),
    }


def _by_core(cache: str, repeats: int) -> dict[str, Any]:
    """One core alone, and a separate run on every core at once: the most that sharding can give."""
    cores = sorted(os.sched_getaffinity(0))

    def on(core: int) -> dict[str, Any]:
        return isolated("training.ours", "freeflyer", repeats, core=core, cache=cache)

    alone = on(cores[0])
    with ThreadPoolExecutor(len(cores)) as pool:
        together = sum(run["steps_per_s"] for run in pool.map(on, cores))
    return {"freeflyer_one_core": alone, "freeflyer_run_per_core": {"steps_per_s": together}}


def _scaling(states: Path, repeats: int, plot: Path) -> dict[str, Any]:
    from matplotlib.figure import Figure

    figure, curves = Figure(figsize=(7, 4), layout="constrained"), {}
    axes = figure.subplots()
    for name, function, choice in (
        ("freeflyer", "physics.jax_engine", "freeflyer"),
        ("mjx", "physics.jax_engine", "mjx"),
        ("mujoco", "physics.c_mujoco", True),
    ):
        curves[name] = {
            n: isolated(function, choice, states, repeats if n < 4096 else 1, n)["grasp"]
            for n in SCALING_SIZES
        }
        axes.loglog(list(curves[name]), list(curves[name].values()), "o-", label=name)
    axes.set(xlabel="Environments", ylabel="Physics steps per second, in a grasp")
    axes.grid(alpha=0.3)
    axes.legend()
    figure.savefig(plot, dpi=110)
    return {"scaling": curves}


def main(
    json_file: Annotated[Path, tyro.conf.arg(name="json")],
    repeats: int = 5,
    training: bool = True,
    scaling_plot: Path | None = None,
) -> None:
    """Measure throughput. Run it on a quiet machine.

    Args:
        json_file: Where to write the figures.
        repeats: Timings per figure. The median is reported.
        training: Measure training and compile time as well as physics.
        scaling_plot: Also measure from 1 to 65,536 environments, and draw that in this file.
    """
    json_file.parent.mkdir(parents=True, exist_ok=True)
    figures: dict[str, Any] = {}

    def record(part: dict[str, Any]) -> None:
        """Writes as it goes, so that a run cut short keeps what it has measured."""
        figures.update(part)
        json_file.write_text(json.dumps(figures, indent=2) + "\n")

    with tempfile.TemporaryDirectory() as scratch:
        states = Path(scratch) / "states.npz"
        record({"setup": isolated("physics.prepare", states) | _versions()})
        record(_physics(states, repeats))
        if training:
            record(_training(f"{scratch}/cache", repeats))
        if scaling_plot:
            record(_scaling(states, repeats, scaling_plot))


def _versions() -> dict[str, str]:
    versions = {name: importlib.metadata.version(name) for name in PACKAGES}
    return {"python": platform.python_version()} | versions


if __name__ == "__main__":
    tyro.cli(main)
