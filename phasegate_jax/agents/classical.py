"""The switched pipeline that the paper argues against: approach, track, close, damp."""

import dataclasses
import functools
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax.tree_util import Partial
from jaxtyping import Array, Float

from phasegate_jax.agents.pilot import Pilot
from phasegate_jax.envs.actions import Action
from phasegate_jax.envs.config import ControllerConfig
from phasegate_jax.envs.controller import Controller, Percept
from phasegate_jax.envs.estimator import Estimate
from phasegate_jax.envs.reaching import faces_of, misalignment, reach_of
from phasegate_jax.envs.sensors import Observation
from phasegate_jax.fusion import fuse
from phasegate_jax.physics.kinematics import Joints, link_poses
from phasegate_jax.physics.scene import default_scene
from phasegate_jax.physics.spatial import norm
from phasegate_jax.recipe import Recipe

# It switches the arms on by itself, and needs no smoothing of its commands.
CONTROLLER = ControllerConfig(action_gate=False, arm_filter=1.0, base_filter=1.0)
_CRUISE = 0.075  # m/s: just under the base's speed limit
_GRIPPED = 0.5


class Gains(NamedTuple):
    """experiments/tune_classical.py chose these."""

    approach_rate: float = 0.378  # speed asked for per metre still to go, in 1/s
    thrust_rate: float = 1.94  # acceleration per unit of velocity error, in 1/s
    wheel_damping: float = 62.3  # N·m·s/rad
    station_m: float = 0.0227  # where it stops, past the standoff
    tracking_from_m: float = 0.0905  # likewise, where the arms start
    tracking: float = 2.09  # joint offset per radian of the least-squares step
    balancing: float = 1.38
    lead_s: float = 0.104
    largest_offset_rad: float = 0.808
    hover_m: float = 0.0325  # over the faces, until the pads line up
    lined_up_m: float = 0.11
    closing_m: float = 0.0303  # how far inside the pads their goal then is
    squeeze_n: float = 35.9
    first_squeeze_n: float = 13.1  # while closing
    relaxing: float = 0.605  # share of the joints' stiffness given up in the grip


@dataclasses.dataclass(frozen=True, eq=False)
class Classical(Pilot):
    """It has the policy's observation, estimator and actuators."""

    recipe: Recipe = Recipe(controller=CONTROLLER)  # noqa: RUF009
    mjcf: str = dataclasses.field(default_factory=default_scene)
    gains: Gains = Gains()  # noqa: RUF009

    @property
    def law(self) -> Partial:
        return Partial(_law, Gains(*np.float32(self.gains)))  # type: ignore[arg-type,misc]


def _law(gains: Gains, flight: Controller, percept: Percept) -> Action:
    return fuse(functools.partial(classical_action, flight))(gains, percept)


def classical_action(flight: Controller, gains: Gains, percept: Percept) -> Action:
    seen, target = Observation.of(percept.observation), percept.estimate
    joints = _joint_targets(flight, gains, seen, target)
    wrench = _base_wrench(flight, gains, seen, target) / flight.servicer.wrench_limit
    return jnp.concatenate([(joints - target.posture) / flight.config.arm_scale_rad, wrench])


def _base_wrench(
    flight: Controller, gains: Gains, seen: Observation, target: Estimate
) -> Float[Array, "6"]:
    """PD to the station at a limited speed. Once it holds the target, it brakes them both."""
    servicer = flight.servicer
    error = target.position - (servicer.standoff + gains.station_m) * np.eye(3)[0]
    wanted = target.velocity + gains.approach_rate * error
    wanted *= jnp.where(target.grip > _GRIPPED, 0, jnp.minimum(_CRUISE / norm(wanted), 1))
    thrust = servicer.mass * gains.thrust_rate * (wanted - seen.base_velocity)
    return jnp.concatenate([thrust, -gains.wheel_damping * seen.base_spin])


def _joint_targets(flight: Controller, gains: Gains, seen: Observation, target: Estimate) -> Joints:
    servicer, config = flight
    faces, links = faces_of(config, seen, target), link_poses(servicer, seen.angles)
    height, miss = misalignment(seen, faces.centre, faces.normals[0])
    closing = jnp.clip(2 - miss / gains.lined_up_m, 0, 1)
    hover = config.assumed_half_width_m + gains.hover_m
    inside = jnp.minimum(height - gains.closing_m, config.assumed_half_width_m)
    goal = faces._replace(half_width=hover + closing * (inside - hover))
    arms = [reach_of(servicer, seen, target, links, side, goal, gains.lead_s) for side in (0, 1)]
    step, balance, squeeze = (
        jnp.concatenate([getattr(arm, name) for arm in arms])
        for name in ("step", "balance", "squeeze")
    )

    offset = gains.tracking * step + closing * gains.balancing * balance
    offset *= jnp.minimum(gains.largest_offset_rad / jnp.max(jnp.abs(offset)), 1)
    tracking = seen.angles + offset + closing * gains.first_squeeze_n * squeeze / servicer.kp
    # The joints' own damping stops the spin, and the squeeze keeps that within friction's reach.
    holding = target.posture + gains.relaxing * (seen.angles - target.posture)
    holding += gains.squeeze_n * squeeze / servicer.kp

    near = norm(target.position) < servicer.standoff + gains.tracking_from_m
    return jnp.where(target.grip > _GRIPPED, holding, jnp.where(near, tracking, servicer.stowed))
