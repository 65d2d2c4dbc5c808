"""Users' own servicers."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from worlds import JAX_ENGINES, coordinates, make_target, run, run_c

from phasegate_jax import CaptureEnv, InputError, load_scene
from phasegate_jax.envs.config import TrainingTaskConfig
from phasegate_jax.envs.training import TrainingEnv

FOLDER = Path(__file__).parents[1] / "examples" / "six_joint"
MJCF = load_scene(FOLDER / "servicer.xml")


@pytest.mark.parametrize("engine", JAX_ENGINES)
def test_the_second_servicer_moves_as_in_c_mujoco(engine):
    stowed = CaptureEnv(mjcf=MJCF).servicer.stowed
    control = np.concatenate([stowed, np.zeros(6)]) + 0.3 * np.random.default_rng(0).normal(size=18)
    start = (*coordinates(stowed), make_target(), [control] * 10)
    states, _ = run(engine, *start, mjcf=MJCF)
    assert np.abs(states.qpos[-1] - start[0]).max() > 0.2
    np.testing.assert_allclose(states.qpos[-1], run_c(*start, mjcf=MJCF)[1].qpos, atol=1e-4)


def test_the_task_takes_its_sizes_and_mirrors_from_the_servicer():
    env = TrainingEnv(CaptureEnv(mjcf=MJCF), TrainingTaskConfig())
    assert env.symmetry.action.shape == (4, 18, 18)


@pytest.mark.parametrize(
    ("file", "old", "new", "words"),
    [
        ("servicer.xml", 'name="base"', 'name="bus"', "body named 'base'"),
        ("servicer.xml", "0 0  0 0.5", "0 0 0.5", "12 angles"),
        ("servicer.xml", "0 0.5 -2.1 -0.75 0 0  ", "0 30 -120 -45 0 0 ", "radians"),
        ("servicer.xml", 'dyntype="filterexact"', "", "filterexact"),
        ("arm.xml", '<position name="elbow" joint="elbow"/>', "", "left_elbow"),
        ("arm.xml", 'armature="0.2"', 'frictionloss="1"', "frictionloss"),
        ("arm.xml", 'type="cylinder"', 'type="capsule"', "cylinder"),
    ],
)
def test_a_break_of_the_convention_is_named(tmp_path, file, old, new, words):
    folder = shutil.copytree(FOLDER, tmp_path / "mon modèle")
    (folder / file).write_text((folder / file).read_text().replace(old, new))
    with pytest.raises(InputError, match=words):
        load_scene(folder / "servicer.xml")
