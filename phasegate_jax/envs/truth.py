"""The true state, in the quantities that sensors, rewards, constraints and the judge read."""

from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from phasegate_jax.physics.interface import (
    Contacts,
    PadVariation,
    PhysicsState,
    Scalar,
    Target,
    Vector,
)
from phasegate_jax.physics.kinematics import Coordinates, Joints, Pose, link_poses, pad_faces
from phasegate_jax.physics.servicer import Servicer
from phasegate_jax.physics.spatial import norm

CONTACT_THRESHOLD = 0.5  # N


class World(NamedTuple):
    """One simulated world, just after a control step."""

    physics: PhysicsState
    target: Target
    pads: PadVariation | None
    contacts: Contacts
    control: Float[Array, " nu"]
    demand: Joints  # the PD law's largest torque before saturation, over the motor's limit


class Truth(NamedTuple):
    """Vectors are along the base's axes. Velocities are inertial."""

    world: World
    angles: Joints
    rates: Joints
    base_velocity: Vector
    base_spin: Vector
    target_pose: Pose
    target_velocity: Vector
    target_spin: Vector
    pad_positions: Float[Array, "2 3"]  # by the model's kinematics, without any variation
    pad_rotations: Float[Array, "2 3 3"]
    pad_forces: Float[Array, "2 3"]

    @staticmethod
    def of(servicer: Servicer, world: World) -> "Truth":
        now = Coordinates.of(world.physics)
        base = now.base.rotation
        pads = pad_faces(servicer, link_poses(servicer, now.angles))
        return Truth(
            world,
            now.angles,
            now.rates,
            base_velocity=now.base.velocity @ base,
            base_spin=now.base.spin,
            target_pose=now.target_pose,
            target_velocity=now.target.velocity @ base,
            target_spin=now.target_pose.rotation @ now.target.spin,
            pad_positions=jnp.stack([pad.position for pad in pads]),
            pad_rotations=jnp.stack([pad.rotation for pad in pads]),
            pad_forces=world.contacts.force @ base,
        )

    @property
    def distance(self) -> Scalar:
        return norm(self.target_pose.position)

    @property
    def pad_normals(self) -> Float[Array, "2 3"]:
        return self.pad_rotations[..., 2]

    @property
    def in_contact(self) -> Bool[Array, ""]:
        return jnp.all(norm(self.pad_forces) > CONTACT_THRESHOLD)

    @property
    def speeds(self) -> Float[Array, "4"]:
        """The target's speed and spin, then the base's."""
        return norm(
            jnp.stack([self.target_velocity, self.target_spin, self.base_velocity, self.base_spin])
        )
