import dataclasses
import math

import pytest
import tomli_w

from phasegate_jax.envs.scenario import NAMED_SCENARIOS, Scenario, load_scenario
from phasegate_jax.errors import InputError
from phasegate_jax.recipe import Recipe, load_recipe, resolve_recipe
from phasegate_jax.settings import as_mapping

CLEAN = """[target]
shape = "box"
size_m = [0.4, 0.5, 0.6]
mass_kg = [60.0, 80.0]
com_offset_m = [0.02, 0.0, -0.05]
friction = 0.7
max_spin_rad_s = 0.1
"""


def scenario_from(path, content):
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return load_scenario(path)


def test_scenario_file_states_what_differs_from_nominal(tmp_path):
    scenario = scenario_from(tmp_path / "mine.toml", CLEAN)
    assert scenario.target.extents == ((0.4, 0.4), (0.5, 0.5), (0.6, 0.6))
    assert (scenario.target.mass_kg, scenario.target.friction) == ((60, 80), (0.7, 0.7))
    assert (scenario.name, scenario.start, scenario.horizon_s) == ("mine", Scenario().start, 30)
    degrees = scenario_from(
        tmp_path / "a.toml", "[target]\nshape='cylinder'\nsize_m=[0.3,0.9]\nmax_spin_deg_s=18"
    ).target
    assert degrees.extents == ((0.3, 0.3), (0.3, 0.3), (0.9, 0.9))
    assert degrees.spin == pytest.approx((math.pi / 10,) * 2)


def test_windows_file_with_integers_under_an_accented_path_reads_the_same(tmp_path):
    typed = "\ufeff" + CLEAN.replace(".0,", ",").replace(".0]", "]").replace("\n", "\r\n")
    assert scenario_from(tmp_path / "mes scénarios" / "a.toml", typed) == scenario_from(
        tmp_path / "a.toml", CLEAN
    )


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("[target]\nmas_kg = 3", "unknown key 'target.mas_kg' .*did you mean 'mass_kg'"),
        ("[targets]\nmass_kg = 3", "did you mean 'target'"),
        ("[target]\nmass_kg = -3", "target.mass_kg.*greater than 0"),
        ("[target]\nmass_kg = nan", "target.mass_kg.*finite"),
        ("[target]\nmass_kg = true", "target.mass_kg.*number"),
        ("[target]\nmass_kg = '3 kg'", "target.mass_kg.*number"),
        ("[target]\nmass_kg = [80, 60]", "target.mass_kg.*reversed"),
        ("[target]\nmass_kg = [80]", "target.mass_kg.*low, high"),
        ("[target]\nsize_m = [400, 500, 600]", "size_m.*millimetres"),
        ("[target]\nsize_m = [0.4, 0.5]", r"size_m of a box is \[x, y, z\]"),
        ("[target]\nshape = 'cube'", "target.shape.*'box'"),
        ("[target]\ncom_offset_m = [0.3, 0, 0]", "outside the target"),
        ("[target]\nmax_spin_rad_s = 20", "max_spin_deg_s"),
        ("[target]\nmax_spin_rad_s = 1\nmax_spin_deg_s = 1", "not both"),
        ("", "empty"),
        ("[target]\nmass_kg = 1e6", "target.mass_kg must be between"),
        ("horizon_s = 1e9", "horizon_s"),
        ("[target]\nfriction = 0,7", "not valid TOML.*line 2"),
        (CLEAN.encode("utf-16"), "UTF-8"),
    ],
)
def test_bad_scenario_names_the_file_and_the_cause(tmp_path, content, words):
    with pytest.raises(InputError, match=f"bad.toml.*{words}"):
        scenario_from(tmp_path / "bad.toml", content)


@pytest.mark.parametrize("name", NAMED_SCENARIOS)
def test_a_saved_recipe_reads_back_equal(tmp_path, name):
    recipe = dataclasses.replace(Recipe(), scenario=load_scenario(name), engine="mjx")
    (tmp_path / "config.toml").write_text(tomli_w.dumps(as_mapping(recipe)))
    assert load_recipe(tmp_path / "config.toml") == recipe


def test_flags_override_the_file_which_overrides_the_defaults(tmp_path):
    (tmp_path / "a.toml").write_text("seed = 3\nsteps = 5e6\nscenario = 'fast'\n[ppo]\nepochs = 7")
    recipe = resolve_recipe(None, tmp_path / "a.toml", None, None, None, seed=4, steps=None)
    assert (recipe.seed, recipe.steps, recipe.ppo.epochs, recipe.scenario.name) == (
        4,
        5_000_000,
        7,
        "fast",
    )
    assert recipe.ppo.clip == Recipe().ppo.clip


def test_shac_trains_from_inside_the_gate_and_is_judged_on_the_scenario_as_stated():
    shac = Recipe(agent="shac")
    assert shac.training_scenario.start.beyond_standoff_m == (0, 0.45)
    assert shac.scenario == Recipe().training_scenario == Recipe().scenario


def test_a_stored_run_keeps_the_values_that_it_ran_with_for_settings_newer_than_it(tmp_path):
    path = tmp_path / "config.toml"
    path.write_text('agent = "shac"\n[ppo]\nhint_until = 0.1\ncritic_rate = [0.3, 0.2]')
    assert load_recipe(path).learning.start_inside_gate  # a user's own file
    (tmp_path / "checkpoints").mkdir()
    stored = load_recipe(path)
    assert not stored.learning.start_inside_gate
    assert (stored.learning.hint_until, stored.learning.critic_rate) == (0.1, (0.3, 0.2))


@pytest.mark.parametrize("name", ["", "WIDE"])
def test_a_config_with_an_unknown_scenario_is_named_with_the_choices(tmp_path, name):
    (tmp_path / "mine.toml").write_text(f'scenario = "{name}"')
    with pytest.raises(InputError, match=r"mine\.toml: scenario = .* one of: .*wide"):
        load_recipe(tmp_path / "mine.toml")
