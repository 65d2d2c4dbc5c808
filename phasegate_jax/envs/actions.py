"""From the policy's action to the actuators: filter, gate, saturate."""

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from phasegate_jax.envs.config import GATE_CLOSED_BEYOND, ControllerConfig
from phasegate_jax.gates import gated_action, proximity_gate
from phasegate_jax.physics.interface import Scalar
from phasegate_jax.physics.kinematics import Joints
from phasegate_jax.physics.servicer import Servicer
from phasegate_jax.physics.spatial import norm

Action = Float[Array, " action"]

_LARGEST_ACTION = 10.0
_THRUST_HEADROOM = 0.9999  # so that rounding cannot carry the norm over its limit


def proximity(servicer: Servicer, open_m: float, distance: Scalar) -> Scalar:
    """g_p for a distance between the centres. It is fully open `open_m` past the standoff."""
    standoff = servicer.standoff
    return proximity_gate(distance, standoff + open_m, standoff + GATE_CLOSED_BEYOND)


def bounded(action: Action) -> Action:
    """Keeps a wild action from poisoning the filter for good. NaN counts as zero."""
    return jnp.where(action == action, jnp.clip(action, -_LARGEST_ACTION, _LARGEST_ACTION), 0)


def filtered(config: ControllerConfig, previous: Action, action: Action) -> Action:
    share = np.array([config.arm_filter] * (len(action) - 6) + [config.base_filter] * 6)
    return previous + share * (action - previous)


def actuator_commands(
    servicer: Servicer, config: ControllerConfig, command: Action, posture: Joints, distance: Scalar
) -> Float[Array, " nu"]:
    """Joint targets, thrust and wheel torque. `distance` is the estimated one."""
    gate = proximity(servicer, config.gate_open_m, distance) if config.action_gate else jnp.ones(())
    # A steady action is a steady speed in free flight, and in a grip a steady squeeze.
    offset = posture - servicer.stowed + config.arm_scale_rad * command[:-6]
    targets = gated_action(gate, servicer.stowed, offset)
    thrust = command[-6:-3] * (_THRUST_HEADROOM / jnp.maximum(norm(command[-6:-3]), 1))
    wrench = servicer.wrench_limit * jnp.concatenate([thrust, jnp.clip(command[-3:], -1, 1)])
    return jnp.concatenate([jnp.clip(targets, servicer.lower, servicer.upper), wrench])
