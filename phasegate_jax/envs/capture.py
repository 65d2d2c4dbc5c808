"""The capture task: one trial on any engine, from observation to actuators and back."""

from typing import Literal, NamedTuple, overload

import chex
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from phasegate_jax.envs.actions import Action
from phasegate_jax.envs.config import EVALUATION_TIMESTEP, ControllerConfig, EngineName
from phasegate_jax.envs.controller import Controller, Percept
from phasegate_jax.envs.estimator import Estimate
from phasegate_jax.envs.features import joined
from phasegate_jax.envs.fit import require_fit
from phasegate_jax.envs.judge import Verdict, judged
from phasegate_jax.envs.mirrors import Block
from phasegate_jax.envs.scenario import Scenario
from phasegate_jax.envs.sensors import Observation, Sensor, observe
from phasegate_jax.envs.starts import draw_count, draw_start
from phasegate_jax.envs.truth import Truth, World
from phasegate_jax.fusion import fuse
from phasegate_jax.physics.engines import make_engine
from phasegate_jax.physics.interface import Clearance, Contacts, PhysicsState
from phasegate_jax.physics.kinematics import Coordinates, Joints
from phasegate_jax.physics.scene import default_scene, scene_spec
from phasegate_jax.physics.servicer import read_servicer

Noise = Float[Array, "4 3"]


class Trial(NamedTuple):
    """A world, its controller's memory and its verdict so far."""

    world: World
    estimate: Estimate
    command: Action  # the action filter's state
    action: Action
    verdict: Verdict
    sensor: Sensor | None = None


class CaptureState(NamedTuple):
    trial: Trial
    observation: Float[Array, " observation"]
    features: Float[Array, " features"]  # from the observations so far, and nothing else
    key: PRNGKeyArray

    @property
    def percept(self) -> Percept:
        return Percept(self.observation, self.trial.estimate, self.features)


@overload
def default_engine(scenario: Scenario, training: Literal[True]) -> Literal["freeflyer", "mjx"]: ...
@overload
def default_engine(scenario: Scenario) -> EngineName: ...
def default_engine(scenario: Scenario, training: bool = False) -> EngineName:
    """The fastest engine for this hardware that takes the scenario's target."""
    if jax.default_backend() != "cpu":
        return "mjx"
    if scenario.target.shape == "mesh":
        return "mjx" if training else "mujoco"
    return "freeflyer"


class CaptureEnv:
    """`reset` and `step` are pure functions of one world: `jax.jit` and `jax.vmap` them freely."""

    def __init__(
        self,
        scenario: Scenario = Scenario(),  # noqa: B008
        engine: EngineName = "freeflyer",
        controller: ControllerConfig = ControllerConfig(),  # noqa: B008
        timestep: float = EVALUATION_TIMESTEP,
        mjcf: str | None = None,
    ) -> None:
        self.scenario, self.controller = scenario, controller
        self.mjcf, self.dt = mjcf or default_scene(), 1 / controller.rate_hz
        shape, substeps = scenario.target.geometry, controller.substeps(timestep)
        self.servicer = read_servicer(scene_spec(self.mjcf, shape, timestep).compile())
        require_fit(scenario, self.servicer)
        self.flight = Controller(self.servicer, controller)
        self.engine = make_engine(engine, self.mjcf, shape, self.dt / substeps, substeps)
        self.action_size, self.start_draws = self.servicer.joints + 6, draw_count(scenario)
        self.horizon = round(scenario.horizon_s / self.dt)  # control steps
        self._begin, self._sense = fuse(self.begin), fuse(self._sensed_vectors)
        self._actuate = fuse(self._commands)

    def reset(self, key: PRNGKeyArray) -> CaptureState:
        """The start and the sensor noise follow from `key` alone, on every engine."""
        return self.observed(*self.unobserved(key))

    def step(self, state: CaptureState, action: Action) -> CaptureState:
        return self.observed(self.advance(state.trial, action), state.key)

    def unobserved(
        self, key: PRNGKeyArray, pinned: Float[Array, " draws"] | None = None
    ) -> tuple[Trial, PRNGKeyArray]:
        """The first half of `reset`. `pinned` replaces the start's draws, where it is not NaN."""
        key, start_key = jax.random.split(key)
        draws = jax.random.uniform(start_key, (self.start_draws,))
        if pinned is not None:
            draws = jnp.where(jnp.isnan(pinned), draws, pinned)
        return self._begin(draws), key

    def begin(self, draws: Float[Array, " draws"]) -> Trial:
        """A trial from uniform numbers, before its first observation."""
        target, start, sensor = draw_start(self.scenario, self.servicer, draws, self.dt)
        physics = PhysicsState(
            start.qpos, start.qvel, jnp.zeros(6), jnp.zeros(self.engine.memory_size)
        )
        untouched = Contacts(jnp.zeros((2, 3)), jnp.zeros(2), jnp.zeros(2), Clearance(*jnp.ones(3)))
        control = jnp.concatenate([start.angles, jnp.zeros(6)])
        world = World(physics, target, None, untouched, control, jnp.zeros_like(start.angles))
        estimate, idle = self.flight.blank()
        return Trial(world, estimate, idle, idle, Verdict.blank(), sensor)

    def advance(self, trial: Trial, action: Action) -> Trial:
        """One control step of physics, before its observation."""
        chex.assert_shape(action, (self.action_size,))
        physics, target, pads, *_ = trial.world
        action, command, control, demand = self._actuate(trial, action)
        physics, contacts = self.engine.step(physics, target, control, pads)
        world = World(physics, target, pads, contacts, control, demand)
        return trial._replace(world=world, command=command, action=action)

    def sense(self, trial: Trial, noise: Noise) -> tuple[Trial, Truth, Observation, list[Block]]:
        """Observes the world, and updates the controller's memory and the verdict."""
        demand = self._demand(trial.world.physics, trial.world.control)
        world = trial.world._replace(demand=jnp.maximum(trial.world.demand, demand))
        truth = Truth.of(self.servicer, world)
        sensor, seen = observe(truth, trial.sensor, trial.action, noise)
        estimate, blocks = self.flight.perceive(trial.estimate, trial.command, seen)
        verdict = judged(trial.verdict, truth, self.servicer.standoff, self.controller.rate_hz)
        trial = trial._replace(world=world, estimate=estimate, verdict=verdict, sensor=sensor)
        return trial, truth, seen, blocks

    def observed(self, trial: Trial, key: PRNGKeyArray) -> CaptureState:
        """The second half of `reset` and of `step`."""
        key, noise_key = jax.random.split(key)
        return CaptureState(*self._sense(trial, jax.random.normal(noise_key, (4, 3))), key)

    def _sensed_vectors(self, trial: Trial, noise: Noise) -> tuple[Trial, Array, Array]:
        trial, _, seen, blocks = self.sense(trial, noise)
        return trial, seen.vector, joined(blocks)

    def _commands(self, trial: Trial, action: Action) -> tuple[Action, Action, Array, Joints]:
        action, command, control = self.flight.actuate(trial.estimate, trial.command, action)
        return action, command, control, self._demand(trial.world.physics, control)

    def _demand(self, physics: PhysicsState, control: Float[Array, " nu"]) -> Joints:
        now, servicer = Coordinates.of(physics), self.servicer
        demand = servicer.demand(control[:-6], now.angles, now.rates)
        return jnp.abs(demand) / servicer.torque_limit
