"""The constraint table: as the task states it, and as training tightens it."""

import dataclasses
import functools

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from phasegate_jax.constraints import Constraint, interpolated
from phasegate_jax.envs.config import TrainingTaskConfig
from phasegate_jax.envs.truth import Truth
from phasegate_jax.physics.dynamics import velocity_pass
from phasegate_jax.physics.kinematics import link_poses
from phasegate_jax.physics.servicer import UNLIMITED, Servicer
from phasegate_jax.physics.shapes import surface
from phasegate_jax.physics.spatial import cross, norm, velocity_at

Table = tuple[Constraint[Truth], ...]

_HAND_MARGIN = 0.008  # m
_SERVICER_MARGIN = 0.02  # m
_JOINT_MARGIN = 0.08  # rad
_SLOW_ZONE = 0.12  # m
_RUSH_RATE = 4.0  # m/s per metre beyond that
# First contact always breaks some limits. If that is punished early, the policy never grips.
_AFTER_GRIPPING = (0.3, 0.6)
_EARLY = (0.05, 0.4)


def task_limits(servicer: Servicer) -> Table:
    """The 11 constraints whose violations an evaluation counts."""

    def outside_range(t: Truth) -> Array:
        limited = np.flatnonzero(servicer.upper < UNLIMITED).tolist()
        beyond = jnp.maximum(t.angles - servicer.upper, servicer.lower - t.angles)
        return jnp.stack([beyond[joint] for joint in limited] or [-jnp.ones(())])

    def collided(t: Truth) -> Array:
        return jnp.where(jnp.min(jnp.stack(t.world.contacts.clearance)) <= 0, 1.0, 0.0)

    def in_contact(t: Truth) -> Array:
        return jnp.where(t.in_contact, 1.0, 0.0)

    # fmt: off
    return (
        Constraint("target_linear_velocity",      lambda t: t.speeds[0],  0.01, 0.25, in_contact),
        Constraint("target_angular_velocity",     lambda t: t.speeds[1],  0.02, 0.25, in_contact),
        Constraint("base_linear_velocity_loose",  lambda t: t.speeds[2],  0.08, 0.25),
        Constraint("base_angular_velocity_loose", lambda t: t.speeds[3],  0.10, 0.25),
        Constraint("base_linear_velocity_tight",  lambda t: t.speeds[2],  0.01, 0.50, in_contact),
        Constraint("base_angular_velocity_tight", lambda t: t.speeds[3],  0.02, 0.50, in_contact),
        Constraint("contact_force",  lambda t: t.world.contacts.peak,        60.0, 0.25),
        Constraint("joint_torque",   lambda t: t.world.demand,                1.0, 0.25),
        Constraint("joint_position", outside_range,                           0.0, 0.25),
        Constraint("thruster_force", lambda t: norm(t.world.control[-6:-3]), 10.0, 0.25),
        Constraint("collision",      collided,                                0.0, 1.00),
    )
    # fmt: on


def training_limits(servicer: Servicer, config: TrainingTaskConfig) -> Table:
    """The same with margins, ramps, and the chosen form of the loose and tight pairs."""
    rows = {row.name: _tightened(row, config) for row in task_limits(servicer)}
    # Ours. A target that one pad knocks away can outrun the base, whose own speed is limited.
    rows["knock"] = Constraint(
        "knock", lambda t: t.speeds[0], config.knock_limit_m_s, 0.25, None, _AFTER_GRIPPING, 1.0
    )
    if limit := config.pad_speed_limit_m_s:
        rush = functools.partial(_pad_rush, servicer)
        rows["pad_speed"] = Constraint("pad_speed", rush, limit, 0.25, None, _AFTER_GRIPPING, 1.0)
    if config.constraints == "interpolated":
        for name in ("base_linear_velocity", "base_angular_velocity"):
            pair = interpolated(rows.pop(f"{name}_loose"), rows.pop(f"{name}_tight"))
            rows[name] = dataclasses.replace(pair, name=name)
    return tuple(
        dataclasses.replace(row, discount_share=config.discount_scale * row.discount_share)
        for row in rows.values()
    )


def _pad_rush(servicer: Servicer, truth: Truth) -> Array:
    """Each pad's speed over the target, less an allowance that grows with its distance.

    A pad that darts past a known edge would strike a target that is a little larger.
    """
    base, frame = jnp.concatenate([truth.base_spin, truth.base_velocity]), truth.target_pose
    poses, rushes = link_poses(servicer, truth.angles), []
    for arm, joints, pad in zip(
        servicer.arms, servicer.arm_joints, truth.pad_positions, strict=True
    ):
        hand = velocity_pass(arm, poses[joints], base, truth.rates[joints])[-1].velocity
        under = truth.target_velocity + cross(truth.target_spin, pad - frame.position)
        gap, _ = surface("box", truth.world.target.half_size, frame.local(pad))
        allowance = _RUSH_RATE * jnp.maximum(gap - _SLOW_ZONE, 0)
        rushes.append(norm(velocity_at(hand, pad) - under) - allowance)
    return jnp.stack(rushes)


def _tightened(row: Constraint[Truth], config: TrainingTaskConfig) -> Constraint[Truth]:
    assert not callable(row.limit)
    met_in_gripping = row.gate is not None or row.name == "contact_force"
    ramp, share = (
        _AFTER_GRIPPING if met_in_gripping else _EARLY,
        config.discount_share if row.gate else 1.0,
    )
    row = dataclasses.replace(row, ramp=ramp, discount_share=share)
    if row.name == "collision":
        margins = np.array([config.target_margin_m, _HAND_MARGIN, _SERVICER_MARGIN])

        def intrusion(t: Truth) -> Array:
            """From 0 at the margin to 1 at touch and no further, so that touch earns p_max."""
            return 1 - jnp.maximum(jnp.stack(t.world.contacts.clearance), 0) / margins

        return dataclasses.replace(row, value=intrusion)
    if row.name == "contact_force":

        def felt(t: Truth) -> Array:
            contacts = t.world.contacts
            return contacts.peak + config.impact_gain * (contacts.peak - contacts.least)

        row = dataclasses.replace(row, value=felt)
    if row.name == "joint_position":
        return dataclasses.replace(row, limit=-_JOINT_MARGIN)
    if row.name == "thruster_force":  # the controller's saturation already holds it
        return row
    return dataclasses.replace(row, limit=row.limit * (1 - config.limit_margin))  # type: ignore[operator]
