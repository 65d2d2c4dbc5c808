"""Physics steps per second: the same worlds, time step and cores for every engine."""

import functools
import pickle
import platform
import re
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh, PartitionSpec
from mujoco.batch import Batch
from timing import median_rate

from phasegate_jax import CaptureEnv, load_policy, runtime, trial_key
from phasegate_jax.envs.config import EVALUATION_TIMESTEP
from phasegate_jax.physics.convention import PADS
from phasegate_jax.physics.engines import make_engine
from phasegate_jax.physics.scene import compile_with_target, default_scene, scene_spec
from phasegate_jax.physics.servicer import read_servicer

WORLDS = 1024
SUBSTEPS = 20
_SETTLING = 3  # control steps, for each engine's contacts to find their own depth


def prepare(path: Path) -> dict[str, Any]:
    """Stores worlds at their start and in the shipped policy's grip, and names the machine."""
    policy, env = load_policy(), CaptureEnv()

    def phases(key: jax.Array) -> dict[str, Any]:
        def step(state: Any, _: None) -> tuple[Any, None]:
            return env.step(state, policy(state.features)), None

        start = env.reset(key)
        end, _ = jax.lax.scan(step, start, length=120)
        return {"free_flight": start.trial.world, "grasp": end.trial.world}

    worlds = jax.jit(jax.vmap(lambda trial: phases(trial_key(0, trial))))(jnp.arange(WORLDS))
    path.write_bytes(pickle.dumps(jax.device_get(worlds)))
    cpuinfo = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", cpuinfo.read_text()) if cpuinfo.exists() else None
    return {
        "cpu": model[1] if model else platform.processor(),
        "cores": runtime.usable_cores(),
        "device": jax.devices()[0].device_kind,
        "timestep_s": EVALUATION_TIMESTEP,
    }


def _worlds(path: Path, count: int) -> dict[str, Any]:
    return jax.tree.map(lambda x: x[np.arange(count) % WORLDS], pickle.loads(path.read_bytes()))


def jax_engine(name: str, path: Path, repeats: int, count: int = WORLDS) -> dict[str, Any]:
    """Includes the pad forces, and the clearances once per control step."""
    engine = make_engine(name, default_scene(), "box", EVALUATION_TIMESTEP, SUBSTEPS)
    steps = 20 if name == "freeflyer" else 1  # control steps per call: enough to hide its overhead
    devices, split = jax.devices()[: np.gcd(count, jax.device_count())], PartitionSpec("worlds")

    def advance(state: Any, target: Any, control: jax.Array) -> Any:
        return jax.lax.scan(
            lambda x, _: jax.vmap(engine.step)(x, target, control), state, length=steps
        )

    mesh = Mesh(devices, ("worlds",))
    outputs = (split, PartitionSpec(None, "worlds"))
    advance = runtime.fast_jit(
        jax.shard_map(advance, mesh=mesh, in_specs=split, out_specs=outputs, check_vma=False)
    )
    figures = {}
    for phase, world in _phases(path, count):
        state = world.physics._replace(memory=np.zeros((count, engine.memory_size), np.float32))
        state, *fixed = jax.device_put(
            (state, world.target, world.control), jax.NamedSharding(mesh, split)
        )
        run = advance.lower(state, *fixed).compile()
        for _ in range(_SETTLING if count <= WORLDS else 0):
            state, contacts = jax.block_until_ready(run(state, *fixed))
            figures[f"{phase}_share_in_contact"] = float(np.mean(contacts.least[-1].min(-1) > 0.5))
        work = functools.partial(run, state, *fixed)
        figures[phase] = median_rate(work, count * steps * SUBSTEPS, repeats)
    return figures


def c_mujoco(all_collisions: bool, path: Path, repeats: int, count: int = WORLDS) -> dict[str, Any]:
    """`mujoco.batch` on every core, with no sensors and nothing recorded."""
    spec = scene_spec(default_scene(), "box", EVALUATION_TIMESTEP)
    order = read_servicer(spec.compile()).control_order
    for geom in [] if all_collisions else spec.geoms:
        geom.contype, geom.conaffinity = int(geom.name in PADS), int(geom.name == "target")
    figures = {}
    for phase, world in _phases(path, count):
        targets = [
            jax.tree.map(lambda x, k=k: x[k], world.target) for k in range(min(count, WORLDS))
        ]
        models = [compile_with_target(spec, "box", target) for target in targets]
        batch = Batch(models[0], count, nthread=runtime.usable_cores())
        batch.set_models([models[k % WORLDS] for k in range(count)])
        batch.qpos, batch.qvel, batch.act, _ = world.physics
        batch.ctrl, contacts = world.control[:, order], batch.bind("ncon")
        batch.step(nstep=SUBSTEPS * (_SETTLING if count <= WORLDS else 1))
        settled = batch.state.copy()

        def advance(batch: Batch = batch, settled: np.ndarray = settled) -> None:
            batch.state[:] = settled
            batch.step(nstep=SUBSTEPS)

        figures[phase] = median_rate(advance, count * SUBSTEPS, repeats)
        figures[f"{phase}_share_in_contact"] = float(np.mean(contacts >= 2))
    return figures


def _phases(path: Path, count: int) -> list[tuple[str, Any]]:
    """The scaling curves are for the grasp alone."""
    return [x for x in _worlds(path, count).items() if count == WORLDS or x[0] == "grasp"]
