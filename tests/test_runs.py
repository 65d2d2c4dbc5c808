"""What keeps a run's files whole. tests/test_commands.py kills real runs."""

import dataclasses
import resource
import shutil
import signal
from pathlib import Path

import jax
import numpy as np
import pytest

from phasegate_jax import InputError, load_policy, load_recipe, train_policy
from phasegate_jax.errors import DivergenceError
from phasegate_jax.outputs import claimed, write_whole
from phasegate_jax.runs.checkpoints import Checkpoints
from phasegate_jax.runs.folder import saved_scene
from phasegate_jax.runs.program import Program

FIXTURE = Path(__file__).parent / "fixtures" / "run_format_1.tar.xz"


@pytest.fixture
def run(tmp_path):
    shutil.unpack_archive(FIXTURE, tmp_path / "run", filter="data")
    return tmp_path / "run"


@pytest.fixture
def full_disk():
    """No file may grow past 1 kB."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    handler = signal.signal(signal.SIGXFSZ, signal.SIG_IGN)

    def during(action):
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
        try:
            action()
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)

    yield during
    signal.signal(signal.SIGXFSZ, handler)


def test_a_run_stored_in_format_1_opens_whole_and_survives_a_full_disk(run, full_disk):
    program = Program(load_recipe(run / "config.toml"), saved_scene(run))
    state = Checkpoints(run).latest(program.initial())
    assert state.clock.update.tolist() == [4]
    (ours,), stored = program.policies(state), load_policy(run)
    assert ours.recipe == stored.recipe
    assert stored.recipe.ppo.hint_until == 0  # it is older than the hint
    for mine, theirs in zip(*map(jax.tree.leaves, (ours.layers, stored.layers)), strict=True):
        np.testing.assert_allclose(mine, theirs, atol=1e-5)

    with pytest.raises(OSError, match=r"cannot write a checkpoint in .*File too large"):
        full_disk(lambda: Checkpoints(run).save(5, state))
    assert Checkpoints(run).latest(state).clock.update.tolist() == [4]


def test_a_full_disk_leaves_the_old_file(tmp_path, full_disk):
    write_whole(tmp_path / "a", b"old")
    with pytest.raises(OSError, match="cannot write"):
        full_disk(lambda: write_whole(tmp_path / "a", bytes(5000)))
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"old"]


def test_a_folder_has_one_writer(run):
    with claimed(run), pytest.raises(InputError, match="another process"):
        train_policy(load_recipe(run / "config.toml"), run, resume=True)


def test_a_run_that_diverges_stops_and_keeps_its_last_good_policy(run, tmp_path):
    recipe = load_recipe(run / "config.toml")
    wild = dataclasses.replace(recipe.ppo, critic_rate=(1e-3, 1e30))
    with pytest.raises(DivergenceError):
        train_policy(dataclasses.replace(recipe, steps=160, ppo=wild), tmp_path / "b", False, 0)
    assert all(np.isfinite(x).all() for x in jax.tree.leaves(load_policy(tmp_path / "b").layers))
