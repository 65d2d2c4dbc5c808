"""The reward table."""

import dataclasses
from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Float

from phasegate_jax.envs.actions import Action, proximity
from phasegate_jax.envs.config import TrainingTaskConfig
from phasegate_jax.envs.grip import face_normals
from phasegate_jax.envs.truth import Truth
from phasegate_jax.gates import RewardTerm, contact_gate, kernel
from phasegate_jax.physics.interface import Scalar
from phasegate_jax.physics.servicer import Servicer
from phasegate_jax.physics.shapes import reach
from phasegate_jax.physics.spatial import norm

PerPad = Float[Array, "2"]
CONTACT_GATE_SCALE = 12.0  # N


class Errors(NamedTuple):
    """The gates, and how far the true state is from what each term asks for."""

    near: Scalar  # g_p
    gripping: Scalar  # g_c
    touches: PerPad  # the largest force on each pad within the step
    standoff: Scalar
    sideways: Scalar
    arm_motion: Scalar
    pad_position: PerPad
    pad_tilt: PerPad
    pad_centring: PerPad
    imbalance: Float[Array, "2"]  # how far the pads are from facing each other across the centre
    speeds: Float[Array, "4"]
    jerk: Scalar


def errors_of(
    servicer: Servicer, config: TrainingTaskConfig, truth: Truth, change: Action
) -> Errors:
    """`change` is the action less the filter's state."""
    centre, rotation = truth.target_pose
    normals = face_normals(rotation, truth.target_spin - truth.base_spin, truth.pad_positions)
    half_width = reach("box", truth.world.target.half_size, normals[0] @ rotation)
    extension = truth.world.pads.extension if truth.world.pads else 0
    offsets = (
        truth.pad_positions + extension * truth.pad_normals - centre[None] - half_width * normals
    )
    return Errors(
        near=proximity(servicer, config.gate_open_m, truth.distance),
        gripping=contact_gate(norm(truth.pad_forces), CONTACT_GATE_SCALE),
        touches=truth.world.contacts.peak,
        standoff=truth.distance - servicer.standoff,
        sideways=norm(centre[1:]),
        arm_motion=norm(truth.angles - servicer.stowed),
        pad_position=norm(offsets),
        pad_tilt=norm(truth.pad_normals + normals),
        pad_centring=norm(offsets - jnp.sum(offsets * normals, -1, keepdims=True) * normals),
        imbalance=norm(jnp.stack([offsets.mean(axis=0), truth.pad_normals.mean(axis=0)])),
        speeds=truth.speeds,
        jerk=jnp.mean(change**2),
    )


def _far(e: Errors) -> Scalar:
    return 1 - e.near


def _near(e: Errors) -> Scalar:
    return e.near


def _held(e: Errors) -> Scalar:
    return e.near * e.gripping


def _pad_pose(e: Errors) -> Scalar:
    return jnp.sum(kernel(e.pad_position, 0.3) * kernel(e.pad_tilt, 0.5))


def _balance(e: Errors) -> Scalar:
    """Balanced pads meet any centrally symmetric target together, so neither knocks it away."""
    return kernel(e.imbalance[0], 0.04) * kernel(e.imbalance[1], 0.2)


# fmt: off
REWARDS: tuple[RewardTerm[Errors], ...] = (
    # The paper's terms.
    RewardTerm("closing_distance",  5, lambda e: kernel(e.standoff, 0.25)),
    RewardTerm("arm_stillness",     5, lambda e: kernel(e.arm_motion, 0.3), _far),
    RewardTerm("pad_pose",         10, _pad_pose, _near),
    RewardTerm("pad_centring",      2, lambda e: jnp.sum(kernel(e.pad_centring, 0.10)), _near),
    RewardTerm("target_velocity",   5, lambda e: kernel(e.speeds[0], 0.02), _held),
    RewardTerm("target_spin",       5, lambda e: kernel(e.speeds[1], 0.05), _held),
    RewardTerm("base_velocity",     5, lambda e: kernel(e.speeds[2], 0.02), _held),
    RewardTerm("base_spin",         5, lambda e: kernel(e.speeds[3], 0.05), _held),
    # Ours. Without the first, crossing the gate lowers the reward and the policy stays outside.
    RewardTerm("arrival",           5, lambda e: jnp.ones(()), _near),
    RewardTerm("grip",             10, lambda e: e.gripping, _near),
    RewardTerm("touch",             8, lambda e: jnp.mean(jnp.tanh(e.touches / 5)), _near),
    RewardTerm("closing_grip",      5, lambda e: jnp.prod(kernel(e.pad_position, 0.10)), _near),
    RewardTerm("balance",           8, _balance, _near),
    RewardTerm("stillness",         5, lambda e: kernel(e.speeds[1], 0.01), _held),
    RewardTerm("no_drift",          3, lambda e: kernel(e.speeds[0], 0.004), _held),
    RewardTerm("station",           4, lambda e: kernel(e.standoff, 0.08), _near),
    RewardTerm("soft_touch",        2, lambda e: kernel(e.speeds[0], 0.03)),
    RewardTerm("alignment",         2, lambda e: kernel(e.sideways, 0.10)),
    RewardTerm("smoothness",        2, lambda e: kernel(e.jerk, 0.01)),
)
# fmt: on


def reward_table(config: TrainingTaskConfig) -> tuple[RewardTerm[Errors], ...]:
    if config.reward_gates:
        return REWARDS
    return tuple(dataclasses.replace(term, gate=None) for term in REWARDS)
