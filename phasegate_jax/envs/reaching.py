"""Each pad against its face, as the controller sees them, and the moves that close the gap."""

from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from phasegate_jax.envs.config import ControllerConfig
from phasegate_jax.envs.estimator import Estimate
from phasegate_jax.envs.grip import face_normals
from phasegate_jax.envs.sensors import Observation
from phasegate_jax.physics.interface import Scalar, Vector
from phasegate_jax.physics.kinematics import Joints, Pose, joint_axis
from phasegate_jax.physics.servicer import Servicer
from phasegate_jax.physics.spatial import cross, norm, solve_positive, symmetric, unit, velocity_at

_LEAD = 0.3  # s: about the lag of the filter and the PD law together
_TILT_LENGTH = 0.25  # m: weighs a pad's tilt against its position
_DAMPING = 0.08  # m: of the least-squares step
_FUNNEL_ENDS = (0.05, 0.5)  # m from the target's centre
_FUNNEL_STEP = 0.1  # m
_FUNNEL_SLOPE = 0.5


class Faces(NamedTuple):
    """Where the controller takes the faces to be."""

    centre: Vector
    normals: Float[Array, "2 3"]
    half_width: Scalar
    off_centre: Vector  # from midway between the pads to the centre


class Reach(NamedTuple):
    """One pad against its face."""

    offset: Vector
    tilt: Vector
    slip: Vector
    step: Joints  # the damped least-squares move towards the face
    balance: Joints  # likewise, towards being the other pad's image through the target's centre
    squeeze: Joints  # torques for a unit force into the face


def faces_of(config: ControllerConfig, seen: Observation, target: Estimate) -> Faces:
    """Those of the assumed cube at first. Loaded pads lie on the real faces, whatever the shape."""
    left, right = seen.pad_positions
    normal = face_normals(target.pose.rotation, target.turning, seen.pad_positions)[0]
    width = _funnel(seen, target, normal) if config.feel_for_width else config.assumed_half_width_m
    assumed, felt = width * normal, (left - right) / 2
    to_left = assumed + target.grip * (felt - assumed)
    centre = target.position + target.grip * ((left + right) / 2 - target.position)
    return Faces(
        centre,
        jnp.stack([unit(to_left), -unit(to_left)]),
        norm(to_left),
        centre - (left + right) / 2,
    )


def misalignment(seen: Observation, centre: Vector, normal: Vector) -> tuple[Scalar, Scalar]:
    """The pads' mean height over the centre, and how far they are from lining up with the faces."""
    normals, spokes = jnp.stack([normal, -normal]), seen.pad_positions - centre[None]
    heights = jnp.sum(spokes * normals, axis=-1)
    misses = norm(spokes - heights[:, None] * normals)
    misses += _TILT_LENGTH * norm(seen.pad_attitudes[:, 1] + normals)
    return heights.mean(), misses.mean()


def _funnel(seen: Observation, target: Estimate, normal: Vector) -> Scalar:
    """With no idea of the width: a little inside the pads once they line up, and outside before."""
    height, miss = misalignment(seen, target.position, normal)
    return jnp.clip(height + _FUNNEL_SLOPE * miss - _FUNNEL_STEP, *_FUNNEL_ENDS)


def reach_of(
    servicer: Servicer,
    seen: Observation,
    target: Estimate,
    links: Sequence[Pose],
    side: int,
    faces: Faces,
    lead: Scalar | float = _LEAD,
) -> Reach:
    """The moves aim at where the face will be in `lead` seconds."""
    joints, normal, half_width = servicer.arm_joints[side], faces.normals[side], faces.half_width
    position, facing = seen.pad_positions[side], seen.pad_attitudes[side, 1]
    axes = map(joint_axis, servicer.arms[side], links[joints])
    jacobian = jnp.stack([_pad_motion(axis, position, facing) for axis in axes], axis=1)

    offset, tilt = faces.centre + half_width * normal - position, -normal - facing
    swing = cross(target.turning, normal)
    drift = target.velocity - seen.base_velocity - cross(seen.base_spin, target.position)
    askew = -seen.pad_attitudes[:, 1].mean(axis=0)
    imbalance = jnp.concatenate([faces.off_centre + lead * drift, _TILT_LENGTH * askew])
    face_velocity = drift + half_width * swing
    error = jnp.concatenate([offset + lead * face_velocity, _TILT_LENGTH * (tilt - lead * swing)])
    gram = symmetric(jacobian @ jacobian.T) + _DAMPING**2 * np.eye(6)
    return Reach(
        offset,
        tilt,
        slip=face_velocity - jacobian[:3] @ seen.rates[joints],
        step=solve_positive(gram, error) @ jacobian,
        balance=solve_positive(gram, imbalance) @ jacobian,
        squeeze=-normal @ jacobian[:3],
    )


@jax.jit
def _pad_motion(axis: Float[Array, "6"], position: Vector, facing: Vector) -> Float[Array, "6"]:
    return jnp.concatenate([velocity_at(axis, position), _TILT_LENGTH * cross(axis[:3], facing)])
