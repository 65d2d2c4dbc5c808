"""Estimates the caught object's mass, inertia and centre of mass from the record of one capture."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.flatten_util import ravel_pytree
from jax.scipy.spatial.transform import Rotation
from jaxtyping import Array, Float

from phasegate_jax.analysis.impulses import Track, track_of
from phasegate_jax.envs.capture import CaptureEnv
from phasegate_jax.envs.sensors import NOMINAL_NOISE
from phasegate_jax.physics.dynamics import free_step
from phasegate_jax.physics.interface import Scalar, Vector
from phasegate_jax.physics.kinematics import FreeBody
from phasegate_jax.physics.servicer import Body
from phasegate_jax.physics.spatial import cross, turned

_ITERATIONS = 25
_SUBSTEPS = 4
# Wider than the sensors' own, as an impact's moment within its step is unknown.
_NOISE = NOMINAL_NOISE * np.array([1.1, 3, 1, 2])
_JOLT_ERROR = 0.012  # of each step's impulse
_STEADY_ERROR = 2e-5  # N and N·m


class MassProperties(NamedTuple):
    """Along the target's own axes, from the centre that the sensors track."""

    mass: Scalar
    com: Vector
    inertia: Float[Array, "3 3"]  # about the centre of mass


class Identified(NamedTuple):
    estimate: MassProperties
    std: MassProperties  # what the motion does not reveal keeps the wide spread of its prior


class _Unknowns(NamedTuple):
    """Each in standard deviations of its prior, and zero at the prior's mean."""

    mass: Scalar
    com: Vector
    spread: Float[Array, "6"]  # the Cholesky factor of the mass's second moments
    start: Float[Array, "4 3"]  # from the first sighting
    leak: Float[Array, "2 6"]  # errors in the measured impulses: at jolts, and steadily


def identify_target(
    env: CaptureEnv,
    observations: Float[Array, "time observation"],
    controls: Float[Array, "time-1 nu"],
) -> Identified:
    """`controls[k]` are the actuator commands between observations k and k + 1.

    Damped Gauss-Newton descent through the engine's rigid-body dynamics. It can be jitted.
    """
    track = track_of(env.servicer, observations, controls, env.dt)
    guess, unpack = ravel_pytree(_Unknowns(*map(jnp.zeros, [(), 3, 6, (4, 3), (2, 6)])))

    def misfit(x: Array) -> Array:
        return jnp.concatenate([_misfit(unpack(x), track, env.dt), x])

    def descend(carry: tuple[Array, Scalar], _: None) -> tuple[tuple[Array, Scalar], Array]:
        (x, damping), errors, slope = carry, misfit(carry[0]), jax.jacfwd(misfit)(carry[0])
        curvature = slope.T @ slope
        damped = curvature + damping * jnp.diag(jnp.diag(curvature))
        moved = x - jnp.linalg.solve(damped, errors @ slope)
        better = jnp.sum(misfit(moved) ** 2) < jnp.sum(errors**2)
        return (jnp.where(better, moved, x), damping * jnp.where(better, 0.2, 5)), curvature

    with jax.default_matmul_precision("highest"):
        (best, _), curvatures = jax.lax.scan(descend, (guess, jnp.ones(())), length=_ITERATIONS)
        covariance = jnp.linalg.inv(curvatures[-1])
        std = jax.tree.map(
            lambda slope: jnp.sqrt(jnp.einsum("...i,ij,...j", slope, covariance, slope)),
            jax.jacfwd(lambda x: _properties(unpack(x)))(best),
        )
    return Identified(_properties(unpack(best)), std)


def _properties(x: _Unknowns) -> MassProperties:
    """The prior: 35 kg within a factor of 7, and a body that is possible at any values."""
    mass = 35 * jnp.exp(2 * x.mass)
    shear = jnp.eye(3).at[np.tril_indices(3, -1)].set(0.5 * x.spread[3:])
    factor = 0.15 * jnp.exp(0.7 * x.spread[:3, None]) * shear
    moments = mass * factor @ factor.T
    return MassProperties(mass, 0.1 * x.com, jnp.trace(moments) * np.eye(3) - moments)


def _misfit(x: _Unknowns, track: Track, dt: float) -> Array:
    jolts = jnp.linalg.norm(track.impulse, axis=1, keepdims=True)
    leaks = _JOLT_ERROR * jolts * x.leak[:1] + _STEADY_ERROR * dt * (jolts > 0) * x.leak[1:]
    path = _flown(Body(*_properties(x)), _start(track, x.start), track.impulse + leaks, dt)
    rotation = jax.vmap(lambda state: state.rotation)(path)
    spin = jnp.einsum("tij,tj->ti", rotation, path.spin)
    errors = (
        path.position - track.position,
        (rotation.mT[:, :2] - track.axes) / np.sqrt(2),
        path.velocity - track.velocity,
        spin - track.spin,
    )
    return jnp.concatenate([(e / noise).ravel() for e, noise in zip(errors, _NOISE, strict=True)])


def _start(track: Track, deviations: Float[Array, "4 3"]) -> FreeBody:
    position, turn, velocity, spin = _NOISE[:, None] * deviations
    axes = jnp.stack([*track.axes[0], cross(*track.axes[0])], axis=1)
    attitude = turned(jnp.roll(Rotation.from_matrix(axes).as_quat(), 1), turn)
    return FreeBody(
        track.position[0] + position,
        attitude,
        track.velocity[0] + velocity,
        track.spin[0] @ axes + spin,
    )


def _flown(body: Body, start: FreeBody, impulses: Float[Array, "steps 6"], dt: float) -> FreeBody:
    def substep(state: FreeBody, load: Array) -> tuple[FreeBody, FreeBody]:
        middle = state.position + 0.5 * dt / _SUBSTEPS * state.velocity
        torque = load[:3] - cross(middle, load[3:])
        local = (jnp.stack([torque, load[3:]]) @ state.rotation).ravel()
        return free_step(body, state, local, dt / _SUBSTEPS), state

    loads = jnp.pad(jnp.repeat(impulses / dt, _SUBSTEPS, axis=0), ((0, 1), (0, 0)))
    return jax.tree.map(lambda x: x[::_SUBSTEPS], jax.lax.scan(substep, start, loads)[1])
