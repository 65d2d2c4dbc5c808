"""Runs a policy through trials, a batch at a time, and keeps one row of results per trial."""

import math
from collections.abc import Iterator
from typing import NamedTuple, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh, PartitionSpec
from jax.tree_util import Partial
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from phasegate_jax.envs.capture import CaptureEnv, Trial
from phasegate_jax.envs.limits import task_limits
from phasegate_jax.envs.truth import Truth
from phasegate_jax.fusion import fuse
from phasegate_jax.physics.kinematics import Coordinates
from phasegate_jax.physics.spatial import norm
from phasegate_jax.runtime import fast_jit

_EVALUATION_STREAM = 0x7E57  # keeps these starts apart from those of training with the same seed
# Few sizes, so that the compile cache hits, and odd multiples of 16, which run fastest on CPU.
_TRIALS_PER_CORE = (16, 112, 528)
_TRIALS_PER_ACCELERATOR = (128, 1024, 4096)
_TRIALS_PER_REFEREE_BATCH = 250
_SAMPLES_PER_DEVICE = 1_500_000  # bounds memory when the horizon is long

Tree = TypeVar("Tree")
# Draws that replace the random ones, where they are not NaN. Trials take the rows in turn.
Pins = Float[np.ndarray, "rows draws"]
Numbers = Float[Array | np.ndarray, " *trials"]
Flags = Bool[Array | np.ndarray, " *trials"]


class Sample(NamedTuple):
    """What is scored, at one control step."""

    distance: Float[Array, " *batch"]
    speeds: Float[Array, "*batch 4"]  # the target's speed and spin, then the base's
    pad_force: Float[Array, "*batch 2"]
    peak_force: Float[Array, " *batch"]
    commanded: Float[Array, "*batch 6"]  # thrust and wheel torque, before and after their lag
    wrench: Float[Array, "*batch 6"]
    violated: Bool[Array, "*batch constraints"]


class Trace(NamedTuple):
    """A trial in full, by control step. Sample 0 is the start."""

    sample: Sample
    qpos: Float[Array, "*batch nq"]
    qvel: Float[Array, "*batch nv"]
    torque: Float[Array, "*batch joints"]


class Results(NamedTuple):
    """One entry per trial."""

    trial: Int[Array | np.ndarray, " *trials"]
    approached: Flags
    grasped: Flags
    detumbled: Flags
    success: Flags
    collided: Flags
    grasp_lost: Flags
    diverged: Flags
    time_to_stabilize: Numbers  # NaN unless it succeeded
    residual: Float[Array | np.ndarray, "*trials 4"]  # means over the last second
    violation_share: Float[Array | np.ndarray, "*trials constraints"]
    delta_v: Numbers
    peak_wheel_momentum: Numbers
    peak_pad_force: Numbers
    initial_spin: Numbers
    initial_distance: Numbers
    target_mass: Numbers
    target_friction: Numbers


def trial_key(seed: int | Array, trial: int | Array) -> PRNGKeyArray:
    """`CaptureEnv.reset` with this key starts that trial, on any engine and in any batch."""
    return jax.random.fold_in(
        jax.random.fold_in(jax.random.PRNGKey(seed), _EVALUATION_STREAM), trial
    )


class Trials:
    """One compiled program for a task, for any policy of one shape and any seed."""

    def __init__(self, env: CaptureEnv, count: int, on_host: bool, trace_all: bool = False) -> None:
        self.env, self._count, self._trace_all = env, count, trace_all
        self.steps = env.horizon
        self._limits = task_limits(env.servicer)
        self.constraints = [row.name for row in self._limits]
        self._record = fuse(self._recorded)
        devices, per_device = _layout(count, self.steps, on_host)
        self._batch = len(devices) * per_device
        split, shared = PartitionSpec("trials"), PartitionSpec()
        sharded = jax.shard_map(
            self._simulate,
            mesh=Mesh(devices, ("trials",)),
            in_specs=(shared, shared, split, split),
            out_specs=split,
            check_vma=False,
        )
        self._program = fast_jit(sharded if len(devices) > 1 else self._simulate)

    def run(
        self, law: Partial, seed: int, first: int = 0, pinned: Pins | None = None
    ) -> Iterator[tuple[Results, Trace]]:
        """Batches of results, with the trace of the batch's first trial or of all of them."""
        pinned = np.full((1, self.env.start_draws), np.nan) if pinned is None else pinned
        for start in range(0, self._count, self._batch):
            numbers = (first + start + np.arange(self._batch)).astype(np.uint32)
            pins = pinned[numbers % len(pinned)].astype(np.float32)
            results, traces = jax.device_get(self._program(law, np.uint32(seed), numbers, pins))
            wanted = min(self._batch, self._count - start)
            yield _first(wanted, results), _first(wanted if self._trace_all else 1, traces)

    def _simulate(
        self, law: Partial, seed: Array, numbers: Array, pins: Array
    ) -> tuple[Results, Trace]:
        def step(
            carry: tuple[Trial, Array], running: Array
        ) -> tuple[tuple[Trial, Array], tuple[Sample, Trace]]:
            # Observing first lets the start share the loop's code, which halves the compile time.
            state = jax.vmap(self.env.observed)(*carry)
            trace = jax.vmap(self._record)(state.trial)
            actions = jax.vmap(lambda percept: law(self.env.flight, percept))(state.percept)
            after = jax.vmap(self.env.advance)(state.trial, actions)
            trial = jax.tree.map(lambda new, old: jnp.where(running, new, old), after, state.trial)
            return (trial, state.key), (
                trace.sample,
                trace if self._trace_all else _first(1, trace),
            )

        start = jax.vmap(self.env.unobserved)(jax.vmap(trial_key, (None, 0))(seed, numbers), pins)
        (end, _), (samples, traces) = jax.lax.scan(
            step, start, jnp.arange(self.steps + 1) < self.steps
        )
        results = jax.vmap(self._results, (0, 0, 1))(numbers, end, samples)
        return results, jax.tree.map(lambda x: x.swapaxes(0, 1), traces)

    def _recorded(self, trial: Trial) -> Trace:
        servicer, world = self.env.servicer, trial.world
        truth, now = Truth.of(servicer, world), Coordinates.of(world.physics)
        sample = Sample(
            truth.distance,
            truth.speeds,
            jnp.linalg.norm(world.contacts.force, axis=-1),
            jnp.max(world.contacts.peak),
            world.control[-6:],
            world.physics.wrench,
            jnp.stack([jnp.any(row.excess(truth) > 0) for row in self._limits]),
        )
        demand = servicer.demand(world.control[:-6], now.angles, now.rates)
        torque = jnp.clip(demand, -servicer.torque_limit, servicer.torque_limit)
        return Trace(sample, world.physics.qpos, world.physics.qvel, torque)

    def _results(self, number: Array, end: Trial, samples: Sample) -> Results:
        env, verdict, rate = self.env, end.verdict, self.env.controller.rate_hz
        diverged = ~jnp.all(jnp.isfinite(samples.speeds) & jnp.isfinite(samples.distance)[:, None])
        success = verdict.success(rate) & ~diverged
        # For a first-order lag, ∫ output dt = ∫ command dt - lag · the output's change.
        change = jnp.diff(samples.wrench, axis=0)
        impulse = samples.commanded[1:] * env.dt - change * env.servicer.wrench_lag[None]
        return Results(
            trial=number,
            approached=verdict.approached,
            grasped=verdict.grasped,
            detumbled=verdict.detumbled(rate),
            success=success,
            collided=verdict.collided,
            grasp_lost=verdict.grasped & (verdict.touching == 0),
            diverged=diverged,
            time_to_stabilize=jnp.where(
                success, (self.steps + 1 - verdict.secure) * env.dt, jnp.nan
            ),
            residual=samples.speeds[-rate - 1 :].mean(axis=0),
            violation_share=samples.violated[1:].mean(axis=0),
            delta_v=norm(impulse[:, :3]).sum() / env.servicer.mass,
            peak_wheel_momentum=norm(jnp.cumsum(impulse[:, 3:], axis=0)).max(),
            peak_pad_force=samples.peak_force.max(),
            initial_spin=samples.speeds[0, 1],
            initial_distance=samples.distance[0],
            target_mass=end.world.target.mass,
            target_friction=end.world.target.friction,
        )


def _first(count: int, tree: Tree) -> Tree:
    return jax.tree.map(lambda x: x[:count], tree)


def _layout(count: int, steps: int, on_host: bool) -> tuple[list[jax.Device], int]:
    """The devices to use, and the trials that each runs at a time."""
    devices, most = jax.local_devices(), max(_SAMPLES_PER_DEVICE // steps, 1)
    if on_host:  # the referee has its own threads, and pays for every padded trial
        return devices[:1], math.ceil(
            count / math.ceil(count / min(_TRIALS_PER_REFEREE_BATCH, most))
        )
    sizes = _TRIALS_PER_CORE if jax.default_backend() == "cpu" else _TRIALS_PER_ACCELERATOR
    size = min(next((size for size in sizes if size * len(devices) >= count), sizes[-1]), most)
    return devices[: math.ceil(count / size)], size
