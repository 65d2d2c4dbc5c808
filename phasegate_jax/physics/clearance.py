"""Gaps between the parts that must not touch. Both JAX engines detect collisions by these."""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import mujoco
import numpy as np

from phasegate_jax.physics.interface import (
    Clearance,
    PadVariation,
    PhysicsState,
    Scalar,
    Shape,
    Target,
    Vector,
)
from phasegate_jax.physics.kinematics import Coordinates, Pose, geom_pose, link_poses
from phasegate_jax.physics.servicer import Geom, Servicer
from phasegate_jax.physics.shapes import reach, surface

_BISECTIONS = 5


class Capsule(NamedTuple):
    start: Vector
    span: Vector
    radius: float


class Solid(NamedTuple):
    pose: Pose
    half_size: Vector
    round: Scalar | None = None


def clearance(
    servicer: Servicer, shape: Shape, state: PhysicsState, target: Target, pads: PadVariation | None
) -> Clearance:
    coordinates = Coordinates.of(state)
    links = link_poses(servicer, coordinates.angles)
    parts = {geom: _primitive(geom, geom_pose(geom, links)) for geom in servicer.geoms}
    body = Solid(coordinates.target_pose, target.half_size, target.round)
    to_target = {
        geom: _gap(part, body, shape) for geom, part in parts.items() if geom not in servicer.pads
    }
    hands = [max((g for g in to_target if g.link <= pad.link), key=_link) for pad in servicer.pads]
    return Clearance(
        target=_least([gap for geom, gap in to_target.items() if geom not in hands]),
        hands=_least([to_target[geom] for geom in hands]) - (pads.extension if pads else 0),
        servicer=_least([_gap(parts[b], parts[a], "box") for a, b in servicer.pairs]),
    )


def _link(geom: Geom) -> int:
    return geom.link


def _least(gaps: list[Scalar]) -> Scalar:
    return jnp.min(jnp.stack(gaps))


def _primitive(geom: Geom, pose: Pose) -> Capsule | Solid:
    """A flat cylinder is bounded by a sphere, and a long one by a capsule. Others are exact."""
    if geom.type == mujoco.mjtGeom.mjGEOM_BOX:
        return Solid(pose, jnp.asarray(geom.size))
    if geom.type == mujoco.mjtGeom.mjGEOM_CAPSULE or geom.size[1] > geom.size[0]:
        half = np.array([0, 0, geom.size[1]])
        return Capsule(pose.point(-half), pose.rotation @ (2 * half), geom.size[0])
    return Capsule(pose.position, jnp.zeros(3), float(np.hypot(*geom.size[:2])))


def _gap(part: Capsule | Solid, other: Capsule | Solid, other_shape: Shape) -> Scalar:
    if isinstance(other, Solid):
        if isinstance(part, Solid):
            return _box_to_solid(part, other, other_shape)
        return _segment_to_solid(other_shape, part.start, part.span, other) - part.radius
    if isinstance(part, Solid):
        return _gap(other, part, "box")
    return _segment_to_segment(*part[:2], *other[:2]) - (part.radius + other.radius)


@functools.partial(jax.jit, static_argnums=0)
def _segment_to_solid(shape: Shape, start: Vector, span: Vector, solid: Solid) -> Scalar:
    """The distance is convex along the segment, so bisection on its slope brackets the minimum."""
    start, span = solid.pose.local(start), span @ solid.pose.rotation
    low, width = jnp.zeros(()), 1.0
    for _ in range(_BISECTIONS):
        width /= 2
        _, normal = surface(shape, solid.half_size, start + (low + width) * span, solid.round)
        low = jnp.where(normal @ span < 0, low + width, low)
    return _least(
        [
            surface(shape, solid.half_size, start + t * span, solid.round)[0]
            for t in (low, low + width)
        ]
    )


@jax.jit
def _segment_to_segment(start: Vector, span: Vector, other: Vector, other_span: Vector) -> Scalar:
    offset = start - other
    a, b, c = span @ span + 1e-9, span @ other_span, other_span @ other_span + 1e-9
    d, e = span @ offset, other_span @ offset
    s = jnp.clip((b * e - c * d) / jnp.maximum(a * c - b * b, 1e-12), 0, 1)
    t = jnp.clip((b * s + e) / c, 0, 1)
    s = jnp.clip((b * t - d) / a, 0, 1)
    between = offset + s * span - t * other_span
    return jnp.sqrt(between @ between + 1e-18)


def _box_to_solid(box: Solid, solid: Solid, shape: Shape) -> Scalar:
    """The widest gap along a few separating axes: a lower bound, and exact against a face."""
    offset = solid.pose.position - box.pose.position
    _, outward = surface("box", box.half_size, box.pose.local(solid.pose.position))
    axes = [*box.pose.rotation.T, *solid.pose.rotation.T, box.pose.rotation @ outward]
    gaps = [
        jnp.abs(offset @ axis)
        - reach("box", box.half_size, axis @ box.pose.rotation)
        - reach(shape, solid.half_size, axis @ solid.pose.rotation, solid.round)
        for axis in axes
    ]
    return jnp.max(jnp.stack(gaps))
