"""Where everything is, in the base's frame."""

from collections.abc import Sequence
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from phasegate_jax.physics.interface import PhysicsState, Rotation, Vector
from phasegate_jax.physics.servicer import Geom, Link, Servicer
from phasegate_jax.physics.spatial import Quaternion, Spatial, cross, quaternion_matrix

Joints = Float[Array, " joints"]


class Pose(NamedTuple):
    position: Vector
    rotation: Rotation

    def point(self, local: Vector | np.ndarray) -> Vector:
        return self.position + self.rotation @ local

    def local(self, point: Vector) -> Vector:
        return (point - self.position) @ self.rotation


class FreeBody(NamedTuple):
    """A free joint's state: velocity in the world frame, spin in the body's own."""

    position: Vector
    quaternion: Quaternion
    velocity: Vector
    spin: Vector

    @property
    def rotation(self) -> Rotation:
        return quaternion_matrix(self.quaternion)


class Coordinates(NamedTuple):
    """`qpos` and `qvel` by name."""

    base: FreeBody
    angles: Joints
    rates: Joints
    target: FreeBody

    @staticmethod
    def of(state: PhysicsState) -> "Coordinates":
        qpos, qvel = state.qpos, state.qvel
        base = FreeBody(qpos[:3], qpos[3:7], qvel[:3], qvel[3:6])
        target = FreeBody(qpos[-7:-4], qpos[-4:], qvel[-6:-3], qvel[-3:])
        return Coordinates(base, qpos[7:-7], qvel[6:-6], target)

    @property
    def qpos(self) -> Float[Array, " nq"]:
        return jnp.concatenate([*self.base[:2], self.angles, *self.target[:2]])

    @property
    def qvel(self) -> Float[Array, " nv"]:
        return jnp.concatenate([*self.base[2:], self.rates, *self.target[2:]])

    @property
    def target_pose(self) -> Pose:
        """The target's pose in the base's frame."""
        to_base = self.base.rotation.T
        offset = self.target.position - self.base.position
        return Pose(to_base @ offset, to_base @ self.target.rotation)

    @property
    def relative_velocity(self) -> Vector:
        """The target's velocity less the base's, along the base's axes."""
        return (self.target.velocity - self.base.velocity) @ self.base.rotation


def base_pose() -> Pose:
    return Pose(jnp.zeros(3), jnp.asarray(np.eye(3)))


def link_poses(servicer: Servicer, angles: Joints) -> list[Pose]:
    """Forward kinematics: one pose per joint."""
    return [
        pose
        for arm, joints in zip(servicer.arms, servicer.arm_joints, strict=True)
        for pose in arm_poses(arm, angles[joints])
    ]


def arm_poses(arm: Sequence[Link], angles: Joints) -> list[Pose]:
    pose, poses = base_pose(), []
    for link, sine, cosine in zip(arm, jnp.sin(angles), jnp.cos(angles), strict=True):
        along = np.outer(link.axis, link.axis)
        hinge = along + cosine * (np.eye(3) - along) + sine * np.cross(np.eye(3), link.axis)
        pose = Pose(pose.point(link.offset), pose.rotation @ link.rotation @ hinge)
        poses.append(pose)
    return poses


def joint_axis(link: Link, pose: Pose) -> Spatial:
    """The link's spatial velocity per unit of joint rate."""
    axis = pose.rotation @ link.axis
    return jnp.concatenate([axis, cross(pose.position, axis)])


def geom_pose(geom: Geom, links: Sequence[Pose]) -> Pose:
    return attached(geom, links[geom.link] if geom.link >= 0 else base_pose())


def attached(geom: Geom, link: Pose) -> Pose:
    return Pose(link.point(geom.position), link.rotation @ geom.rotation)


def pad_faces(servicer: Servicer, links: Sequence[Pose]) -> list[Pose]:
    """The centre of each pad's front, with z pointing out of it."""
    centres = [geom_pose(pad, links) for pad in servicer.pads]
    return [
        Pose(centre.point(np.array([0, 0, pad.size[1]])), centre.rotation)
        for pad, centre in zip(servicer.pads, centres, strict=True)
    ]
