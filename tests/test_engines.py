import jax
import jax.numpy as jnp
import mujoco
import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from worlds import (
    ENGINES,
    GRASP,
    JAX_ENGINES,
    SERVICER,
    SUBSTEPS,
    TIMESTEP,
    c_world,
    coordinates,
    make_target,
    momentum,
    run,
    run_c,
    squeeze,
)

from phasegate_jax.physics.engines import make_engine
from phasegate_jax.physics.interface import PadVariation, PhysicsState
from phasegate_jax.physics.scene import default_scene

NEAR = GRASP + 0.04 * (SERVICER.stowed - GRASP)  # pads about a centimetre off the faces


def flailing(seed, steps, stowed=SERVICER.stowed, base=3.0):
    rng = np.random.default_rng(seed)
    arms = stowed + 0.15 * rng.normal(size=(steps, len(stowed)))
    return np.hstack([arms, base * rng.normal(size=(steps, 6))])


@pytest.mark.parametrize("engine", ENGINES)
def test_free_flight_follows_c_mujoco(engine):
    target = make_target(size=(0.4, 0.5, 0.6), mass=60, com=(0.05, -0.03, 0.02))
    qpos, qvel = coordinates(spin=(0.2, -0.3, 0.25))
    qvel[:6] = [0.02, 0.01, -0.03, 0.2, -0.1, 0.15]
    controls = flailing(0, 20)
    states, _ = run(engine, qpos, qvel, target, controls)
    _, data = run_c(qpos, qvel, target, controls)
    assert np.abs(data.qpos - qpos)[7:21].max() > 0.02
    np.testing.assert_allclose(states.qpos[-1, :21], data.qpos[:21], atol=2e-5)
    np.testing.assert_allclose(states.qvel[-1, :20], data.qvel[:20], atol=2e-5)
    # The engines differ by O(dt) in how they integrate the gyroscopic torque.
    np.testing.assert_allclose(states.qpos[-1, 21:], data.qpos[21:], atol=2e-4)


def test_freeflyer_takes_its_robot_from_the_model():
    spec = mujoco.MjSpec.from_string(default_scene())
    spec.body("base").mass, spec.body("base").ipos = 90, [0.05, -0.02, 0.03]
    spec.body("left_link3").pos, spec.body("right_link5").inertia = (
        [0.02, 0.03, 0.25],
        [0.02, 0.03, 0.04],
    )
    spec.joint("left_joint4").axis, spec.joint("left_joint4").pos = [0.6, 0.8, 0], [0.01, 0, 0.02]
    spec.joint("right_joint1").damping[0] = 3.0
    spec.compile()
    start, controls, mjcf = (*coordinates(), make_target()), flailing(1, 10), spec.to_xml()
    states, _ = run("freeflyer", *start, controls, mjcf=mjcf)
    np.testing.assert_allclose(
        states.qpos[-1], run_c(*start, controls, mjcf=mjcf)[1].qpos, atol=2e-5
    )
    assert np.abs(states.qpos[-1] - run_c(*start, controls)[1].qpos).max() > 1e-3


@pytest.mark.parametrize("engine", JAX_ENGINES)
def test_saturated_motors_and_joint_stops_follow_c_mujoco(engine):
    control = np.concatenate([SERVICER.stowed, [50, 0, 0, 0, 0, -50]])
    control[[0, 12]] += 3, 4  # one joint turns freely, the other runs into its stop
    start = (*coordinates(), make_target())
    states, _ = run(engine, *start, [control] * 15)
    _, data = run_c(*start, [control] * 15)
    assert states.qpos[-1, 19] == pytest.approx(2.09, abs=0.01)
    np.testing.assert_allclose(states.qpos[-1], data.qpos, atol=0.02)
    np.testing.assert_allclose(states.wrench[-1], [10, 0, 0, 0, 0, -5], atol=1e-4)


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize(
    ("shape", "com"),
    [("box", (0, 0, 0)), ("box", (0.05, 0, -0.04)), ("cylinder", (0, 0, 0)), ("sphere", (0, 0, 0))],
)
def test_scripted_grasp_ends_where_c_mujoco_does(engine, shape, com):
    start = (*coordinates(NEAR, (1.2, 0, 0), spin=(0.1, 0, 0.12)), make_target(shape, com=com))
    controls = [squeeze()] * 30
    states, contacts = run(engine, *start, controls, shape)
    model, data = run_c(*start, controls, shape)
    # A round target rolls between the pads, most of all on MJX's fixed spheres. It also sinks
    # further into freeflyer's springs, as only one of them touches it.
    slack = 1 if shape == "box" else {"freeflyer": 2, "mjx": 4, "mujoco": 1}[engine]
    np.testing.assert_allclose(states.qpos[-1, 21:24], data.qpos[21:24], atol=0.005 * slack)
    np.testing.assert_allclose(states.qpos[-1, 24:], data.qpos[24:], atol=0.015 * slack)
    np.testing.assert_allclose(states.qpos[-1, 7:21], data.qpos[7:21], atol=0.04 * slack)
    assert np.linalg.norm(states.qvel[-1, -3:]) < 0.04  # from 0.16

    mujoco.mj_rnePostConstraint(model, data)
    on_pads = data.cfrc_ext[[model.body("left_pad").id, model.body("right_pad").id], 3:]
    assert on_pads[0, 1] > 20
    np.testing.assert_allclose(contacts.force[-1], on_pads, atol=1.5 * slack)
    assert np.all(contacts.least[-1] > 20)
    assert np.all(contacts.peak[-1] < 40)
    assert np.min(contacts.clearance) > 0


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize(("mass", "friction"), [(20, 0.3), (80, 0.6)])
def test_a_slipping_target_slows_by_coulombs_law(engine, mass, friction):
    target = make_target(mass=mass, friction=friction)
    settled, _ = run(engine, *coordinates(NEAR, (1.2, 0, 0)), target, [squeeze(10)] * 15)
    qpos, qvel = settled.qpos[-1], settled.qvel[-1].copy()
    qvel[-4] = 1.0
    states, contacts = run(engine, qpos, qvel, target, [squeeze(10)] * 2)
    _, normal, along = np.abs(contacts.force[-1]).sum(axis=0)
    if normal > 1:  # MuJoCo's convex contact lifts a sliding pad off at times
        assert along / normal == pytest.approx(friction, rel=0.15)
    assert 1 - states.qvel[-1, -4] == pytest.approx(0.2 * 20 * friction / mass, rel=0.6)


@pytest.mark.parametrize("engine", ENGINES)
def test_momentum_is_conserved_through_a_grasp(engine):
    target = make_target()
    qpos, qvel = coordinates(NEAR, (1.2, 0, 0), spin=(0.2, 0.1, -0.2))
    qvel[-6:-3] = [0.01, -0.01, 0.005]
    states, contacts = run(engine, qpos, qvel, target, [squeeze()] * 50)
    assert contacts.least[-1].min() > 10
    before, after = momentum(qpos, qvel, target), momentum(states.qpos[-1], states.qvel[-1], target)
    for old, new in zip(before, after, strict=True):
        assert np.linalg.norm(new - old) < 0.01 * np.linalg.norm(old)


@pytest.mark.parametrize("engine", ENGINES)
def test_free_tumble_keeps_its_momentum_and_energy_for_30_s(engine):
    target = make_target(size=(0.3, 0.5, 0.8))
    qpos, qvel = coordinates(spin=(0.1, 0.5, 0.2))
    states, _ = run(engine, qpos, qvel, target, [np.append(SERVICER.stowed, np.zeros(6))] * 300)
    spins, inertia = states.qvel[:, -3:], np.asarray(target.inertia)
    attitudes = Rotation.from_quat(states.qpos[:, -4:], scalar_first=True)
    start, tolerance = inertia * qvel[-3:], 1e-3 if engine == "freeflyer" else 1e-2
    assert spins[:, 1].min() < 0  # it flips about its intermediate axis
    assert np.abs(attitudes.apply(spins * inertia) - start).max() < tolerance * np.linalg.norm(
        start
    )
    np.testing.assert_allclose(spins**2 @ inertia, qvel[-3:] @ start, rtol=tolerance)


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize(
    ("angles", "position", "collides"),
    [
        (SERVICER.stowed, (1.2, 0, 0), False),
        (SERVICER.stowed, (1.2, 0.75, 0), True),  # on an arm
        (SERVICER.stowed, (0.64, 0, 0), True),  # on the hull
        (np.tile([0, -1.3, 0, -0.3, 0, 0, 0], 2), (3, 0, 0), True),  # arms crossed
        (np.tile([0, 2.0, 0, 1.6, 0, 0, 0], 2), (3, 0, 0), True),  # arms in the hull
    ],
)
def test_collisions_are_reported(engine, angles, position, collides):
    _, contacts = run(
        engine, *coordinates(angles, position), make_target(), [np.append(angles, np.zeros(6))]
    )
    assert (np.min(contacts.clearance) <= 0) == collides


@pytest.mark.parametrize("engine", JAX_ENGINES)
def test_extended_pads_touch_sooner(engine):
    engine = make_engine(engine, default_scene(), "box", TIMESTEP, SUBSTEPS)
    qpos, qvel = coordinates(NEAR, (1.2, 0, 0))
    state = PhysicsState(
        jnp.asarray(qpos), jnp.asarray(qvel), jnp.zeros(6), jnp.zeros(engine.memory_size)
    )

    def peak(extension):
        pads = PadVariation(extension, jnp.ones(2))
        return engine.step(state, make_target(), jnp.append(NEAR, np.zeros(6)), pads)[1].peak

    short, long = jax.jit(jax.vmap(peak))(jnp.array([0.0, 0.02]))
    assert short.max() < 1e-6 < 1 < long.min()


def test_mjx_constants_follow_the_mass_as_the_compiler_makes_them():
    target = make_target(size=(0.4, 0.5, 0.6), mass=83, com=(0.05, -0.03, 0.02))
    ours = make_engine("mjx", default_scene(), "box", TIMESTEP, SUBSTEPS).model_with(target)
    compiled, _ = c_world(*coordinates(), target)
    for name in ("body_mass", "body_inertia", "body_invweight0", "dof_invweight0"):
        np.testing.assert_allclose(
            getattr(ours, name), getattr(compiled, name), rtol=1e-4, err_msg=name
        )


@pytest.mark.parametrize("name", JAX_ENGINES)
def test_physics_asks_accelerators_for_full_float32(name, monkeypatch):
    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")
    engine = make_engine(name, default_scene(), "box", TIMESTEP, 2)
    state = PhysicsState(jnp.zeros(28), jnp.zeros(26), jnp.zeros(6), jnp.zeros(engine.memory_size))
    traced = jax.jit(engine.step).trace(state, make_target(), jnp.zeros(20))
    products = [
        x
        for x in traced.lower(lowering_platforms=("cuda",)).as_text().splitlines()
        if "stablehlo.dot_general" in x
    ]
    assert products
    assert all("HIGHEST" in line for line in products)
