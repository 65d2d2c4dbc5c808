"""The host's side of training: call the compiled program, log, and save."""

import contextlib
import dataclasses
import math
import signal
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jax
import numpy as np
from jax.experimental import multihost_utils
from tqdm import tqdm

from phasegate_jax.agents.agent import TrainState
from phasegate_jax.agents.policy import Policy
from phasegate_jax.envs.capture import default_engine
from phasegate_jax.errors import DivergenceError, InputError
from phasegate_jax.outputs import claimed
from phasegate_jax.recipe import CHECKPOINTS, CONFIG_FILE, Recipe, load_recipe, require_same
from phasegate_jax.runs import folder as run_folder
from phasegate_jax.runs.checkpoints import Checkpoints
from phasegate_jax.runs.logs import Logs, summary_row
from phasegate_jax.runs.program import Program
from phasegate_jax.runtime import single_blas_thread
from phasegate_jax.settings import as_mapping


@dataclasses.dataclass(frozen=True)
class Outcome:
    policies: list[Policy]  # one per seed
    finished: bool  # false if a signal stopped the run; it can then be resumed


def train_policy(
    recipe: Recipe, out: Path, resume: bool = False, checkpoint_every: float = 60
) -> Outcome:
    """Trains in the folder `out`. On several hosts, all call this and share that folder."""
    recipe = dataclasses.replace(
        recipe, engine=recipe.engine or default_engine(recipe.scenario, training=True)
    )
    resuming, leader = resume and (out / CONFIG_FILE).exists(), jax.process_index() == 0
    if resuming:
        saved = as_mapping(load_recipe(out / CONFIG_FILE))
        require_same(
            saved,
            as_mapping(recipe),
            f"cannot resume {out} with other settings (--start-from can change some)",
        )
    else:
        run_folder.require_unused(out)
    mjcf = run_folder.saved_scene(out) or _donor_scene(recipe)
    program = Program(recipe, mjcf)
    multihost_utils.sync_global_devices("folder checked")

    with claimed(out) if leader else contextlib.nullcontext():
        if leader:
            if not resuming:  # another process may have come and gone since the check above
                run_folder.require_unused(out)
            run_folder.describe(out, recipe, program.env.task.mjcf)
        checkpoints, state = Checkpoints(out), program.initial()
        state = checkpoints.latest(state) or _inherited(recipe, state)
        return _Session(program, out, checkpoints, checkpoint_every).run(state)


def _donor_scene(recipe: Recipe) -> str | None:
    """The scene of the run to fine-tune, once it is known to fit this recipe."""
    if recipe.start_from is None:
        return None
    donor = Path(recipe.start_from)
    if not (donor / CONFIG_FILE).exists() or not any(donor.glob(f"{CHECKPOINTS}/[0-9]*")):
        raise InputError(f"start_from: {donor} is not a run folder with a checkpoint")

    def structure(r: Recipe) -> dict[str, Any]:
        widths = {"actor_widths": r.ppo.actor_widths, "critic_widths": r.ppo.critic_widths}
        ppo = widths | {"normalizer_floor": r.ppo.normalizer_floor}
        task = {x: getattr(r.task, x) for x in ("constraints", "symmetry", "critic_sees_size")}
        task["pad_speed_limit_m_s is set"] = r.task.pad_speed_limit_m_s is not None
        robot = {"servicer": as_mapping(r.servicer), "controller": as_mapping(r.controller)}
        return robot | {"seeds": r.seeds, "ppo": ppo, "task": task}

    before = structure(load_recipe(donor / CONFIG_FILE))
    require_same(before, structure(recipe), f"cannot start from {donor} with other settings")
    return run_folder.saved_scene(donor)


def _inherited(recipe: Recipe, state: TrainState) -> TrainState:
    if recipe.start_from is None:
        return state
    # Engines differ in what they keep of a world, so the donor's worlds are left behind.
    like = state._replace(worlds=None)  # type: ignore[arg-type]
    donor = Checkpoints(Path(recipe.start_from), read_only=True).latest(like)
    assert donor is not None
    clock = state.clock._replace(first_progress=state.clock.first_progress + 1)
    learner = donor.learner
    if load_recipe(Path(recipe.start_from) / CONFIG_FILE).agent != recipe.agent:
        # The two agents' gradients differ in size by orders of magnitude.
        moments = learner.moments._replace(actor=state.learner.moments.actor)
        learner = learner._replace(moments=moments, actor_rate=state.learner.actor_rate)
    return state._replace(learner=learner, clock=clock)


class _Session:
    """One process's stretch of a run."""

    def __init__(
        self, program: Program, out: Path, checkpoints: Checkpoints, interval: float
    ) -> None:
        self._program, self._checkpoints, self._interval = program, checkpoints, interval
        self._steps_per_update = program.recipe.learning.steps_per_update
        self._leader = jax.process_index() == 0
        self._folders = run_folder.seed_folders(out, program.recipe)

    def run(self, state: TrainState) -> Outcome:
        program, update = self._program, int(np.asarray(state.clock.update)[0])
        with contextlib.ExitStack() as stack:
            logs = [
                stack.enter_context(
                    contextlib.closing(Logs(folder, update * self._steps_per_update))
                )
                for folder in (self._folders if self._leader else [])
            ]
            if update < program.updates:
                state, update = self._advance(state, update, logs)
        return Outcome(self._publish(state), finished=update >= program.updates)

    def _advance(self, state: TrainState, update: int, logs: list[Logs]) -> tuple[TrainState, int]:
        program, size = self._program, self._steps_per_update
        if self._leader:
            print(
                f"Compiling for {program.mesh.size} × {jax.devices()[0].device_kind}...", flush=True
            )
        advance = program.advance.lower(state).compile()
        bar = tqdm(
            total=program.updates * size,
            initial=update * size,
            unit=" steps",
            unit_scale=True,
            disable=not self._leader,
            mininterval=1,
        )
        saved_at, stop = time.monotonic(), False
        with bar, single_blas_thread(), _stop_request() as stop_requested:
            while not stop:
                state, metrics = advance(state)
                update += program.updates_per_call
                self._report(jax.device_get(metrics), update * size, logs, bar)
                stop, due = _agreed(
                    stop_requested.is_set(), time.monotonic() - saved_at >= self._interval
                )
                stop |= update >= program.updates
                if stop or due:
                    self._publish(state)
                    self._checkpoints.save(update, state)
                    saved_at = time.monotonic()
        return state, update

    def _report(self, metrics: Any, steps: int, logs: list[Logs], bar: tqdm) -> None:
        rows = [
            summary_row(
                steps, jax.tree.map(lambda x, k=k: x[k], metrics), self._program.env.strengths.names
            )
            for k in range(len(self._folders))
        ]
        if not all(math.isfinite(row["kl"] + row["value_loss"]) for row in rows):
            raise DivergenceError(steps)
        for log, row in zip(logs, rows, strict=False):
            log.add(row)
        success = metrics.successes.sum() / max(metrics.episodes.sum(), 1)
        bar.set_postfix_str(f"success {success:.1%} with exploration noise", refresh=False)
        bar.update(steps - bar.n)

    def _publish(self, state: TrainState) -> list[Policy]:
        policies = self._program.policies(state)
        if not all(
            np.isfinite(x).all() for policy in policies for x in jax.tree.leaves(policy.layers)
        ):
            raise DivergenceError(int(np.asarray(state.clock.update)[0]) * self._steps_per_update)
        if self._leader:
            run_folder.save_policies(self._folders, policies)
        return policies


def _agreed(*wishes: bool) -> list[bool]:
    """True where any host wishes it, so that all save and stop together."""
    if jax.process_count() == 1:
        return list(wishes)
    return np.any(multihost_utils.process_allgather(np.array(wishes)), axis=0).tolist()


@contextlib.contextmanager
def _stop_request() -> Iterator[threading.Event]:
    """Turns Ctrl-C and SIGTERM into a request to save and stop."""
    requested = threading.Event()
    main = threading.current_thread() is threading.main_thread()  # only it may handle signals
    with contextlib.ExitStack() as stack:
        for number in (signal.SIGINT, signal.SIGTERM) if main else ():
            stack.callback(signal.signal, number, signal.signal(number, lambda *_: requested.set()))
        yield requested
