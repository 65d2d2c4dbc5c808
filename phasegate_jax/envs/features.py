"""What the actor's network reads: the observation and the controller's memory, recast as errors.

Nothing here comes from the true state. The servicer's own kinematics are known; of the target,
only a guess at its half width.
"""

from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import mujoco
import numpy as np
from jaxtyping import Array, Float

from phasegate_jax.envs.actions import Action, proximity
from phasegate_jax.envs.config import ControllerConfig
from phasegate_jax.envs.estimator import Estimate
from phasegate_jax.envs.grip import face_normals
from phasegate_jax.envs.mirrors import Block, Kind
from phasegate_jax.envs.sensors import Observation
from phasegate_jax.physics.interface import Scalar, Vector
from phasegate_jax.physics.kinematics import Joints, Pose, geom_pose, joint_axis, link_poses
from phasegate_jax.physics.servicer import Servicer
from phasegate_jax.physics.shapes import surface
from phasegate_jax.physics.spatial import cross, norm, solve_positive, symmetric, unit, velocity_at

_LEAD = 0.3  # s: about the lag of the filter and the PD law together
_TILT_LENGTH = 0.25  # m: weighs a pad's tilt against its position
_DAMPING = 0.08  # m: of the least-squares step
_FUNNEL_ENDS = (0.05, 0.5)  # m from the target's centre
_FUNNEL_STEP = 0.1  # m
_FUNNEL_SLOPE = 0.5


class _Faces(NamedTuple):
    """Where the controller takes the faces to be."""

    centre: Vector
    normals: Float[Array, "2 3"]
    half_width: Scalar
    off_centre: Vector  # from midway between the pads to the centre


class _Arm(NamedTuple):
    """One pad against its face."""

    offset: Vector
    tilt: Vector
    slip: Vector
    step: Joints  # the damped least-squares move towards the face
    balance: Joints  # likewise, towards being the other pad's image through the target's centre
    squeeze: Joints  # torques for a unit force into the face
    gaps: Float[Array, " gaps"]


def feature_blocks(
    servicer: Servicer,
    config: ControllerConfig,
    seen: Observation,
    target: Estimate,
    command: Action,
) -> list[Block]:
    """Each scaled to be of order one. `command` is the action filter's state."""
    faces, links = _faces(config, seen, target), link_poses(servicer, seen.angles)
    normals, free = faces.normals, 1 - target.grip
    arms = [_arm(servicer, config, seen, target, links, side, faces) for side in (0, 1)]
    offsets, tilts, slips, gaps = (
        jnp.stack([getattr(arm, name) for arm in arms])
        for name in ("offset", "tilt", "slip", "gaps")
    )
    distance, loads = norm(target.position), norm(seen.pad_forces)
    # Which way the corners point, whichever axis is called x.
    corners = (target.pose.rotation[0] ** 3) @ target.pose.rotation.T
    phase = jnp.stack(
        [
            proximity(servicer, config.gate_open_m, distance),
            target.grip,
            jnp.tanh(norm(seen.base_velocity) / 0.1) * 2,
        ]
    )
    touch = jnp.stack(
        [jnp.tanh(loads / 5), jnp.tanh(jnp.sum(offsets * normals, axis=-1) / 0.05)], axis=-1
    )
    return [
        Block(
            Kind.POLAR, jnp.tanh((faces.centre - np.array([servicer.standoff, 0, 0])) / 0.45) * 3
        ),
        Block(Kind.POLAR, jnp.tanh(target.velocity / 0.03)),
        Block(Kind.POLAR, jnp.tanh((target.velocity - seen.base_velocity) / 0.1) * 3),
        Block(Kind.AXIAL, jnp.tanh(seen.target_spin / 0.4) * 2),
        Block(Kind.AXIAL, jnp.tanh(seen.target_spin / 0.08)),
        Block(Kind.POLAR, jnp.tanh(seen.base_velocity / 0.16) * 4),
        Block(Kind.POLAR, jnp.tanh(seen.base_velocity / 0.01)),
        Block(Kind.AXIAL, jnp.tanh(seen.base_spin / 0.15) * 3),
        Block(Kind.POLAR, 2 * free * corners),
        Block(Kind.SCALARS, phase),
        Block(Kind.POLAR, 2 * normals),
        Block(Kind.POLAR, jnp.tanh(offsets / 0.2) * 2),
        Block(Kind.POLAR, 2 * tilts),
        Block(Kind.POLAR, jnp.tanh(slips / 0.2) * 2),
        Block(Kind.POLAR, jnp.tanh(seen.pad_forces / 40) * 2),
        Block(Kind.SCALARS, jnp.concatenate([touch, free * jnp.tanh(gaps / 0.15)], axis=-1)),
        Block(Kind.JOINTS, jnp.tanh((seen.angles - servicer.stowed) / 2) * 4),
        Block(Kind.JOINTS, jnp.tanh(seen.rates / 1.5) * 3),
        Block(Kind.JOINTS, jnp.tanh(jnp.concatenate([arm.step for arm in arms])) * 3),
        Block(Kind.JOINTS, jnp.tanh(5 * jnp.concatenate([arm.balance for arm in arms])) * 3),
        Block(Kind.POLAR, jnp.tanh(faces.off_centre / 0.04) * 2),
        Block(Kind.JOINTS, 4 * jnp.concatenate([arm.squeeze for arm in arms])),
        *action_blocks(command),
    ]


def action_blocks(action: Action) -> list[Block]:
    return [
        Block(Kind.JOINTS, action[:-6]),
        Block(Kind.POLAR, action[-6:-3]),
        Block(Kind.AXIAL, action[-3:]),
    ]


def joined(blocks: Sequence[Block]) -> Float[Array, " n"]:
    return jnp.concatenate([block.values.ravel() for block in blocks])


def _faces(config: ControllerConfig, seen: Observation, target: Estimate) -> _Faces:
    """Those of the assumed cube at first. Loaded pads lie on the real faces, whatever the shape."""
    left, right = seen.pad_positions
    normal = face_normals(target.pose.rotation, target.turning, seen.pad_positions)[0]
    width = _funnel(seen, target, normal) if config.feel_for_width else config.assumed_half_width_m
    assumed, felt = width * normal, (left - right) / 2
    to_left = assumed + target.grip * (felt - assumed)
    centre = target.position + target.grip * ((left + right) / 2 - target.position)
    return _Faces(
        centre,
        jnp.stack([unit(to_left), -unit(to_left)]),
        norm(to_left),
        centre - (left + right) / 2,
    )


def _funnel(seen: Observation, target: Estimate, normal: Vector) -> Scalar:
    """With no idea of the width: a little inside the pads once they line up, and outside before."""
    normals, spokes = jnp.stack([normal, -normal]), seen.pad_positions - target.position[None]
    heights = jnp.sum(spokes * normals, axis=-1)
    misses = norm(spokes - heights[:, None] * normals)
    misses += _TILT_LENGTH * norm(seen.pad_attitudes[:, 1] + normals)
    return jnp.clip(heights.mean() + _FUNNEL_SLOPE * misses.mean() - _FUNNEL_STEP, *_FUNNEL_ENDS)


def _arm(
    servicer: Servicer,
    config: ControllerConfig,
    seen: Observation,
    target: Estimate,
    links: Sequence[Pose],
    side: int,
    faces: _Faces,
) -> _Arm:
    joints, normal, half_width = servicer.arm_joints[side], faces.normals[side], faces.half_width
    position, facing = seen.pad_positions[side], seen.pad_attitudes[side, 1]
    axes = map(joint_axis, servicer.arms[side], links[joints])
    jacobian = jnp.stack([_pad_motion(axis, position, facing) for axis in axes], axis=1)

    offset, tilt = faces.centre + half_width * normal - position, -normal - facing
    swing = cross(target.turning, normal)
    drift = target.velocity - seen.base_velocity - cross(seen.base_spin, target.position)
    askew = -seen.pad_attitudes[:, 1].mean(axis=0)
    imbalance = jnp.concatenate([faces.off_centre + _LEAD * drift, _TILT_LENGTH * askew])
    face_velocity = drift + half_width * swing
    error = jnp.concatenate([offset + _LEAD * face_velocity, _TILT_LENGTH * (tilt - _LEAD * swing)])
    gram = symmetric(jacobian @ jacobian.T) + _DAMPING**2 * np.eye(6)
    return _Arm(
        offset,
        tilt,
        slip=face_velocity - jacobian[:3] @ seen.rates[joints],
        step=solve_positive(gram, error) @ jacobian,
        balance=solve_positive(gram, imbalance) @ jacobian,
        squeeze=-normal @ jacobian[:3],
        gaps=_gaps(servicer, links, joints, target.pose, config.assumed_half_width_m),
    )


@jax.jit
def _pad_motion(axis: Float[Array, "6"], position: Vector, facing: Vector) -> Float[Array, "6"]:
    return jnp.concatenate([velocity_at(axis, position), _TILT_LENGTH * cross(axis[:3], facing)])


def _gaps(
    servicer: Servicer, links: Sequence[Pose], joints: slice, target: Pose, half_width: float
) -> Float[Array, " gaps"]:
    """From the assumed cube to the middle of each of the arm's capsules, and to its joint."""
    capsules = [
        geom
        for geom in servicer.geoms
        if joints.start <= geom.link < joints.stop and geom.type == mujoco.mjtGeom.mjGEOM_CAPSULE
    ]
    points = [
        point
        for geom in capsules
        for point in (links[geom.link].position, geom_pose(geom, links).position)
    ]
    return jnp.stack([surface("box", jnp.full(3, half_width), target.local(p))[0] for p in points])
