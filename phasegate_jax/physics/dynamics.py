"""The articulated-body algorithm for a floating base (Featherstone, 2008, chapters 7 and 9).

All spatial quantities are in one inertial frame that, at this instant, lies on the base and moves
with its origin, so nothing is transformed from link to link. Velocity-product accelerations are
summed outwards in the first pass and folded into the bias forces, which spares the second pass a
6 × 6 product per link.
"""

from collections.abc import Sequence
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np

from phasegate_jax.physics.interface import Scalar, Target, Vector
from phasegate_jax.physics.kinematics import FreeBody, Joints, Pose, joint_axis
from phasegate_jax.physics.servicer import Body, Link
from phasegate_jax.physics.spatial import (
    Spatial,
    SpatialInertia,
    cross,
    force_at,
    motion_cross,
    quaternion_matrix,
    solve_positive,
    spatial_inertia,
    symmetric,
    turned,
    velocity_at,
)


class Motion(NamedTuple):
    """A link after the first pass."""

    pose: Pose
    axis: Spatial
    velocity: Spatial
    drift: Spatial  # its acceleration if the base's and all joints' were zero


class Articulated(NamedTuple):
    """A body with all that hangs from it: force = inertia @ acceleration + bias."""

    inertia: SpatialInertia
    bias: Spatial

    def plus(self, other: "Articulated") -> "Articulated":
        return Articulated(self.inertia + other.inertia, self.bias + other.bias)


class Response(NamedTuple):
    """A joint after the second pass: its acceleration is free - coupling @ its parent's."""

    free: Scalar
    coupling: Spatial


def velocity_pass(
    arm: Sequence[Link], poses: Sequence[Pose], base_velocity: Spatial, rates: Joints
) -> list[Motion]:
    """First pass, outwards: each link's velocity and velocity-product acceleration."""
    velocity, drift, motions = base_velocity, jnp.zeros(6), []
    for link, pose, rate in zip(arm, poses, rates, strict=True):
        axis = joint_axis(link, pose)
        drift = drift + motion_cross(velocity, axis * rate)
        velocity = velocity + axis * rate
        motions.append(Motion(pose, axis, velocity, drift))
    return motions


def inertia_pass(
    arm: Sequence[Link], motions: Sequence[Motion], torques: Joints, rotors: Joints, load: Spatial
) -> tuple[Articulated, list[Response]]:
    """Second pass, inwards: the arm as the base feels it, under `load` on its last link."""
    outboard, responses = Articulated(jnp.zeros((6, 6)), -load), []
    for link, motion, torque, rotor in reversed(
        list(zip(arm, motions, torques, rotors, strict=True))
    ):
        inertia, bias = outboard.plus(rigid(link.body, motion.pose, motion.velocity, motion.drift))
        momentum = inertia @ motion.axis
        compliance = 1 / (motion.axis @ momentum + rotor)
        joint = Response(compliance * (torque - motion.axis @ bias), compliance * momentum)
        outboard = Articulated(
            symmetric(inertia - jnp.outer(momentum, joint.coupling)), bias + momentum * joint.free
        )
        responses.append(joint)
    return outboard, responses[::-1]


def acceleration_pass(
    motions: Sequence[Motion], responses: Sequence[Response], base_acceleration: Spatial
) -> Joints:
    """Third pass, outwards: the joints' accelerations."""
    acceleration, joints = base_acceleration, []
    for motion, response in zip(motions, responses, strict=True):
        joints.append(response.free - response.coupling @ acceleration)
        acceleration = acceleration + motion.axis * joints[-1]
    return jnp.stack(joints)


def rigid(body: Body, pose: Pose, velocity: Spatial, drift: Spatial) -> Articulated:
    """A body's inertia, and by Newton and Euler the force that accelerates it by `drift`."""
    # Splitting off the isotropic part leaves one rank-one term for a link that is round.
    isotropic = np.median(np.diag(body.inertia))
    rest = pose.rotation @ (body.inertia - isotropic * np.eye(3)) @ pose.rotation.T
    inertia = isotropic * np.eye(3) + symmetric(rest)
    com, spin = pose.point(body.com), velocity[:3]
    force = body.mass * (velocity_at(drift, com) + cross(spin, velocity_at(velocity, com)))
    torque = inertia @ drift[:3] + cross(spin, inertia @ spin)
    return Articulated(spatial_inertia(body.mass, com, inertia), force_at(com, force, torque))


def free_step(body: Body, state: FreeBody, load: Spatial, timestep: float) -> FreeBody:
    """A lone rigid body one step on, under a load at its origin and along its own axes."""
    torque = load[:3] - cross(body.com, load[3:])

    def angular(spin: Vector) -> Vector:
        """Euler's equations."""
        return solve_positive(body.inertia, torque - cross(spin, body.inertia @ spin))

    # At the start of the step the gyroscopic term would pump energy into a free tumble.
    midpoint = state.spin + 0.5 * timestep * angular(state.spin)
    rate = angular(midpoint)
    swing = cross(rate, body.com) + cross(midpoint, cross(midpoint, body.com))
    return advanced(state, rate, load[3:] / body.mass - swing, timestep)


def target_body(target: Target) -> Body:
    axes = np.eye(3) if target.axes is None else quaternion_matrix(target.axes)
    return Body(target.mass, target.com, (axes * target.inertia[None]) @ axes.T)


def advanced(body: FreeBody, angular: Vector, linear: Vector, dt: float) -> FreeBody:
    """One step on, under accelerations given in the body's own frame."""
    velocity, spin = body.velocity + dt * (body.rotation @ linear), body.spin + dt * angular
    return FreeBody(
        body.position + dt * velocity, turned(body.quaternion, dt * spin), velocity, spin
    )
