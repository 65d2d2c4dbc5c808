"""The command lines, run as users run them. The training runs here are tiny."""

import csv
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

from phasegate_jax.agents.policy import load_policy

STEPS_PER_UPDATE = 64 * 4
TINY = f"""steps = {300 * STEPS_PER_UPDATE}
[ppo]
environments = 64
rollout_steps = 4
minibatches = 2
actor_widths = [16]
critic_widths = [16]
"""


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    path = tmp_path_factory.mktemp("config") / "tiny.toml"
    path.write_text(TINY)
    return path


@pytest.fixture(scope="module")
def finished(command, tiny, tmp_path_factory):
    out = tmp_path_factory.mktemp("runs") / "whole run é"
    result = command("train", "--config", tiny, "--out", out, "--trials", 2)
    assert result.returncode == 0, result.stderr
    return out, result


def rows(run):
    with (run / "metrics.csv").open() as file:
        return list(csv.DictReader(file))


def weights(run):
    return np.concatenate([x.ravel() for layer in load_policy(run).layers for x in layer])


def interrupted(command, tiny, out, number):
    """Starts a run that saves all the time, and signals it once it has saved twice."""
    process = command(
        "train", "--config", tiny, "--out", out, "--checkpoint-every", 0, "--trials", 0, wait=False
    )
    while not (out / "checkpoints" / "2").exists():
        assert process.poll() is None, process.stdout.read()
        time.sleep(0.02)
    process.send_signal(number)
    output, _ = process.communicate(timeout=120)
    assert len(rows(out)) < 300
    return process.returncode, output


def refused(result, *words):
    assert result.returncode == 2, result.stderr
    assert "Traceback" not in result.stderr
    for word in words:
        assert word in result.stderr


def test_training_leaves_logs_policy_and_evaluation(finished):
    out, result = finished
    assert f"Policy: {out}" in result.stdout
    assert "Failed to import" not in result.stdout
    assert [int(row["steps"]) for row in rows(out)] == [STEPS_PER_UPDATE * k for k in range(1, 301)]
    assert any((out / "tensorboard").glob("events.*"))
    assert json.loads((out / "evaluation" / "summary.json").read_text())["trials"] == 2
    assert load_policy(out).recipe.ppo.actor_widths == (16,)


def test_random_kills_lose_nothing(finished, home):
    script = Path(__file__).parents[1] / "experiments" / "kills.py"
    cache = os.environ | {"JAX_COMPILATION_CACHE_DIR": str(home / "cache")}
    output = subprocess.check_output([sys.executable, script, "--kills", "2"], env=cache, text=True)
    assert "2 kills, and the same weights" in output


def test_resumed_equals_uninterrupted(command, tiny, finished, tmp_path):
    status, output = interrupted(command, tiny, tmp_path, signal.SIGTERM)
    assert status == 0
    assert "--resume" in output
    newest = max((tmp_path / "checkpoints").iterdir(), key=lambda path: int(path.name))
    shutil.rmtree(newest / "default")  # a damaged checkpoint gives way to the one before
    result = command("train", "--out", tmp_path, "--resume", "--trials", 0)
    assert result.returncode == 0, result.stderr
    assert "does not open" in result.stderr
    np.testing.assert_array_equal(weights(tmp_path), weights(finished[0]))
    assert rows(tmp_path) == rows(finished[0])


def test_checkpoint_from_two_devices_resumes_on_one(command, tiny, tmp_path):
    interrupted(command, tiny, tmp_path, signal.SIGINT)
    before = rows(tmp_path)
    result = command("train", "--out", tmp_path, "--resume", "--trials", 0, devices=1)
    assert result.returncode == 0, result.stderr
    assert rows(tmp_path)[: len(before)] == before
    assert len(rows(tmp_path)) == 300


def test_two_hosts_learn_what_two_devices_do(command, tiny, finished, tmp_path):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    shared = (
        "--config",
        tiny,
        "--out",
        tmp_path,
        "--trials",
        2,
        "--coordinator",
        address,
        "--hosts",
        2,
    )
    hosts = [command("train", *shared, "--host-index", k, devices=1, wait=False) for k in (1, 0)]
    try:
        outputs = [host.communicate(timeout=600)[0] for host in reversed(hosts)]
    finally:
        for host in hosts:
            host.kill()
    assert [host.returncode for host in hosts] == [0, 0], outputs
    for ours, theirs in zip(rows(tmp_path)[:5], rows(finished[0]), strict=False):
        for column in ("reward", "kl", "value_loss"):
            assert float(ours[column]) == pytest.approx(float(theirs[column]), rel=0.01)
    assert (tmp_path / "checkpoints" / "300").is_dir()


def test_several_seeds_train_in_one_program(command, tiny, finished, tmp_path):
    result = command("train", "--config", tiny, "--out", tmp_path, "--seeds", 2, "--trials", 2)
    assert result.returncode == 0, result.stderr
    first, second, alone = (
        float(rows(run)[0]["reward"])
        for run in (tmp_path / "seed-0", tmp_path / "seed-1", finished[0])
    )
    assert first == pytest.approx(alone, rel=1e-5)
    assert second != pytest.approx(alone, rel=1e-5)
    assert load_policy(tmp_path / "seed-1").recipe.seed == 1
    assert len(json.loads((tmp_path / "evaluation" / "summary.json").read_text())["policies"]) == 2


def test_mjx_carries_on_from_a_freeflyer_run(command, finished, tmp_path):
    args = (
        "--start-from",
        finished[0],
        "--engine",
        "mjx",
        "--steps",
        3 * STEPS_PER_UPDATE,
        "--trials",
        0,
    )
    result = command("train", *args, "--out", tmp_path)
    assert result.returncode == 0, result.stderr
    assert "Failed to import" not in result.stdout
    change = np.linalg.norm(weights(tmp_path) - weights(finished[0])) / np.linalg.norm(
        weights(finished[0])
    )
    assert 0 < change < 0.05


def test_earlier_results_are_never_overwritten(command, finished):
    out, before = finished[0], weights(finished[0])
    refused(command("train", "--out", out), "--resume")
    refused(command("train", "--out", out, "--resume", "--seed", 5), "seed was 0, and is now 5")
    refused(command("evaluate", "--policy", out, "--out", out / "evaluation"), "--overwrite")
    np.testing.assert_array_equal(weights(out), before)


@pytest.mark.parametrize(
    ("args", "word"),
    [
        (("train", "--steps", "0"), "steps"),
        (("train", "--engine", "mujoco"), "freeflyer"),
        (("train", "--config", "missing.toml"), "missing.toml"),
        (("train", "--scenario", "nominl"), "nominal"),
        (("train", "--resume"), "--out"),
        (("evaluate", "--policy", "nowhere"), "nowhere"),
        (("evaluate", "--trials", "0"), "trials"),
        (("play", "--video", "a.avi"), ".mp4"),
        (("export", "--out", "."), "folder"),
        (("evaluate", "--seed", "-1"), "seed"),
    ],
)
def test_bad_arguments_exit_with_status_2(command, args, word):
    refused(command(*args), word)


def test_impossible_setting_is_refused_before_anything_is_made(command, tmp_path):
    (tmp_path / "bad.toml").write_text("[ppo]\nminibatches = 5")
    refused(
        command("train", "--config", tmp_path / "bad.toml", "--out", tmp_path / "run"),
        "bad.toml",
        "must divide",
    )
    assert not (tmp_path / "run").exists()
