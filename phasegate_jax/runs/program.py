"""A recipe as one XLA program, spread over every device of every host."""

import dataclasses
import math
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from phasegate_jax.agents.agent import Agent, Metrics, TrainState
from phasegate_jax.agents.policy import Policy
from phasegate_jax.agents.ppo import Ppo
from phasegate_jax.agents.shac import Shac
from phasegate_jax.envs.capture import CaptureEnv, default_engine
from phasegate_jax.envs.training import TrainingEnv
from phasegate_jax.errors import InputError
from phasegate_jax.physics.scene import load_scene
from phasegate_jax.recipe import Recipe
from phasegate_jax.runtime import fast_jit

_AXIS = "devices"
# Every array has the seed as its first axis. The worlds are split along their second.
_SHARED, _SPLIT = PartitionSpec(), PartitionSpec(None, _AXIS)
_LAYOUT: Any = TrainState(_SHARED, _SPLIT, _SHARED, _SHARED)  # type: ignore[arg-type]
# A call should last about a second: long enough to hide its overhead, short enough to report.
_STEPS_PER_CALL = {"freeflyer": 300_000, "mjx": 20_000}
_COST = {"ppo": 1, "shac": 8}
_FEWEST_WORLDS_PER_CORE = 32


class Program:
    """`advance` runs `updates_per_call` updates of every seed, and consumes its argument."""

    def __init__(self, recipe: Recipe, mjcf: str | None = None) -> None:
        self.recipe, scenario = recipe, recipe.training_scenario
        engine = recipe.engine or default_engine(scenario, training=True)
        mjcf = mjcf or load_scene(*dataclasses.astuple(recipe.servicer))
        task = CaptureEnv(scenario, engine, recipe.controller, recipe.task.timestep_s, mjcf)
        self.env = TrainingEnv(task, recipe.task)
        self.agent: Agent = Ppo(self.env, recipe.ppo, _AXIS)
        if recipe.agent == "shac":
            self.agent = Shac(self.env, recipe.ppo, recipe.shac, _AXIS)
        self.mesh = Mesh(_devices_for(recipe.learning.environments), (_AXIS,))
        self.shardings = jax.tree.map(lambda spec: NamedSharding(self.mesh, spec), _LAYOUT)
        wanted = _STEPS_PER_CALL[engine] // (
            _COST[recipe.agent] * recipe.seeds * recipe.learning.steps_per_update
        )
        self.updates_per_call = max(wanted, 1) if recipe.updates >= 10 * wanted else 1
        self.updates = math.ceil(recipe.updates / self.updates_per_call) * self.updates_per_call

        sharded = jax.shard_map(
            self._train,
            mesh=self.mesh,
            in_specs=(_LAYOUT,),
            out_specs=(_LAYOUT, _SHARED),
            check_vma=False,
        )
        self.advance = fast_jit(sharded, donate_argnums=0)
        self._initial = jax.jit(jax.vmap(self._init, (0, None)), out_shardings=self.shardings)
        self._actors = jax.jit(jax.vmap(self.agent.actor))

    def initial(self) -> TrainState:
        seeds = (self.recipe.seed + np.arange(self.recipe.seeds)).astype(np.uint32)
        return self._initial(seeds, np.int32(self.updates))

    def policies(self, state: TrainState) -> list[Policy]:
        """One per seed."""
        layers, recipe = jax.device_get(self._actors(state.learner)), self.recipe
        return [
            Policy(
                dataclasses.replace(recipe, seed=recipe.seed + index, seeds=1),
                self.env.task.mjcf,
                jax.tree.map(lambda x, index=index: x[index], layers),
            )
            for index in range(recipe.seeds)
        ]

    def _init(self, seed: jax.Array, updates: jax.Array) -> TrainState:
        return self.agent.init(jax.random.PRNGKey(seed), updates)

    def _train(self, state: TrainState) -> tuple[TrainState, Metrics]:
        return _per_seed(lambda one: self.agent.train(one, self.updates_per_call), state)


def _per_seed(function: Callable[[TrainState], Any], state: TrainState) -> Any:
    if len(state.key) > 1:
        return jax.vmap(function)(state)
    # A batch of one would turn every matrix product into a slower, batched one.
    return jax.tree.map(lambda x: x[None], function(jax.tree.map(lambda x: x[0], state)))


def _devices_for(environments: int) -> np.ndarray:
    """The same number from each host: as many as share the environments out evenly."""
    hosts = [jax.local_devices(process_index=host) for host in range(jax.process_count())]
    most = min(map(len, hosts))
    if jax.default_backend() == "cpu":
        most = min(most, max(environments // (_FEWEST_WORLDS_PER_CORE * len(hosts)), 1))
    for count in range(most, 0, -1):
        if environments % (count * len(hosts)) == 0:
            return np.array([device for host in hosts for device in host[:count]])
    raise InputError(
        f"the environments ({environments}) must be a multiple of the {len(hosts)} hosts"
    )
