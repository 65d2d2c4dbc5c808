import functools

import jax
import jax.numpy as jnp
import mujoco
import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from worlds import SERVICER, c_world, coordinates, make_target

from phasegate_jax.fusion import fuse
from phasegate_jax.physics.clearance import clearance
from phasegate_jax.physics.interface import PhysicsState
from phasegate_jax.physics.scene import default_scene
from phasegate_jax.physics.shapes import surface
from phasegate_jax.physics.spatial import norm, quaternion_matrix, small_turn, solve_positive

SIZES = {"box": (0.4, 0.5, 0.6), "cylinder": (0.5, 0.5, 0.7), "sphere": (0.5, 0.5, 0.5)}


def test_scene_has_the_stated_figures():
    model = mujoco.MjModel.from_xml_string(default_scene())
    arm = 1.697 + 1.377 + 1.164 + 1.164 + 0.930 + 0.678 + 0.678 + 0.500 + 0.3
    assert SERVICER.mass == pytest.approx(200 + 2 * arm)
    assert (model.nq, model.nv, model.nu, model.neq) == (28, 26, 20, 0)
    assert not model.opt.gravity.any()
    np.testing.assert_array_equal(SERVICER.torque_limit, ([39] * 4 + [13] * 3) * 2)
    np.testing.assert_array_equal(SERVICER.upper[[1, 3, 5]], [2.24, 2.57, 2.09])
    np.testing.assert_array_equal(SERVICER.wrench_limit, [10] * 3 + [5] * 3)
    free = [*range(6), *range(20, 26)]
    assert not model.dof_damping[free].any()
    assert not model.dof_armature[free].any()


def test_stowed_servicer_clears_the_sphere_that_the_cube_sweeps():
    swept = make_target("sphere", [0.5 * np.sqrt(3)] * 3)
    model, data = c_world(*coordinates(position=(SERVICER.standoff, 0, 0)), swept, "sphere")
    target = model.geom("target").id
    assert (
        min(mujoco.mj_geomDistance(model, data, g.id, target, 1, None) for g in SERVICER.geoms)
        > 0.05
    )


@pytest.mark.parametrize("shape", SIZES)
def test_inertia_is_that_of_mujocos_compiler(shape):
    x, y, z = np.array(SIZES[shape]) / 2
    size = {"box": f"{x} {y} {z}", "cylinder": f"{x} {z}", "sphere": f"{x}"}[shape]
    geom = f'<geom type="{shape}" size="{size}" mass="35"/>'
    xml = f"<mujoco><worldbody><body>{geom}</body></worldbody></mujoco>"
    expected = mujoco.MjModel.from_xml_string(xml).body_inertia[1]
    np.testing.assert_allclose(make_target(shape, SIZES[shape]).inertia, expected, rtol=1e-6)


@pytest.mark.parametrize("shape", SIZES)
def test_clearances_match_mujocos_distances(shape):
    rng, target = np.random.default_rng(0), make_target(shape, SIZES[shape])
    ours = jax.jit(fuse(functools.partial(clearance, SERVICER, shape)))
    model, data = c_world(*coordinates(), target, shape)
    body, hits = model.geom("target").id, 0

    def distance(pairs):
        return min(mujoco.mj_geomDistance(model, data, a, b, 2, None) for a, b in pairs)

    for _ in range(200):
        attitude = Rotation.random(rng=rng).as_quat(scalar_first=True)
        angles = np.clip(
            SERVICER.stowed + 0.7 * rng.normal(size=14), SERVICER.lower, SERVICER.upper
        )
        data.qpos, _ = coordinates(angles, [1.2, 0, 0] + 0.25 * rng.normal(size=3), attitude)
        mujoco.mj_forward(model, data)
        gaps = ours(
            PhysicsState(jnp.asarray(data.qpos), jnp.zeros(26), jnp.zeros(6), jnp.zeros(0)),
            target,
            None,
        )
        to_target = distance((g.id, body) for g in SERVICER.geoms if g not in SERVICER.pads)
        within = distance((a.id, b.id) for a, b in SERVICER.pairs)
        if to_target > -0.02:
            # Against an edge of the hull the gap is a lower bound; elsewhere it is exact.
            least = min(to_target - 0.002, distance([(model.geom("hull").id, body)]) - 0.05)
            assert least < min(gaps.target, gaps.hands) < to_target + 0.002
        if within > 0:  # a pad's bounding sphere is up to its radius too large
            assert within - 0.07 < gaps.servicer < within + 0.002
        touching = [c for c in data.contact if body not in c.geom and c.dist < -0.002]
        assert not touching or gaps.servicer <= 0
        hits += to_target < 0
    assert 20 < hits < 180


@pytest.mark.parametrize("shape", SIZES)
def test_normal_is_the_gradient_of_the_distance_and_finite_at_the_centre(shape):
    half = jnp.array(SIZES[shape]) / 2
    points = jnp.asarray(np.random.default_rng(0).uniform(-0.5, 0.5, (200, 3)))
    slope = jax.grad(lambda point: surface(shape, half, point), has_aux=True)
    np.testing.assert_allclose(*jax.vmap(slope)(points), atol=1e-5)
    assert np.isfinite(slope(jnp.zeros(3))).all()
    assert np.isfinite(jax.grad(norm)(jnp.zeros(3))).all()


def test_small_turn_and_linear_solve_match_scipy_and_numpy():
    rng = np.random.default_rng(0)
    turn, root, rhs = np.array([0.3, -0.2, 0.3]), rng.normal(size=(6, 12)), rng.normal(size=6)
    np.testing.assert_allclose(
        quaternion_matrix(small_turn(turn)), Rotation.from_rotvec(turn).as_matrix(), atol=1e-6
    )
    got = solve_positive(jnp.asarray(root @ root.T), jnp.asarray(rhs))
    np.testing.assert_allclose(got, np.linalg.solve(root @ root.T, rhs), atol=1e-5)
