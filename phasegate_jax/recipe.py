"""A recipe: every setting of a training run. The defaults are the default run."""

import dataclasses
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field

from phasegate_jax.agents.config import PpoConfig, ShacConfig
from phasegate_jax.envs.config import ControllerConfig, ServicerConfig, TrainingTaskConfig
from phasegate_jax.envs.scenario import NAMED_SCENARIOS, Scenario, load_scenario, with_files_read
from phasegate_jax.errors import InputError
from phasegate_jax.settings import Count, as_mapping, merged, parse, read_toml, settings

CONFIG_FILE, CHECKPOINTS = "config.toml", "checkpoints"
MAX_SEED = 2**31 - 1
_MAX_STEPS_PER_UPDATE = 1 << 23  # about 10 GB of rollout
_MAX_UPDATES = 2**31 - 1
_SHAC_STEPS = 2_000_000  # each costs several of PPO's


@settings
class Recipe:
    seed: Annotated[int, Field(ge=0, le=MAX_SEED)] = 0
    seeds: Annotated[Count, Field(le=256)] = 1  # seed, seed + 1, ... train side by side
    steps: Count = 30_000_000  # control steps per seed, rounded up to whole updates
    engine: Literal["freeflyer", "mjx"] | None = None  # freeflyer on CPU, mjx on accelerators
    agent: Literal["ppo", "shac"] = "ppo"
    start_from: str | None = None  # a run folder to fine-tune, with all schedules at their ends
    scenario: Scenario = Scenario()
    servicer: ServicerConfig = ServicerConfig()
    controller: ControllerConfig = ControllerConfig()
    task: TrainingTaskConfig = TrainingTaskConfig()
    ppo: PpoConfig = PpoConfig()
    shac: ShacConfig = ShacConfig()

    def __post_init__(self) -> None:
        if self.seeds * self.learning.steps_per_update > _MAX_STEPS_PER_UPDATE:
            raise ValueError(
                f"seeds × environments × rollout_steps is over {_MAX_STEPS_PER_UPDATE:,}"
            )
        if self.updates > _MAX_UPDATES:
            raise ValueError(f"steps asks for over {_MAX_UPDATES:,} updates")

    @property
    def learning(self) -> PpoConfig:
        """The batch and the networks of the chosen agent."""
        return self.ppo if self.agent == "ppo" else self.shac.over(self.ppo)

    @property
    def training_scenario(self) -> Scenario:
        """Starts that reach up to the standoff spare a learner the search for the gate."""
        if not self.learning.start_inside_gate:
            return self.scenario
        start = self.scenario.start
        start = dataclasses.replace(start, beyond_standoff_m=(0.0, start.beyond_standoff_m[1]))
        return dataclasses.replace(self.scenario, start=start)

    @property
    def updates(self) -> int:
        return -(-self.steps // self.learning.steps_per_update)


def load_recipe(path: Path) -> Recipe:
    """The defaults, with the settings of a TOML file laid over them."""
    return parse(Recipe, _read(path), path)


def resolve_recipe(
    resumed: Path | None,
    config: Path | None,
    scenario: str | None,
    servicer: Path | None,
    start_from: Path | None,
    **flags: Any,
) -> Recipe:
    """An earlier run's settings, under a config file, under the flags that are not None."""
    values: dict[str, Any] = {}
    if resumed:
        values = _read(resumed / CONFIG_FILE)
    elif start_from:
        if not (start_from / CONFIG_FILE).exists():
            raise InputError(f"--start-from: {start_from} is not a run folder")
        values = _read(start_from / CONFIG_FILE)
    changes = _read(config) if config else {}
    if "shac" in (flags.get("agent"), changes.get("agent")) and not resumed:
        values["steps"] = _SHAC_STEPS
    if config:
        if "scenario" in changes:  # it states what differs from nominal, not from the earlier run's
            values.pop("scenario", None)
        values = merged(values, changes)
        parse(Recipe, values, config)
    if scenario:
        values["scenario"] = as_mapping(load_scenario(scenario))
    if servicer:
        values = merged(values, {"servicer": {"mjcf": str(servicer.absolute())}})
    flags["start_from"] = start_from and str(start_from)
    return parse(
        Recipe, values | {key: x for key, x in flags.items() if x is not None}, "arguments"
    )


def upgraded(stored: dict[str, Any]) -> dict[str, Any]:
    """A run's or a policy's recipe. Settings newer than it get the values that it ran with."""
    ppo = {"hint_until": 0.0} | stored.get("ppo", {})
    earlier: dict[str, Any] = {"ppo": ppo}
    if stored.get("agent") == "shac":
        shared = {key: ppo[key] for key in ("hint_until", "critic_rate") if key in ppo}
        earlier["shac"] = shared | {"start_inside_gate": False}
    return merged(earlier, stored)


def _read(path: Path) -> dict[str, Any]:
    values = read_toml(path)
    if path.name == CONFIG_FILE and path.with_name(CHECKPOINTS).is_dir():
        values = upgraded(values)
    if isinstance(name := values.get("scenario"), str):  # a name, or a file beside this one
        source = name if name in NAMED_SCENARIOS else path.parent / name
        try:
            values["scenario"] = as_mapping(load_scenario(source))
        except InputError as error:
            raise InputError(f"{path}: scenario = {name!r}: {error}") from None
    elif isinstance(table := values.get("scenario"), dict):
        values["scenario"] = with_files_read(table, path)
    if isinstance(table := values.get("servicer"), dict) and isinstance(table.get("mjcf"), str):
        table["mjcf"] = str((path.parent / table["mjcf"]).absolute())
    return values


def require_same(saved: dict[str, Any], asked: dict[str, Any], why: str, prefix: str = "") -> None:
    """Names the first setting in which two recipes, as mappings, differ."""
    for key in saved | asked:
        old, new = saved.get(key), asked.get(key)
        if isinstance(old, dict) and isinstance(new, dict):
            require_same(old, new, why, f"{prefix}{key}.")
        elif old != new:
            raise InputError(f"{why}: {prefix}{key} was {old!r}, and is now {new!r}")
