"""The ways to watch a policy, take it away, or bring the task to other tools."""

import json
import runpy
import subprocess
import sys
from pathlib import Path

import gymnasium
import imageio_ffmpeg
import jax
import numpy as np
import onnxruntime
import pytest
from brax.envs.wrappers import training
from gymnasium.utils.env_checker import check_env
from PIL import Image

from phasegate_jax import BraxEnv, InputError, Scenario, display, load_policy
from phasegate_jax.agents.onnx_export import to_onnx

EXAMPLES = Path(__file__).parents[1] / "examples"
GYM_ID = "phasegate_jax.gym:Capture-v0"


@pytest.mark.parametrize("name", ["robust", "classical"])
def test_onnx_controller_gives_the_commands_of_the_jax_one(name):
    pilot = load_policy(name)
    env = pilot.environment(engine="mujoco")
    session = onnxruntime.InferenceSession(to_onnx(pilot).SerializeToString())
    state = jax.jit(jax.vmap(env.reset))(jax.random.split(jax.random.key(0), 3))
    step = jax.jit(jax.vmap(lambda state: env.step(state, pilot.act(env, state))))
    memory = np.zeros((3, session.get_inputs()[1].shape[1]), np.float32)
    for _ in range(90):
        inputs = {"observation": np.array(state.observation), "memory": memory}
        (control, action, memory), state = session.run(None, inputs), step(state)
        expected = state.trial.world.control[:, env.servicer.control_order]
        np.testing.assert_allclose(control, expected, atol=5e-3)
        np.testing.assert_allclose(action, state.trial.action, atol=5e-3)
    assert state.trial.verdict.grasped.any()


def test_exported_file_captures_without_jax(command, tmp_path):
    path = tmp_path / "paper.onnx"
    assert command("export", "--out", path).returncode == 0
    assert "--overwrite" in command("export", "--out", path).stderr
    script = "import runpy, sys; sys.modules['jax'] = None; del sys.argv[0]\n"
    script += "runpy.run_path(sys.argv[0], run_name='__main__')"
    line = [sys.executable, "-c", script, EXAMPLES / "onnx_closed_loop.py", path, "4"]
    assert subprocess.check_output(line, text=True).startswith("4 of 4")


def test_a_sweep_is_drawn_and_its_trials_replay(command, tmp_path):
    flags = ("--scenario", EXAMPLES / "my_target.toml", "--engine", "mujoco", "--trials", 8)
    sweep = ("--sweep", "beyond_standoff_m=0.3,20", "mass_kg=20,60")
    result = command("evaluate", "--policy", "robust", *flags, *sweep, "--out", tmp_path)
    assert result.returncode == 0, result.stderr
    cells = json.loads((tmp_path / "summary.json").read_text())["sweep"]["cells"]
    assert [cell["successes"] for cell in cells] == [2, 2, 0, 0]
    assert Image.open(tmp_path / "envelope.png").width > 500

    video = tmp_path / "trial é.mp4"
    flags = ("--evaluation", tmp_path, "--trial", 6, "--seconds", 1, "--width", 160)
    result = command("play", *flags, "--video", video)
    if "libosmesa6" in result.stderr:
        pytest.skip("this machine has no library to draw with")
    assert "Trial 6: failed" in result.stdout, result.stderr
    assert imageio_ffmpeg.count_frames_and_secs(video)[0] == 11


def test_a_missing_drawing_library_is_named(monkeypatch):
    monkeypatch.setattr(display, "has_screen", lambda: False)
    monkeypatch.setattr(display.ctypes.util, "find_library", lambda _: None)
    monkeypatch.delenv("MUJOCO_GL", raising=False)
    with pytest.raises(InputError, match="libosmesa6"):
        display.prepare_offscreen()


@pytest.mark.filterwarnings("error::UserWarning")
def test_gymnasium_accepts_the_environment():
    env = gymnasium.make(GYM_ID)
    check_env(env.unwrapped)
    assert env.observation_space.shape == (93,)


def test_the_policy_captures_through_the_vector_environment_which_then_restarts():
    envs, policy = gymnasium.make_vec(GYM_ID, 16, observation="features"), load_policy()
    seen = first = envs.reset(seed=0)[0]
    for step in range(1, 301):
        seen, _, terminated, truncated, info = envs.step(policy(seen))
        assert not terminated.any()
        assert truncated.all() == (step == 300)
    assert info["is_success"].sum() >= 15
    again, reward, *_, info = envs.step(policy(seen))
    assert not reward.any()
    assert not info["is_success"].any()
    assert np.abs(again - first).max(axis=1).min() > 0.1


def test_brax_auto_reset_gets_a_new_start_each_time():
    env = training.wrap(BraxEnv(Scenario(horizon_s=2), engine="mujoco"), episode_length=3)
    state, masses = jax.jit(env.reset)(jax.random.split(jax.random.PRNGKey(0), 2)), set()
    step = jax.jit(env.step)
    for _ in range(8):
        state = step(state, np.zeros((2, 20), np.float32))
        masses |= set(state.pipeline_state.capture.trial.world.target.mass.tolist())
    assert len(masses) == 6


@pytest.mark.parametrize("name", ["brax_ars.py", "gym_skrl.py"])
def test_an_outside_trainer_runs(name, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(EXAMPLES / name), run_name="__main__")
    assert 0 < float(capsys.readouterr().out.split()[-1]) < 1e4
