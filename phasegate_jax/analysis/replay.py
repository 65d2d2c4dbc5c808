"""Reads back what an evaluation ran, so that any of its trials can be flown again."""

import json
from pathlib import Path
from typing import NamedTuple

from phasegate_jax.analysis.sweeps import Sweep
from phasegate_jax.envs.config import EngineName
from phasegate_jax.envs.scenario import Scenario
from phasegate_jax.errors import InputError
from phasegate_jax.settings import parse


class Setup(NamedTuple):
    policy: str  # the first, if there were several
    scenario: Scenario
    engine: EngineName
    seed: int
    sweep: Sweep | None

    @staticmethod
    def of(folder: Path) -> "Setup":
        path = folder / "summary.json"
        try:
            summary = json.loads(path.read_bytes())
            policy, sweep = summary["policies"][0]["policy"], summary.get("sweep")
            scenario, engine, seed = (summary[key] for key in ("scenario", "engine", "seed"))
        except (OSError, ValueError, LookupError, TypeError):
            raise InputError(f"{path} is missing, or is not an evaluation's summary") from None
        scenario = parse(Scenario, scenario, path)
        return Setup(policy, scenario, engine, seed, Sweep(sweep["values"]) if sweep else None)
