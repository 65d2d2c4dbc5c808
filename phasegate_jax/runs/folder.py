"""A run's folder: its recipe, scene and policies."""

from collections.abc import Sequence
from pathlib import Path

import tomli_w

from phasegate_jax.agents.policy import POLICY_FILE, Policy
from phasegate_jax.errors import InputError
from phasegate_jax.outputs import LOCK_FILE, PARTIAL_PREFIX, write_whole
from phasegate_jax.recipe import CONFIG_FILE, Recipe
from phasegate_jax.settings import as_mapping

SCENE_FILE = "scene.xml"


def require_unused(folder: Path) -> None:
    if (folder / CONFIG_FILE).exists():
        raise InputError(
            f"{folder} already holds a run: continue it with --resume, or give another --out"
        )
    leftovers = {LOCK_FILE, PARTIAL_PREFIX + CONFIG_FILE}
    if folder.exists() and any(path.name not in leftovers for path in folder.iterdir()):
        raise InputError(f"{folder} is not empty: give another --out")


def describe(folder: Path, recipe: Recipe, mjcf: str) -> None:
    write_whole(folder / CONFIG_FILE, tomli_w.dumps(as_mapping(recipe)).encode())
    write_whole(folder / SCENE_FILE, mjcf.encode())


def saved_scene(folder: Path) -> str | None:
    path = folder / SCENE_FILE
    return path.read_text(encoding="utf-8") if path.exists() else None


def seed_folders(folder: Path, recipe: Recipe) -> list[Path]:
    """Where each seed's policy and logs go: the folder itself, if there is only one."""
    if recipe.seeds == 1:
        return [folder]
    return [folder / f"seed-{recipe.seed + index}" for index in range(recipe.seeds)]


def save_policies(folders: Sequence[Path], policies: Sequence[Policy]) -> None:
    for folder, policy in zip(folders, policies, strict=True):
        write_whole(folder / POLICY_FILE, policy.to_bytes())
