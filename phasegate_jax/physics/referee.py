"""The `mujoco` engine: C MuJoCo with true disk pads and every collision. For evaluation only."""

import threading
from operator import itemgetter
from typing import Any, NoReturn

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float
from mujoco.batch import Batch

from phasegate_jax.errors import InputError
from phasegate_jax.physics.interface import (
    Clearance,
    Contacts,
    PadVariation,
    PhysicsState,
    Shape,
    Target,
)
from phasegate_jax.physics.scene import add_pad_sensors, compile_with_target, scene_spec
from phasegate_jax.physics.servicer import read_servicer

_CLEAR = 1.0  # the referee knows touch, not distance; this stands for "no touch"


class Referee:
    """Steps the whole `vmap` batch on MuJoCo's thread pool, through a host callback."""

    def __init__(self, mjcf: str, shape: Shape, timestep: float, substeps: int) -> None:
        self._spec = scene_spec(mjcf, shape, timestep)
        add_pad_sensors(self._spec)
        self._model = self._spec.compile()
        self._control_order = read_servicer(self._model).control_order
        self._shape, self._substeps = shape, substeps
        self._lock = threading.Lock()
        self._loaded: tuple[bytes, Batch] | None = None
        self.memory_size = self._model.nv

    def step(
        self,
        state: PhysicsState,
        target: Target,
        control: Float[Array, " nu"],
        pads: PadVariation | None = None,
    ) -> tuple[PhysicsState, Contacts]:
        if pads is not None:
            raise ValueError("the referee runs the true pads only")
        pair, scalar = jnp.zeros(2), jnp.zeros(())
        like = (state, Contacts(jnp.zeros((2, 3)), pair, pair, Clearance(scalar, scalar, scalar)))
        like = jax.eval_shape(lambda x: x, like)
        call = jax.custom_jvp(
            lambda *args: jax.pure_callback(
                self._step_on_host, like, *args, vmap_method="broadcast_all"
            )
        )
        call.defjvp(_refuse_derivative)
        return call(state, target, control)

    def _step_on_host(
        self, state: PhysicsState, target: Target, control: Float[Array, "*batch nu"]
    ) -> tuple[PhysicsState, Contacts]:
        worlds, dtype = control.shape[:-1], control.dtype
        state, target, control = jax.tree.map(
            lambda x: np.asarray(x).reshape(-1, *x.shape[len(worlds) :]), (state, target, control)
        )
        with self._lock:
            batch = self._batch_for(target)
            batch.qpos, batch.qvel, batch.act, batch.qacc_warmstart = state
            batch.ctrl = control[:, self._control_order]
            batch.warning[:] = 0
            record = batch.rollout(self._substeps, record=("sensordata", "ncon"))
            # MuJoCo resets a world that blows up. Here that must show as a failure.
            qpos: Any = np.where(_warned(batch)[:, None], np.nan, batch.qpos)
            state = PhysicsState(qpos, batch.qvel, batch.act, batch.qacc_warmstart)
            return jax.tree.map(
                lambda x: x.reshape((*worlds, *x.shape[1:])).astype(dtype),
                (state, _contacts(record["sensordata"], record["ncon"])),
            )

    def _batch_for(self, targets: Target) -> Batch:
        key = b"".join(field.tobytes() for field in jax.tree.leaves(targets))
        if self._loaded is None or self._loaded[0] != key:
            models = [
                compile_with_target(self._spec, self._shape, jax.tree.map(itemgetter(k), targets))
                for k in range(len(targets.mass))
            ]
            batch = Batch(models[0], len(models))
            batch.set_models(models)
            self._loaded = key, batch
        return self._loaded[1]


def _refuse_derivative(*_: Any) -> NoReturn:
    raise InputError("C MuJoCo cannot be differentiated: use the engine freeflyer or mjx")


def _warned(batch: Batch) -> np.ndarray:
    return batch.warning[..., 1].any(axis=-1)


def _contacts(sensors: Any, contact_count: np.ndarray) -> Contacts:
    pads = sensors.reshape(*contact_count.shape, -1, 4)[:, :, -2:]
    load = np.linalg.norm(pads[..., 1:], axis=-1)
    collided = (contact_count > pads[..., 0].sum(axis=-1)).any(axis=1)
    gap: Any = np.where(collided, 0.0, _CLEAR)
    return Contacts(
        pads[:, -1, :, 1:], load.max(axis=1), load.min(axis=1), Clearance(gap, gap, gap)
    )
