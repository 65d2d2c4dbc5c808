import re
from pathlib import Path

import pytest

from phasegate_jax.envs.scenario import load_scenario
from phasegate_jax.recipe import Recipe, load_recipe
from phasegate_jax.settings import as_mapping

DOCS = Path(__file__).parents[1] / "docs"


def blocks(page, language):
    return re.findall(
        f"```{language}\n(.*?)```", (DOCS / page).read_text(encoding="utf-8"), re.DOTALL
    )


def test_python_examples_run(capsys):
    flight, tables = blocks("library.md", "python")
    exec(flight, {})
    assert float(capsys.readouterr().out) >= 15 / 16
    exec(tables, {})
    assert "0.15" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("page", "load"), [("training.md", load_recipe), ("evaluation.md", load_scenario)]
)
def test_example_files_load(page, load, tmp_path):
    (example,) = blocks(page, "toml")
    (tmp_path / "nominal.toml").write_text(example)
    assert load(tmp_path / "nominal.toml") not in (Recipe(), load_scenario("nominal"))


def test_every_setting_is_documented():
    page, settings = (DOCS / "training.md").read_text(encoding="utf-8"), as_mapping(Recipe())
    for table in ("controller", "task", "ppo"):
        assert [key for key in settings[table] if not re.search(f"[`.]{key}`", page)] == []
