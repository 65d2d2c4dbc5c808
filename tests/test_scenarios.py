"""Users' own targets, sensors and sweeps."""

import dataclasses

import jax
import numpy as np
import pytest
import trimesh
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from scipy import stats
from scipy.spatial.transform import Rotation
from worlds import SERVICER, c_world, coordinates, run, run_c

from phasegate_jax import CaptureEnv, InputError, Scenario, Sweep, load_policy, load_scenario
from phasegate_jax.envs.fit import require_fit
from phasegate_jax.envs.sensors import Sensor
from phasegate_jax.envs.starts import draw_count, draw_start
from phasegate_jax.physics.dynamics import target_body
from phasegate_jax.settings import parse

TENSOR = [[1.2, 0.1, -0.2], [0.1, 1.5, 0.05], [-0.2, 0.05, 1.0]]
IDLE = np.concatenate([SERVICER.stowed, np.zeros(6)])


def scenario_of(**tables):
    return parse(Scenario, tables, "test")


def starts(scenario, count, pins=None):
    draws = np.random.default_rng(0).random((count, draw_count(scenario)))
    draws = draws if pins is None else np.where(np.isnan(pins), draws, pins)
    return jax.device_get(jax.vmap(lambda x: draw_start(scenario, SERVICER, x, 0.1))(draws))


def first(tree):
    return jax.tree.map(lambda x: x[0], tree)


def test_wide_has_the_stated_distributions():
    target, now, sensor = starts(load_scenario("wide"), 8000)
    size, boxes = 2 * target.half_size, target.round == 0
    uniform = {
        "mass": np.log(target.mass / 5) / np.log(50),
        "friction": (target.friction - 0.3) / 0.7,
        "com": (target.com / size).ravel() / 0.2 + 0.5,
        "spin": now.target.spin.ravel() / 0.7 + 0.5,
        "distance": (now.target.position[:, 0] - 1.4) / 1.3,
        "latency": sensor.delay / 2,
        "cylinders": (size[~boxes][:, ::2].ravel() - 0.2) / 0.6,
    }
    assert [name for name, x in uniform.items() if stats.kstest(x, "uniform").pvalue < 1e-3] == []
    assert boxes.mean() == pytest.approx(0.5, abs=0.02)
    drawn = np.linalg.norm(np.random.default_rng(1).uniform(0.1, 0.4, (20_000, 3)), axis=1)
    diagonals = np.linalg.norm(target.half_size[boxes], axis=1)
    assert stats.ks_2samp(diagonals, drawn[drawn <= 0.6]).pvalue > 1e-3


def test_a_stated_spin_axis_and_rate_are_kept():
    _, now, _ = starts(scenario_of(target={"spin_deg_s": 9, "spin_axis": [0, 3, 4]}), 4)
    np.testing.assert_allclose(now.target.spin, [[0, 0.03 * np.pi, 0.04 * np.pi]] * 4, rtol=1e-6)


@pytest.mark.parametrize("engine", ["freeflyer", "mjx"])
def test_a_full_inertia_tensor_tumbles_as_in_c_mujoco(engine):
    target = first(starts(scenario_of(target={"mass_kg": 30, "inertia_kg_m2": TENSOR}), 1).target)
    np.testing.assert_allclose(target_body(target).inertia, TENSOR, atol=1e-5)
    qpos, qvel = coordinates(spin=(0.3, -0.2, 0.25))
    states, _ = run(engine, qpos, qvel, target, [IDLE] * 30)
    _, data = run_c(qpos, qvel, target, [IDLE] * 30)
    assert np.linalg.norm(data.qvel[-3:] - qvel[-3:]) > 0.05
    np.testing.assert_allclose(states.qvel[-1, -3:], data.qvel[-3:], atol=3e-4)


def test_latency_and_bias_show_the_past_with_an_offset():
    sensor = Sensor.blank(np.zeros(4), np.zeros((4, 3)), np.float32(1.5), 2)
    for step in range(5):
        now = np.vstack([np.full(3, step), np.eye(3)[:2], np.zeros((2, 3))])
        sensor, shown = sensor.delayed(jax.numpy.asarray(now))
        np.testing.assert_allclose(shown[0], max(step - 1.5, 0))
    sensors = {"position_noise_m": 0, "position_bias_m": [0.03, 0, -0.01]}
    state = CaptureEnv(scenario_of(sensors=sensors)).reset(jax.random.key(0))
    error = state.observation[:3] - state.trial.world.physics.qpos[-7:-4]
    np.testing.assert_allclose(error, [0.03, 0, -0.01], atol=1e-6)


def mesh_scenario(folder, mesh, name="body.stl", units="mm"):
    mesh.export(folder / name)
    (folder / "a.toml").write_text(f"[target]\nmesh = '{name}'\nmesh_units = '{units}'")
    return load_scenario(folder / "a.toml")


@pytest.mark.parametrize("name", ["body.stl", "body.obj"])
def test_a_mesh_has_the_size_and_inertia_of_its_solid(tmp_path, name):
    scenario = mesh_scenario(tmp_path, trimesh.creation.cone(250, 400, 64), name)
    target = first(starts(scenario, 1).target)
    np.testing.assert_allclose(target.half_size, [0.25, 0.25, 0.2], rtol=1e-5)
    np.testing.assert_allclose(target.com, [0, 0, -0.1], atol=1e-5)
    across, along = 3 / 20 * 0.25**2 + 3 / 80 * 0.4**2, 3 / 10 * 0.25**2
    inertia = target_body(target).inertia / target.mass
    np.testing.assert_allclose(inertia, np.diag([across, across, along]), atol=5e-5)
    model, data = c_world(*coordinates(), target, scenario.target.geometry)
    geom = data.geom("target")
    heights = (model.mesh_vert @ geom.xmat.reshape(3, 3).T + geom.xpos)[:, 2]
    np.testing.assert_allclose([heights.min(), heights.max()], [-0.2, 0.2], atol=1e-5)


@pytest.mark.parametrize(
    ("mesh", "units", "words"),
    [
        (trimesh.creation.annulus(100, 250, 400), "mm", "not convex"),
        (trimesh.creation.box([500] * 3), "m", "millimetres"),
        (trimesh.creation.box([500] * 3), "", "mesh_units"),
    ],
)
def test_a_bad_mesh_is_refused_with_the_reason(tmp_path, mesh, units, words):
    with pytest.raises(InputError, match=words):
        mesh_scenario(tmp_path, mesh, units=units)


@pytest.mark.parametrize(
    ("target", "words"),
    [
        ({"inertia_kg_m2": [1, 1, 2.5]}, "no body has"),
        ({"inertia_kg_m2": [900, 900, 900]}, "so large"),
        ({"inertia_kg_m2": [[1, 0.2, 0], [0, 1, 0], [0, 0, 1]]}, "symmetric"),
        ({"size_m": [1.2, 1.3, 1.4]}, "cannot fit between the pads"),
        ({"spin_axis": [0, 0, 1]}, "spin_rad_s"),
    ],
)
def test_an_impossible_target_is_refused_with_the_reason(target, words):
    with pytest.raises(InputError, match=words):
        require_fit(scenario_of(target=target), SERVICER)


def test_each_cell_of_a_sweep_gets_its_values():
    sweep = Sweep.parse(["spin_deg_s=0:20:3", "mass_kg=80,10"])
    stated = scenario_of(target={"mass_kg": 30, "inertia_kg_m2": TENSOR})
    target, now, _ = starts(sweep.widened(stated), 6, sweep.pinned(sweep.widened(stated)))
    spins = np.degrees(np.linalg.norm(now.target.spin, axis=1))
    np.testing.assert_allclose(spins, [0, 0, 10, 10, 20, 20], rtol=1e-5)
    np.testing.assert_allclose(target.mass, [10, 80] * 3, rtol=1e-5)
    np.testing.assert_allclose(target.inertia.sum(axis=1) / target.mass, 3.7 / 30, rtol=1e-5)
    assert sweep.widened(sweep.widened(stated)) == sweep.widened(stated)

    sweep = Sweep.parse(["spin_noise_rad_s=0,0.01", "latency_s=0,0.1,0.4"])
    *_, sensor = starts(sweep.widened(stated), 6, sweep.pinned(sweep.widened(stated)))
    np.testing.assert_allclose(sensor.noise[:, 3], [0] * 3 + [0.01] * 3, atol=1e-7)
    np.testing.assert_allclose(sensor.delay, [0, 1, 4] * 2, atol=1e-5)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [(["mass=1,2"], "mass_kg"), (["mass_kg=1"], "2 to"), (["mass_kg=1:2"], "LOW:HIGH:COUNT")],
)
def test_a_bad_sweep_is_refused(arguments, words):
    with pytest.raises(InputError, match=words):
        Sweep.parse(arguments)


def quantity(low, high):
    """Mostly sane, and now and then anything."""
    sane = st.floats(low, high)
    number = st.one_of(*[sane] * 8, st.floats(), st.integers(-3, 1000))
    return number | st.lists(sane, min_size=2, max_size=2).map(sorted)


def triple(element):
    return st.lists(element, min_size=3, max_size=3)


def table(**keys):
    return st.fixed_dictionaries({}, optional=keys)


SCENARIOS = st.fixed_dictionaries(
    {
        "target": table(
            shape=st.sampled_from(["box", "box-or-cylinder"]),
            size_m=triple(quantity(0.01, 2)),
            mass_kg=quantity(0.01, 1e5),
            friction=quantity(0.001, 5),
            com_offset_m=triple(quantity(-0.1, 0.1)),
            inertia_kg_m2=triple(st.floats(1e-9, 3)),
            max_spin_rad_s=quantity(0, 3),
            max_drift_m_s=quantity(0, 1),
        ),
        "start": table(beyond_standoff_m=quantity(0, 50), max_sideways_m=quantity(0, 5)),
        "sensors": table(position_noise_m=quantity(0, 1), attitude_noise_rad=quantity(0, 1)),
    }
)


@pytest.fixture(scope="module")
def fly():
    """One compiled flight for all scenarios, which enter through the start that they draw."""
    policy = load_policy()
    env = policy.environment(scenario_of(target={"shape": "box-or-cylinder"}))

    @jax.jit
    def flight(start):
        trial, key = env.unobserved(jax.random.key(0))
        physics = trial.world.physics._replace(
            qpos=start.coordinates.qpos, qvel=start.coordinates.qvel
        )
        trial = trial._replace(world=trial.world._replace(physics=physics, target=start.target))

        def step(carry, _):
            state = env.observed(*carry)
            return (env.advance(state.trial, policy(state.features)), state.key), state.features

        return jax.lax.scan(step, (trial._replace(sensor=start.sensor), key), length=100)[1]

    return flight


@settings(max_examples=100, derandomize=True, deadline=None, database=None, phases=[Phase.generate])
@given(tables=SCENARIOS)
def test_any_scenario_flies_with_finite_results_or_is_refused(fly, tables):
    try:
        scenario = scenario_of(**tables)
        require_fit(scenario, SERVICER)
    except InputError as error:
        assert any(key in str(error) for x in tables.values() for key in (*x, "pads"))
        return
    sensors = dataclasses.replace(scenario.sensors, spin_noise_rad_s=(0.002, 0.002))
    start = first(starts(dataclasses.replace(scenario, sensors=sensors), 1))
    axes, is_round = start.target.axes, start.target.round
    target = start.target._replace(
        axes=np.float32(Rotation.identity().as_quat(scalar_first=True)) if axes is None else axes,
        round=np.float32(is_round or 0),
    )
    assert np.isfinite(fly(start._replace(target=target))).all()
