"""Orbax checkpoints of the whole training state. One opens on any number and kind of devices."""

import logging
import sys
import time
from pathlib import Path

import jax
import orbax.checkpoint as ocp
from jax.experimental import multihost_utils

from phasegate_jax.agents.agent import TrainState
from phasegate_jax.errors import InputError
from phasegate_jax.recipe import CHECKPOINTS

FORMAT = 1
_KEPT = 3


def mute_failed_saves() -> None:
    """For a command. Orbax's abandoned tasks would bury the message of `save` in tracebacks."""
    for name in ("absl", "asyncio"):
        logging.getLogger(name).setLevel(logging.CRITICAL)
    sys.unraisablehook = lambda report: (
        None if "loop is closed" in str(report.exc_value) else sys.__unraisablehook__(report)
    )


class Checkpoints:
    def __init__(self, run: Path, read_only: bool = False) -> None:
        self._folder, self._read_only = (run / CHECKPOINTS).absolute(), read_only
        options = ocp.CheckpointManagerOptions(
            max_to_keep=None if read_only else _KEPT,
            enable_async_checkpointing=False,
            cleanup_tmp_directories=not read_only,
            create=not read_only,
        )
        self._manager = ocp.CheckpointManager(
            self._folder, options=options, item_handlers=ocp.PyTreeCheckpointHandler()
        )

    def save(self, update: int, state: TrainState) -> None:
        try:
            self._manager.save(
                update, args=ocp.args.PyTreeSave(state), custom_metadata={"format": FORMAT}
            )
        except (OSError, ValueError) as error:  # the second is how TensorStore reports a full disk
            reason = str(error).partition(" [tensorstore_spec")[0].rpartition(": ")[2]
            raise OSError(f"cannot write a checkpoint in {self._folder}: {reason}") from None

    def latest(self, like: TrainState) -> TrainState | None:
        """The newest checkpoint that opens, placed on devices as `like` is."""
        target = jax.tree.map(ocp.utils.to_shape_dtype_struct, like)
        updates = sorted(self._manager.all_steps(), reverse=True)
        for update in updates:
            try:
                state = self._restore(update, target)
            except InputError:
                raise
            except Exception as error:  # noqa: BLE001 - Orbax has no one type for a damaged file
                reason = str(error).partition("\n")[0][:200]
                print(
                    f"checkpoint {self._folder / str(update)} does not open: {reason}",
                    file=sys.stderr,
                )
                continue
            self._set_aside([newer for newer in updates if newer > update])
            return state
        if updates:
            raise InputError(f"none of the checkpoints in {self._folder} opens")
        return None

    def _restore(self, update: int, target: TrainState) -> TrainState:
        version = (self._manager.metadata(update).custom_metadata or {})["format"]
        if version > FORMAT:
            raise InputError(f"{self._folder} has format {version}; upgrade phasegate_jax")
        placement = ocp.checkpoint_utils.construct_restore_args(target)
        request = ocp.args.PyTreeRestore(target, placement, partial_restore=True)
        return self._manager.restore(update, args=request)

    def _set_aside(self, updates: list[int]) -> None:
        """Renames damaged checkpoints, so that they cannot block the saves that replace them."""
        if updates and not self._read_only:
            for update in updates if jax.process_index() == 0 else []:
                (self._folder / str(update)).rename(
                    self._folder / f"damaged-{update}-{time.time_ns()}"
                )
            multihost_utils.sync_global_devices("checkpoints set aside")
            self._manager.reload()
