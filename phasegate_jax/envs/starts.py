"""Turns uniform random numbers into a scenario's target, starting state and sensors."""

import itertools
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float
from scipy.spatial.transform import Rotation

from phasegate_jax.envs.scenario import Scenario, SensorScenario
from phasegate_jax.envs.sensors import Sensor
from phasegate_jax.envs.targets import TargetScenario
from phasegate_jax.physics.hull import Hull
from phasegate_jax.physics.interface import Scalar, Target, Vector
from phasegate_jax.physics.kinematics import Coordinates, FreeBody
from phasegate_jax.physics.servicer import Servicer
from phasegate_jax.physics.shapes import uniform_inertia
from phasegate_jax.physics.spatial import Quaternion, cross, norm, quaternion_matrix
from phasegate_jax.settings import Bounds

Draws = Float[Array, " draws"]

_REDRAWS = 4


class Start(NamedTuple):
    target: Target
    coordinates: Coordinates
    sensor: Sensor | None  # None stands for the nominal one


def draw_layout(scenario: Scenario) -> dict[str, range]:
    """Which numbers decide what. Those that every scenario has come first, and keep their place."""
    target, sensors = scenario.target, scenario.sensors
    counts = {
        "attitude": 3,
        "spin": 4,
        "drift": 4,
        "distance": 1,
        "sideways": 3,
        "mass": 1,
        "friction": 1,
        "com": 3,
        "size": 3,
        "round": int(target.shape == "box-or-cylinder"),
        "com_share": 3 * bool(target.max_com_offset_share),
        "redraws": 3 * _REDRAWS * bool(target.max_half_diagonal_m),
    } | {
        name: len(bounds) * any(low < high for low, high in bounds)
        for name, bounds in _sensor_ranges(sensors).items()
    }
    edges = itertools.accumulate(counts.values(), initial=0)
    return dict(zip(counts, itertools.starmap(range, itertools.pairwise(edges)), strict=True))


def draw_count(scenario: Scenario) -> int:
    return sum(map(len, draw_layout(scenario).values()))


def draw_start(scenario: Scenario, servicer: Servicer, draws: Draws, dt: float) -> Start:
    """`draws` are in [0, 1). The servicer starts stowed and at rest."""
    named = {name: draws[at.start : at.stop] for name, at in draw_layout(scenario).items()}
    target, attitude = _target(scenario.target, named), _uniform_attitude(named["attitude"])
    ahead = servicer.standoff + _within(named["distance"], scenario.start.beyond_standoff_m)
    position = jnp.concatenate([ahead, _signed(named["sideways"], scenario.start.max_sideways_m)])
    spin = _spin(scenario.target, named["spin"])
    # The drift is that of the centre of mass, about which the geometric centre swings.
    drift = _signed(named["drift"], scenario.target.max_drift_m_s)
    velocity = drift - quaternion_matrix(attitude) @ cross(spin, target.com)
    coordinates = Coordinates(
        FreeBody(jnp.zeros(3), jnp.asarray(np.eye(4)[0]), jnp.zeros(3), jnp.zeros(3)),
        jnp.asarray(servicer.stowed),
        jnp.zeros(servicer.joints),
        FreeBody(position, attitude, velocity, spin),
    )
    return Start(target, coordinates, _sensor(scenario.sensors, named, dt))


def _within(draws: Draws, *bounds: Bounds) -> Float[Array, " n"]:
    low, high = np.array(bounds).T
    return low + (high - low) * draws[: len(low)] if len(draws) else jnp.asarray(low)


def _signed(draws: Draws, bounds: Bounds) -> Float[Array, " n"]:
    """The first number draws a bound, and the others values within ± that."""
    return _within(draws, bounds)[0] * (2 * draws[1:] - 1)


def _target(ranges: TargetScenario, named: dict[str, Draws]) -> Target:
    shape = ranges.geometry
    is_round = jnp.where(named["round"][0] < 0.5, 1.0, 0.0) if len(named["round"]) else None
    half_size = _half_size(ranges, jnp.concatenate([named["size"], named["redraws"]]), is_round)
    if ranges.mass_distribution == "log-uniform":
        lightest, heaviest = np.log(ranges.mass_kg)
        mass = jnp.exp(_within(named["mass"], (lightest, heaviest)))[0]
    else:
        mass = _within(named["mass"], ranges.mass_kg)[0]
    com = _within(named["com"], *ranges.com_offset_m)
    if ranges.max_com_offset_share:
        com += 2 * ranges.max_com_offset_share * half_size * (2 * named["com_share"] - 1)
    tensor = ranges.inertia_per_kg
    if isinstance(shape, Hull):
        com, tensor = com + shape.centroid, shape.inertia_per_kg if tensor is None else tensor
    if tensor is None:
        inertia, axes = uniform_inertia(shape, half_size, mass, is_round), None
    else:
        moments, axes = _principal(tensor)
        inertia = mass * moments
    friction = _within(named["friction"], ranges.friction)[0]
    return Target(half_size, mass, com, inertia, friction, axes, is_round)


def _half_size(ranges: TargetScenario, draws: Draws, is_round: Scalar | None) -> Vector:
    """The first candidate that is small enough, or else the smallest size there is."""
    chosen = None
    for candidate in reversed([*draws.reshape(-1, 3), jnp.zeros(3)]):
        size = _within(candidate, *ranges.size)
        x, y, z = (size[index] / 2 for index in ranges.axis_sizes)
        half, diagonal = jnp.stack([x, y, z]), norm(size) / 2
        if is_round is not None:
            half = jnp.where(is_round > 0, jnp.stack([x, x, z]), half)
            diagonal = jnp.where(is_round > 0, norm(jnp.stack([x, z])), diagonal)
        if chosen is not None and ranges.max_half_diagonal_m:
            half = jnp.where(diagonal <= ranges.max_half_diagonal_m, half, chosen)
        chosen = half
    assert chosen is not None
    return chosen


def _principal(tensor: np.ndarray) -> tuple[np.ndarray, Quaternion]:
    moments, axes = np.linalg.eigh(tensor)
    # A thin plate's rounded figures may put it just past the triangle inequality.
    moments[2] = min(moments[2], (moments[0] + moments[1]) * (1 - 1e-5))
    turn = Rotation.from_matrix(axes * np.linalg.det(axes))
    return moments, jnp.asarray(turn.as_quat(scalar_first=True))


def _spin(ranges: TargetScenario, draws: Draws) -> Vector:
    if not ranges.spin_is_norm:
        return _signed(draws, ranges.spin)
    if ranges.spin_axis:
        axis = jnp.asarray(np.array(ranges.spin_axis) / np.linalg.norm(ranges.spin_axis))
    else:
        axis = quaternion_matrix(_uniform_attitude(draws[1:]))[0]
    return _within(draws, ranges.spin)[0] * axis


def _sensor_ranges(sensors: SensorScenario) -> dict[str, tuple[Bounds, ...]]:
    return {"noise": sensors.noise, "bias": sensors.bias, "latency": (sensors.latency_s,)}


def _sensor(sensors: SensorScenario, named: dict[str, Draws], dt: float) -> Sensor | None:
    if sensors == SensorScenario():
        return None
    noise, bias, latency = (_within(named[k], *x) for k, x in _sensor_ranges(sensors).items())
    return Sensor.blank(noise, bias.reshape(4, 3), latency[0] / dt, sensors.latency_s[1] / dt)


def _uniform_attitude(draws: Float[Array, "3"]) -> Quaternion:
    """Shoemake's map from the unit cube to the uniform distribution on SO(3)."""
    radii, angles = jnp.sqrt(jnp.stack([1 - draws[0], draws[0]])), 2 * np.pi * draws[1:]
    return jnp.concatenate([radii * jnp.sin(angles), radii * jnp.cos(angles)])
