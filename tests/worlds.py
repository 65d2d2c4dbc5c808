"""Helpers that set worlds up and run them, on our engines and on C MuJoCo called directly."""

import functools

import jax
import jax.numpy as jnp
import mujoco
import numpy as np

from phasegate_jax.physics.engines import make_engine
from phasegate_jax.physics.interface import PhysicsState, Target
from phasegate_jax.physics.scene import compile_with_target, default_scene, scene_spec
from phasegate_jax.physics.servicer import read_servicer
from phasegate_jax.physics.shapes import uniform_inertia

TIMESTEP, SUBSTEPS = 0.005, 20
JAX_ENGINES = ["freeflyer", "mjx"]
ENGINES = [*JAX_ENGINES, "mujoco"]
SERVICER = read_servicer(scene_spec(default_scene(), "box", TIMESTEP).compile())
GRASP = np.tile(
    [0, -0.462, 0, -2.219, 0, 0.325, 0], 2
)  # pads on the faces of a cube at the standoff


def make_target(shape="box", size=(0.5, 0.5, 0.5), mass=35.0, com=(0, 0, 0), friction=0.8):
    half, mass = jnp.asarray(size) / 2, jnp.asarray(mass, float)
    inertia = uniform_inertia(shape, half, mass)
    return Target(half, mass, jnp.asarray(com, float), inertia, jnp.asarray(friction, float))


def coordinates(angles=SERVICER.stowed, position=(3, 0, 0), attitude=(1, 0, 0, 0), spin=(0, 0, 0)):
    qpos = np.concatenate([[0, 0, 0, 1, 0, 0, 0], angles, position, attitude])
    return qpos, np.concatenate([np.zeros(9 + len(angles)), spin])


@functools.cache
def _stepper(engine, shape, mjcf):
    engine = make_engine(engine, mjcf, shape, TIMESTEP, SUBSTEPS)
    return engine, jax.jit(engine.step)


def run(engine, qpos, qvel, target, controls, shape="box", mjcf=None):
    """The states and contacts after each control step, stacked."""
    engine, step = _stepper(engine, shape, mjcf or default_scene())
    state = PhysicsState(
        jnp.asarray(qpos), jnp.asarray(qvel), jnp.zeros(6), jnp.zeros(engine.memory_size)
    )
    history = []
    for control in controls:
        state, contacts = step(state, target, jnp.asarray(control, float))
        history.append((state, contacts))
    return jax.tree.map(lambda *xs: np.stack(xs), *history)


def c_world(qpos, qvel, target, shape="box", mjcf=None):
    spec = scene_spec(mjcf or default_scene(), shape, TIMESTEP)
    model = compile_with_target(spec, shape, jax.device_get(target))
    data = mujoco.MjData(model)
    data.qpos, data.qvel = qpos, qvel
    mujoco.mj_forward(model, data)
    return model, data


def run_c(qpos, qvel, target, controls, shape="box", mjcf=None):
    model, data = c_world(qpos, qvel, target, shape, mjcf)
    names = [model.joint(j).name for j in range(1, model.njnt - 1)]
    names += [f"{kind}_{axis}" for kind in ("thrust", "wheel") for axis in "xyz"]
    for control in controls:
        for name, value in zip(names, control, strict=True):
            data.actuator(name).ctrl = value
        mujoco.mj_step(model, data, SUBSTEPS)
    return model, data


def momentum(qpos, qvel, target):
    """Linear and angular momentum of everything about the origin, as C MuJoCo computes them."""
    model, data = c_world(qpos, qvel, target)
    mujoco.mj_subtreeVel(model, data)
    linear = model.body_subtreemass[0] * data.subtree_linvel[0]
    return linear, data.subtree_angmom[0] + np.cross(data.subtree_com[0], linear)


def squeeze(force=30.0):
    """Joint targets that press the pads of GRASP inwards, and idle base commands."""
    model, data = c_world(*coordinates(GRASP), make_target())
    jacobian = np.zeros((3, model.nv))
    mujoco.mj_jacGeom(model, data, jacobian, None, model.geom("left_pad").id)
    torques = np.tile(-force * jacobian[1, 6:13], 2)
    return np.concatenate([GRASP + torques / SERVICER.kp, np.zeros(6)])
