"""Pad contact: small spheres against the target's signed distance, with Coulomb friction."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from phasegate_jax.physics.interface import PadVariation, Scalar, Shape, Target, Vector
from phasegate_jax.physics.kinematics import Pose
from phasegate_jax.physics.servicer import Geom
from phasegate_jax.physics.shapes import surface
from phasegate_jax.physics.spatial import Spatial, force_at, norm, velocity_at

Centres = Float[Array | np.ndarray, "spheres 3"]

SPHERES = 7
_STIFFNESS = 4000.0  # N/m per sphere, normal and tangential alike
_DAMPING = 30.0  # N·s/m per sphere
# Explicit springs need this much mass per second of time step; a lighter target gets softer ones.
_STABLE_MASS_RATE = 1500.0


def pad_spheres(pad: Geom) -> tuple[Centres, float]:
    """Centres and radius of the spheres that stand for a disk: one central, the rest at its rim."""
    disk_radius, radius = pad.size[:2]
    angles = np.linspace(0, 2 * np.pi, SPHERES - 1, endpoint=False)
    rim = (disk_radius - radius) * np.stack([np.cos(angles), np.sin(angles), 0 * angles], axis=1)
    return np.vstack([np.zeros(3), rim]).round(12), float(radius)


def varied(centres: Centres, variation: PadVariation | None) -> Centres:
    if variation is None:
        return centres
    across = centres[:, :2] * variation.spread[None]
    return jnp.concatenate([across, centres[:, 2:] + variation.extension], axis=1)


def pad_contact(
    pad: Geom,
    variation: PadVariation | None,
    shape: Shape,
    target: Target,
    pose: Pose,
    velocity: Spatial,
    stretch: Float[Array, "spheres 3"],
    timestep: float,
) -> tuple[Spatial, Float[Array, "spheres 3"]]:
    """The spatial force on a pad, and its friction springs' new stretch.

    Everything is in the target's frame, and `velocity` is the pad's relative to the target.
    """
    centres, radius = pad_spheres(pad)
    if shape != "box":
        # A disk meets a round surface under that surface's centre, so one sphere goes there.
        nearest = pose.local(jnp.zeros(3)) * np.array([1, 1, 0])
        nearest *= jnp.minimum((pad.size[0] - radius) / norm(nearest), 1)
        centres = jnp.concatenate([nearest[None], centres[1:]])
    forces, stretches = zip(
        *(
            _sphere_contact(shape, radius, timestep, target, pose.point(centre), velocity, spring)
            for centre, spring in zip(varied(centres, variation), stretch, strict=True)
        ),
        strict=True,
    )
    return sum(forces[1:], forces[0]), jnp.stack(stretches)


def _felt_mass(target: Target) -> Scalar:
    """A body whose mass is near an axis yields to a pad as a lighter, uniform one would."""
    if target.axes is None:
        return target.mass
    lever = norm(target.half_size) + norm(target.com)
    return jnp.minimum(target.mass, 5 * target.inertia.min() / lever**2)


@functools.partial(jax.jit, static_argnums=(0, 1, 2))
def _sphere_contact(
    shape: Shape,
    radius: float,
    timestep: float,
    target: Target,
    centre: Vector,
    velocity: Spatial,
    stretch: Vector,
) -> tuple[Spatial, Vector]:
    distance, normal = surface(shape, target.half_size, centre, target.round)
    point = centre - radius * normal
    motion = velocity_at(velocity, point)
    separation = motion @ normal
    scale = jnp.minimum(_felt_mass(target) * (1 / (_STABLE_MASS_RATE * timestep)), 1)

    pressure = _STIFFNESS * (radius - distance) - _DAMPING * separation
    pressure = jnp.where(distance < radius, jnp.maximum(pressure, 0), 0)

    slip = motion - separation * normal
    stretch = stretch - (stretch @ normal) * normal + timestep * slip
    drag = _STIFFNESS * stretch + _DAMPING * slip
    held = jnp.minimum(target.friction * pressure / norm(drag), 1)
    force = scale * (pressure * normal - held * drag)
    return force_at(point, force, np.zeros(3)), held * stretch
