"""What the actor's network reads: the observation and the controller's memory, recast as errors.

Nothing here comes from the true state. The servicer's own kinematics are known; of the target,
only a guess at its half width.
"""

from collections.abc import Sequence

import jax.numpy as jnp
import mujoco
import numpy as np
from jaxtyping import Array, Float

from phasegate_jax.envs.actions import Action, proximity
from phasegate_jax.envs.config import ControllerConfig
from phasegate_jax.envs.estimator import Estimate
from phasegate_jax.envs.mirrors import Block, Kind
from phasegate_jax.envs.reaching import faces_of, reach_of
from phasegate_jax.envs.sensors import Observation
from phasegate_jax.physics.kinematics import Pose, geom_pose, link_poses
from phasegate_jax.physics.servicer import Servicer
from phasegate_jax.physics.shapes import surface
from phasegate_jax.physics.spatial import norm


def feature_blocks(
    servicer: Servicer,
    config: ControllerConfig,
    seen: Observation,
    target: Estimate,
    command: Action,
) -> list[Block]:
    """Each scaled to be of order one. `command` is the action filter's state."""
    faces, links = faces_of(config, seen, target), link_poses(servicer, seen.angles)
    normals, free = faces.normals, 1 - target.grip
    arms = [reach_of(servicer, seen, target, links, side, faces) for side in (0, 1)]
    offsets, tilts, slips = (
        jnp.stack([getattr(arm, name) for arm in arms]) for name in ("offset", "tilt", "slip")
    )
    cube = (target.pose, config.assumed_half_width_m)
    gaps = jnp.stack([_gaps(servicer, links, joints, *cube) for joints in servicer.arm_joints])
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
        Block(Kind.SCALARS, phase, "phase"),
        Block(Kind.POLAR, 2 * normals),
        Block(Kind.POLAR, jnp.tanh(offsets / 0.2) * 2),
        Block(Kind.POLAR, 2 * tilts),
        Block(Kind.POLAR, jnp.tanh(slips / 0.2) * 2),
        Block(Kind.POLAR, jnp.tanh(seen.pad_forces / 40) * 2),
        Block(Kind.SCALARS, jnp.concatenate([touch, free * jnp.tanh(gaps / 0.15)], axis=-1)),
        Block(Kind.JOINTS, jnp.tanh((seen.angles - servicer.stowed) / 2) * 4),
        Block(Kind.JOINTS, jnp.tanh(seen.rates / 1.5) * 3),
        Block(Kind.JOINTS, jnp.tanh(jnp.concatenate([arm.step for arm in arms])) * 3, "step"),
        Block(Kind.JOINTS, jnp.tanh(5 * jnp.concatenate([arm.balance for arm in arms])) * 3),
        Block(Kind.POLAR, jnp.tanh(faces.off_centre / 0.04) * 2),
        Block(Kind.JOINTS, 4 * jnp.concatenate([arm.squeeze for arm in arms]), "squeeze"),
        *action_blocks(command),
    ]


def action_blocks(action: Action) -> list[Block]:
    return [
        Block(Kind.JOINTS, action[:-6]),
        Block(Kind.POLAR, action[-6:-3]),
        Block(Kind.AXIAL, action[-3:]),
    ]


def reaching_hint(layout: Sequence[Block], features: Float[Array, " features"]) -> Action:
    """A crude action, from the features: inside the gate, move to the faces and press a little."""
    pieces = jnp.split(features, np.cumsum([block.values.size for block in layout])[:-1])
    named = {block.name: piece for block, piece in zip(layout, pieces, strict=True)}
    return jnp.pad(named["phase"][0] * (0.8 * named["step"] + 0.15 * named["squeeze"]), (0, 6))


def joined(blocks: Sequence[Block]) -> Float[Array, " n"]:
    return jnp.concatenate([block.values.ravel() for block in blocks])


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
