import dataclasses
import re
from pathlib import Path

import pytest

import phasegate_jax
from phasegate_jax.envs.scenario import Scenario, load_scenario
from phasegate_jax.recipe import Recipe, load_recipe

DOCS = Path(__file__).parents[1] / "docs"


def blocks(page, language):
    return re.findall(
        f"```{language}\n(.*?)```", (DOCS / page).read_text(encoding="utf-8"), re.DOTALL
    )


def test_python_examples_run(capsys):
    flight, *_ = blocks("library.md", "python")
    exec(flight, {})
    assert float(capsys.readouterr().out) >= 15 / 16


def test_the_tutorial_quotes_its_example():
    example = (DOCS.parent / "examples" / "docking.py").read_text(encoding="utf-8")
    quotes = blocks("tutorial.md", "python")
    assert quotes
    assert [quote for quote in quotes if quote not in example] == []


def test_every_public_name_loads_and_is_documented():
    page = (DOCS / "library.md").read_text(encoding="utf-8")
    for name in phasegate_jax.__all__:
        assert f"`{name}" in page
        assert getattr(phasegate_jax, name).__name__ == name


def test_links_lead_somewhere():
    for page in [*DOCS.glob("*.md"), DOCS.parent / "README.md"]:
        links = re.findall(r"\]\(([^)#:]+)[)#]", page.read_text(encoding="utf-8"))
        assert [link for link in links if not (page.parent / link).exists()] == []


@pytest.mark.parametrize(
    ("page", "load"), [("training.md", load_recipe), ("scenarios.md", load_scenario)]
)
def test_example_files_load(page, load, tmp_path):
    example, *_ = blocks(page, "toml")
    (tmp_path / "nominal.toml").write_text(example)
    assert load(tmp_path / "nominal.toml") not in (Recipe(), load_scenario("nominal"))


@pytest.mark.parametrize(
    ("page", "settings", "tables"),
    [
        ("training.md", Recipe(), ("servicer", "controller", "task", "ppo")),
        ("gradients.md", Recipe(), ("shac",)),
        ("scenarios.md", Scenario(), ("target", "start", "sensors")),
    ],
)
def test_every_setting_is_documented(page, settings, tables):
    text = (DOCS / page).read_text(encoding="utf-8")
    keys = [field.name for name in tables for field in dataclasses.fields(getattr(settings, name))]
    assert [key for key in keys if not re.search(f"[`.]{key}`", text)] == []
