import csv
import dataclasses
import json
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

from phasegate_jax import InputError, evaluate_policy, load_policy, load_scenario
from phasegate_jax.agents.layers import Layer
from phasegate_jax.analysis import paper
from phasegate_jax.analysis.files import evaluate_into
from phasegate_jax.analysis.metrics import wilson_interval

SEED = 20_270


@pytest.fixture(scope="module")
def policy():
    return load_policy("paper")


@pytest.fixture(scope="module")
def refereed(policy):
    return evaluate_policy(policy, engine="mujoco", trials=400, seed=SEED)


def test_shipped_policy_holds_its_figures_on_the_referee(refereed):
    summary = refereed.summary
    assert summary["successes"] >= 398  # 99.9% falls short of this less than once in a hundred
    assert summary["time_to_stabilize"]["mean"] <= 8
    for name, theirs in paper.NOMINAL["residual"].items():
        assert summary["residual"][name] <= theirs
    for name, theirs in paper.NOMINAL["violation_percent"].items():
        assert summary["violation_percent"][name] <= 1.2 * max(theirs, 0.005)  # for so few trials


@pytest.mark.parametrize("engine", ["freeflyer", "mjx"])
def test_jax_engines_agree_with_the_referee(policy, refereed, engine):
    ours, theirs = (
        evaluate_policy(policy, engine=engine, trials=32, seed=SEED).pooled,
        refereed.pooled,
    )
    np.testing.assert_allclose(ours.initial_spin, theirs.initial_spin[:32], rtol=1e-5)
    assert ours.success.sum() >= 31
    # First touches differ between the contact models. Unrelated trials differ by about 1.2 s.
    assert np.nanmedian(np.abs(ours.time_to_stabilize - theirs.time_to_stabilize[:32])) < 0.6


def test_a_policy_stored_in_format_1_still_flies():
    stored = load_policy(Path(__file__).parent / "fixtures" / "policy_format_1.npz")
    assert evaluate_policy(stored, trials=32, seed=SEED).summary["successes"] >= 31


def test_a_trial_replays_alone(policy, refereed):
    alone = evaluate_policy(policy, engine="mujoco", trials=1, seed=SEED, first_trial=307).pooled
    assert alone.trial.tolist() == [307]
    assert alone.target_mass[0] == pytest.approx(refereed.pooled.target_mass[307])
    assert alone.time_to_stabilize[0] == pytest.approx(
        refereed.pooled.time_to_stabilize[307], abs=0.25
    )


def test_files_agree_with_the_trajectories(policy, tmp_path):
    scenario = dataclasses.replace(load_scenario("nominal"), name="=1+1<script>")
    evaluate_into(tmp_path, {"paper": policy}, scenario, "mujoco", 12, trajectories=True)
    summary, data = (
        json.loads((tmp_path / "summary.json").read_text()),
        np.load(tmp_path / "trajectories.npz"),
    )
    with (tmp_path / "trials.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert {name: data[name].shape for name in data} == {
        "time": (301,),
        "qpos": (12, 301, 28),
        "qvel": (12, 301, 26),
        "pad_force": (12, 301, 2),
        "target_mass": (12,),
    }
    assert not data["qvel"][:, 0, :20].any()
    assert summary["successes"] == len(rows) == 12

    speeds = np.linalg.norm(data["qvel"][..., np.r_[20:26, :6]].reshape(12, 301, 4, 3), axis=-1)
    touching = (data["pad_force"] > 0.5).all(axis=-1)
    holds = touching & (speeds < [0.02, 0.03, 0.02, 0.03]).all(axis=-1)
    settled = np.array([data["time"][np.flatnonzero(~trial)[-1] + 1] for trial in holds])
    reported = np.array([float(row["time_to_stabilize"]) for row in rows])
    assert np.all(
        reported > settled - 1e-4
    )  # the judge also checks the pads' fronts and every physics step
    assert np.median(reported - settled) < 1e-4
    np.testing.assert_allclose(
        list(summary["residual"].values()), speeds[:, -11:].mean(axis=(0, 1)), rtol=1e-3
    )
    spinning = 100 * np.mean((touching & (speeds[..., 1] > 0.02))[:, 1:])
    assert summary["violation_percent"]["target_angular_velocity"] == pytest.approx(
        spinning, rel=1e-4
    )
    np.testing.assert_allclose(
        [float(row["target_mass"]) for row in rows], data["target_mass"], rtol=1e-5
    )

    assert rows[0]["scenario"] == "'=1+1<script>"
    report = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "<script>" not in report
    assert report.count('src="data:image/png') == report.count("src=") == 3


def test_steady_thrust_fails_every_trial_with_the_expected_delta_v(policy, tmp_path):
    weight, bias = policy.layers[-1]
    away = np.zeros_like(bias)
    away[14] = -0.5
    fleeing = dataclasses.replace(policy, layers=(*policy.layers[:-1], Layer(0 * weight, away)))
    evaluate_into(tmp_path, {"fleeing": fleeing}, load_scenario("nominal"), "freeflyer", 32)
    summary = json.loads((tmp_path / "summary.json").read_text())
    assert (summary["success_rate"], summary["time_to_stabilize"]["mean"]) == (0, None)
    assert {failure["reason"] for failure in summary["failures"]} == {"never gripped"}
    assert summary["delta_v_m_s"]["mean"] == pytest.approx(5 * 29.9 / 216.976, rel=0.002)


@pytest.mark.parametrize(("successes", "trials"), [(0, 10), (995, 1000), (7, 7)])
def test_wilson_interval_matches_scipy(successes, trials):
    expected = stats.binomtest(successes, trials).proportion_ci(method="wilson")
    assert wilson_interval(successes, trials) == pytest.approx(tuple(expected), abs=1e-6)


def test_policy_file_round_trips_and_damage_is_named(policy, tmp_path):
    path = tmp_path / "policy.npz"
    path.write_bytes(policy.to_bytes())
    assert len(path.read_bytes()) < 2_000_000
    again = load_policy(tmp_path)
    assert (again.recipe, again.mjcf) == (policy.recipe, policy.mjcf)
    np.testing.assert_array_equal(again.layers[0].weight, policy.layers[0].weight)
    for content in (b"", b"text", policy.to_bytes()[:5000]):
        path.write_bytes(content)
        with pytest.raises(InputError, match="damaged"):
            load_policy(path)


@pytest.mark.parametrize(
    ("name", "scenario", "least"), [("robust", "wide", 46), ("classical", "nominal", 43)]
)
def test_the_other_pilots_capture_on_the_referee(name, scenario, least):
    flown = evaluate_policy(load_policy(name), load_scenario(scenario), "mujoco", 48, SEED)
    assert flown.summary["successes"] >= least


def test_a_policy_refuses_another_servicer(policy):
    with pytest.raises(InputError, match="another servicer"):
        policy.act(load_policy("robust").environment(), None)
