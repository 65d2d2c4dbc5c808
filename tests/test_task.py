import dataclasses

import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import stats
from scipy.spatial.transform import Rotation
from worlds import ENGINES, GRASP, SERVICER, coordinates

from phasegate_jax.agents.actor_critic import ActorCritic
from phasegate_jax.agents.config import PpoConfig
from phasegate_jax.agents.layers import forward
from phasegate_jax.agents.ppo import Ppo
from phasegate_jax.envs.capture import CaptureEnv
from phasegate_jax.envs.config import TrainingTaskConfig
from phasegate_jax.envs.judge import Verdict, judged
from phasegate_jax.envs.limits import task_limits, training_limits
from phasegate_jax.envs.mirrors import mirrors_of
from phasegate_jax.envs.rewards import Errors, reward_table
from phasegate_jax.envs.scenario import load_scenario
from phasegate_jax.envs.training import TrainingEnv
from phasegate_jax.envs.truth import Truth
from phasegate_jax.gates import gated_reward
from phasegate_jax.physics.interface import Clearance

ENV = CaptureEnv()
TRAINING = TrainingEnv(ENV, TrainingTaskConfig(episode_s=1.0))
WORLDS = 64
reset, step = jax.jit(jax.vmap(ENV.reset)), jax.jit(jax.vmap(ENV.step))
training_step = jax.jit(jax.vmap(TRAINING.step))


def keys(count):
    return jax.random.split(jax.random.PRNGKey(0), count)


def attitudes(observation):
    x, y = observation[:, 3:6], observation[:, 6:9]
    return Rotation.from_matrix(np.stack([x, y, np.cross(x, y)], axis=-1))


@pytest.fixture(scope="module")
def starts():
    return jax.device_get(reset(keys(4000)))


def test_sensor_noise_has_the_stated_deviations(starts):
    seen, (qpos, qvel, *_) = starts.observation, starts.trial.world.physics
    assert seen.shape == (4000, 93)
    true = Rotation.from_quat(qpos[:, -4:], scalar_first=True)
    errors = {
        0.01: seen[:, :3] - qpos[:, -7:-4],
        0.0175: (attitudes(seen) * true.inv()).as_rotvec(),
        0.005: seen[:, 9:12] - qvel[:, -6:-3],
        0.0017: seen[:, 12:15] - true.apply(np.array(qvel[:, -3:])),
    }
    for deviation, error in errors.items():
        np.testing.assert_allclose(error.std(axis=0), deviation, rtol=0.05)
        np.testing.assert_allclose(error.mean(axis=0), 0, atol=0.06 * deviation)
    np.testing.assert_allclose(np.linalg.norm(seen[:, 3:9].reshape(-1, 3), axis=1), 1, atol=1e-5)
    np.testing.assert_array_equal(seen[:, 21:35], qpos[:, 7:21])


def test_starts_have_the_stated_distributions(starts):
    (qpos, qvel, *_), target = starts.trial.world.physics, starts.trial.world.target
    uniform = [
        (qpos[:, 21] - SERVICER.standoff, 0.20, 0.45),
        *((qpos[:, k], -0.1, 0.1) for k in (22, 23)),
        *((qvel[:, k], -0.01, 0.01) for k in (20, 21, 22)),
        *((qvel[:, k], -0.25, 0.25) for k in (23, 24, 25)),
        (target.mass, 20, 50),
        (target.friction, 0.6, 1.0),
        *(
            (x, -1, 1)
            for x in Rotation.from_quat(qpos[:, -4:], scalar_first=True)
            .as_matrix()
            .reshape(-1, 9)
            .T
        ),
    ]
    for values, low, high in uniform:
        assert stats.kstest(values, "uniform", (low, high - low)).pvalue > 1e-3
    np.testing.assert_allclose(target.inertia[:, 0], target.mass * 0.5**2 / 6, rtol=1e-6)


@pytest.mark.parametrize("engine", ENGINES)
def test_a_key_gives_one_start_on_every_engine(engine, starts):
    trial, _ = CaptureEnv(engine=engine).unobserved(keys(4000)[7])
    np.testing.assert_allclose(
        trial.world.physics.qpos, starts.trial.world.physics.qpos[7], atol=1e-6
    )


def test_centre_of_mass_drifts_as_stated_when_it_is_offset():
    trial, _ = jax.vmap(CaptureEnv(load_scenario("com-offset")).unobserved)(keys(500))
    (qpos, qvel, *_), com = jax.device_get(trial.world.physics), np.asarray(trial.world.target.com)
    swing = Rotation.from_quat(qpos[:, -4:], scalar_first=True).apply(np.cross(qvel[:, -3:], com))
    assert 0.075 < np.abs(com).max() <= 0.08
    assert 0.009 < np.abs(qvel[:, -6:-3] + swing).max() <= 0.01001


def test_estimate_beats_the_sensors_while_the_base_manoeuvres():
    state, action = (
        reset(keys(WORLDS)),
        jnp.zeros((WORLDS, 20)).at[:, 14:].set(jnp.array([-0.3, 0.3, 0, 0.1, 0, 0.2])),
    )
    for _ in range(30):
        state = step(state, action)
    truth = jax.vmap(lambda world: Truth.of(SERVICER, world))(state.trial.world)
    estimate = state.trial.estimate
    assert np.std(estimate.position - truth.target_pose.position) < 0.004
    assert np.std(estimate.velocity - truth.target_velocity) < 0.002
    assert np.std(estimate.attitude - truth.target_pose.rotation.mT[:, :2]) < 0.005


def test_features_reveal_nothing_of_mass_or_friction():
    state = reset(keys(WORLDS))
    target = state.trial.world.target
    heavier = target._replace(
        mass=4 * target.mass, inertia=4 * target.inertia, friction=target.friction / 2
    )
    other = state._replace(
        trial=state.trial._replace(world=state.trial.world._replace(target=heavier))
    )
    action = jnp.zeros((WORLDS, 20))
    np.testing.assert_allclose(
        step(state, action).features, step(other, action).features, atol=1e-5
    )


def test_users_own_jit_traces_once_without_vmap():
    single = jax.jit(chex.assert_max_traces(ENV.step, n=1))
    first = state = jax.tree.map(lambda x: x[0], reset(keys(WORLDS)))
    for _ in range(3):
        state = single(state, jnp.zeros(20).at[14].set(1.0))
    chex.assert_trees_all_equal_shapes_and_dtypes(first, state)
    # 10 N on 217 kg for 0.3 s, less the lags of the filter and the thruster.
    assert 0.009 < state.trial.world.physics.qvel[0] < 10 / SERVICER.mass * 0.3


def held_truth():
    world = ENV.begin(jnp.full(23, 0.5)).world
    qpos, qvel = map(jnp.asarray, coordinates(GRASP, (1.2, 0, 0)))
    force = jnp.array([[0, 30.0, 0], [0, -30.0, 0]])
    contacts = world.contacts._replace(force=force, peak=jnp.full(2, 30.0), least=jnp.full(2, 30.0))
    return Truth.of(
        SERVICER,
        world._replace(physics=world.physics._replace(qpos=qpos, qvel=qvel), contacts=contacts),
    )


def with_contacts(truth, **changes):
    return truth._replace(
        world=truth.world._replace(contacts=truth.world.contacts._replace(**changes))
    )


def verdict_after(truths):
    verdict, judge = Verdict.blank(), jax.jit(lambda v, t: judged(v, t, 1.2, 10))
    for truth in truths:
        verdict = judge(verdict, truth)
    return verdict


def test_success_needs_a_whole_second_of_every_condition():
    good, x = held_truth(), jnp.array([1.0, 0, 0])
    tilt = jnp.asarray(Rotation.from_rotvec([np.radians(31), 0, 0]).as_matrix())
    assert verdict_after([good] * 11).success(10)
    assert not verdict_after([good] * 10).success(10)
    for bad in (
        good._replace(target_spin=0.031 * x),
        good._replace(base_spin=0.031 * x),
        good._replace(target_velocity=0.021 * x),
        good._replace(base_velocity=0.021 * x),
        good._replace(pad_forces=good.pad_forces.at[0].multiply(0.01)),
        good._replace(pad_forces=-good.pad_forces),  # on the pads' backs
        good._replace(pad_rotations=good.pad_rotations.at[0].set(tilt @ good.pad_rotations[0])),
        with_contacts(good, least=jnp.array([30, 0.0])),  # let go between two samples
    ):
        assert not verdict_after([good] * 20 + [bad] + [good] * 9).success(10)
        assert verdict_after([bad] + [good] * 11).success(10)
    bump = with_contacts(good, clearance=Clearance(*jnp.array([1.0, 0.0, 1.0])))
    assert not verdict_after([bump] + [good] * 20).success(10)


def test_each_limit_is_violated_just_past_its_value():
    good, x, world = held_truth(), jnp.array([1.01, 0, 0]), held_truth().world
    free = good._replace(pad_forces=jnp.zeros((2, 3)))
    cases = {
        None: free._replace(
            target_spin=x, target_velocity=x, base_velocity=0.078 * x, base_spin=0.098 * x
        ),
        "target_linear_velocity": good._replace(target_velocity=0.01 * x),
        "target_angular_velocity": good._replace(target_spin=0.02 * x),
        "base_linear_velocity_loose": free._replace(base_velocity=0.08 * x),
        "base_angular_velocity_loose": free._replace(base_spin=0.10 * x),
        "base_linear_velocity_tight": good._replace(base_velocity=0.01 * x),
        "base_angular_velocity_tight": good._replace(base_spin=0.02 * x),
        "contact_force": with_contacts(good, peak=jnp.array([30, 60.1])),
        "joint_torque": good._replace(world=world._replace(demand=world.demand.at[9].set(1.01))),
        "joint_position": good._replace(angles=good.angles.at[10].set(-2.58)),
        "thruster_force": good._replace(
            world=world._replace(control=world.control.at[14:16].set(7.1))
        ),
        "collision": with_contacts(good, clearance=Clearance(*jnp.array([1.0, 1.0, 0.0]))),
    }
    table = task_limits(SERVICER)
    assert [row.name for row in table] == list(cases)[1:]
    for name, truth in cases.items():
        assert [row.name for row in table if (row.excess(truth) > 0).any()] == [name] * bool(name)


def test_ablation_switches_change_the_tables():
    pair = jnp.zeros(2)
    far = Errors(
        *jnp.zeros(2), pair, *jnp.zeros(3), pair, pair, pair, pair, jnp.zeros(4), jnp.zeros(())
    )
    gated, ungated = (
        gated_reward(reward_table(TrainingTaskConfig(reward_gates=on)), far, 1)
        for on in (True, False)
    )
    assert ungated - gated >= 2 * 10 + 2 * 2 + 4 * 5  # the paper's terms behind g_p
    merged = {
        row.name: row
        for row in training_limits(
            SERVICER, TrainingTaskConfig(constraints="interpolated", limit_margin=0)
        )
    }
    assert not any(name.endswith(("loose", "tight")) for name in merged)
    moving = held_truth()._replace(base_velocity=jnp.array([0.05, 0, 0]))
    assert merged["base_linear_velocity"].excess(moving) == pytest.approx(0.04)
    assert merged["base_linear_velocity"].excess(
        moving._replace(pad_forces=jnp.zeros((2, 3)))
    ) == pytest.approx(-0.03)


def test_every_episode_is_a_fresh_draw_with_cleared_memory():
    state, shown = jax.vmap(TRAINING.reset)(keys(WORLDS))
    masses = []
    for _ in range(60):
        was_last = shown.last
        state, shown = training_step(state, jnp.full((WORLDS, 20), -0.05))
        np.testing.assert_array_equal(shown.first, was_last)
        assert not shown.terminal.any()
        assert np.all(shown.reward >= 0)
        fresh = jax.tree.map(lambda x, first=shown.first: np.asarray(x)[first], state.episode.trial)
        masses += fresh.world.target.mass.tolist()
        for memory in (
            fresh.command,
            fresh.action,
            fresh.world.physics.memory,
            fresh.world.physics.wrench,
        ):
            assert not memory.any()
        assert np.all(fresh.estimate.confidence == 1)
    assert len(set(masses)) == len(masses) > 3 * WORLDS


def test_a_world_that_turns_nan_is_reset_and_counted():
    state, _ = training_step(jax.vmap(TRAINING.reset)(keys(WORLDS))[0], jnp.zeros((WORLDS, 20)))
    world = state.episode.trial.world
    world = world._replace(
        physics=world.physics._replace(qvel=world.physics.qvel.at[3, 8].set(jnp.nan))
    )
    state = state._replace(
        episode=state.episode._replace(trial=state.episode.trial._replace(world=world))
    )
    state, shown = training_step(state, jnp.zeros((WORLDS, 20)))
    assert np.flatnonzero(shown.diverged).tolist() == [3]
    assert shown.first[3]  # which keeps the step out of the loss
    chex.assert_tree_all_finite((state.episode, shown))


@pytest.mark.parametrize("element", [1, 2, 3])
def test_mirrored_world_gives_mirrored_features_and_actions(element):
    mirror, symmetry, rng = (
        mirrors_of(SERVICER)[element],
        TRAINING.symmetry,
        np.random.default_rng(element),
    )
    axial = mirror.axes * np.linalg.det(mirror.axes)
    trial = ENV.begin(jnp.asarray(rng.random(23)))
    qpos, qvel = (
        trial.world.physics.qpos.at[7:21].add(0.3 * rng.normal(size=14)),
        0.1 * rng.normal(size=26),
    )
    image_qpos = np.concatenate(
        [
            qpos[:7],
            qpos[7:21] @ mirror.joints,
            qpos[21:24] @ mirror.axes,
            qpos[24:25],
            qpos[25:] @ axial,
        ]
    )
    image_qvel = np.concatenate(
        [
            qvel[:3] @ mirror.axes,
            qvel[3:6] @ axial,
            qvel[6:20] @ mirror.joints,
            qvel[20:23] @ mirror.axes,
            qvel[23:] @ axial,
        ]
    )

    def features(qpos, qvel):
        physics = trial.world.physics._replace(qpos=jnp.asarray(qpos), qvel=jnp.asarray(qvel))
        return noiseless_features(trial._replace(world=trial.world._replace(physics=physics)))

    plain, mirrored = features(qpos, qvel), features(image_qpos, image_qvel)
    np.testing.assert_allclose(mirrored, plain @ symmetry.features[element], atol=2e-3)

    ppo = Ppo(TRAINING, dataclasses.replace(PpoConfig(), environments=2))
    learner = jax.jit(ppo.init)(jax.random.PRNGKey(0), 1).learner
    params = jax.tree.map(lambda x: x + 0.1 * rng.normal(size=x.shape), learner.params)
    normalizer = learner.normalizer.including(plain, plain**2, symmetry.features)
    actor = ppo.actor(learner._replace(params=params, normalizer=normalizer))
    np.testing.assert_allclose(
        forward(actor, mirrored), forward(actor, plain) @ symmetry.action[element], atol=0.02
    )
    networks, shown = ActorCritic(symmetry, ppo.config), TRAINING.reset(jax.random.PRNGKey(0))[1]
    trained = networks.mean(params, normalizer, networks.inputs(shown._replace(features=plain)))
    np.testing.assert_allclose(trained, forward(actor, plain), rtol=1e-3, atol=1e-3)


@jax.jit
def noiseless_features(trial):
    return ENV._sense(trial, jnp.zeros((4, 3)))[2]
