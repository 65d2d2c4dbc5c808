"""Evaluates policies over many trials."""

import dataclasses
import functools
import operator
from collections.abc import Callable, Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from tqdm import tqdm

from phasegate_jax.agents.pilot import Pilot
from phasegate_jax.analysis.metrics import failure_reasons, summarize
from phasegate_jax.analysis.sweeps import Sweep
from phasegate_jax.analysis.trials import Pins, Results, Trace, Trials, trial_key
from phasegate_jax.envs.capture import CaptureEnv
from phasegate_jax.envs.config import ControllerConfig, EngineName
from phasegate_jax.envs.scenario import Scenario
from phasegate_jax.errors import InputError
from phasegate_jax.physics.interface import Target
from phasegate_jax.recipe import MAX_SEED
from phasegate_jax.settings import as_mapping

MAX_TRIALS = 10_000_000
_LISTED_FAILURES = 1000  # trials.csv has them all


@dataclasses.dataclass(frozen=True, eq=False)
class Evaluation:
    results: Mapping[str, Results]  # by the policy's name
    example: Trace  # the first policy's first trial
    policy: Pilot  # the first
    env: CaptureEnv
    engine: EngineName
    seed: int
    constraints: list[str]
    sweep: Sweep | None
    pinned: Pins | None

    @property
    def example_target(self) -> Target:
        trial = int(self.pooled.trial[0])
        pins = None if self.pinned is None else jnp.asarray(self.pinned[trial % len(self.pinned)])
        return jax.device_get(
            self.env.unobserved(trial_key(self.seed, trial), pins)[0].world.target
        )

    @functools.cached_property
    def pooled(self) -> Results:
        return _joined(list(self.results.values()))

    @functools.cached_property
    def summary(self) -> dict[str, Any]:
        """The content of `summary.json`. The top level pools the trials of all policies."""
        each = [
            {"policy": name} | summarize(x, self.constraints) for name, x in self.results.items()
        ]
        rates = [results.success.mean() for results in self.results.values()]
        spread = {"mean": float(np.mean(rates)), "std": float(np.std(rates, ddof=len(rates) > 1))}
        return summarize(self.pooled, self.constraints) | {
            "standoff_m": self.env.servicer.standoff,
            "engine": self.engine,
            "seed": self.seed,
            "scenario": as_mapping(self.env.scenario),
            "policies": each,
            "across_policies": {"success_rate": spread},
            "failures": self._failures(),
            "sweep": self.sweep and {"values": self.sweep.values, "cells": self._cells(self.sweep)},
        }

    def _cells(self, sweep: Sweep) -> list[dict[str, Any]]:
        cells, of_trial = [], self.pooled.trial % len(sweep.cells)
        for index in np.unique(of_trial):
            results = jax.tree.map(operator.itemgetter(of_trial == index), self.pooled)
            values = dict(zip(sweep.values, sweep.cells[index].tolist(), strict=True))
            cells.append({"values": values} | summarize(results, self.constraints))
        return cells

    def _failures(self) -> list[dict[str, Any]]:
        failures = []
        for name, results in self.results.items():
            reasons = failure_reasons(results)
            failures += [
                {
                    "policy": name,
                    "trial": int(results.trial[k]),
                    "reason": str(reasons[k]),
                    "initial_spin_rad_s": float(results.initial_spin[k]),
                    "target_mass_kg": float(results.target_mass[k]),
                }
                for k in np.flatnonzero(~results.success)[:_LISTED_FAILURES]
            ]
        return failures


def evaluate_policy(
    policies: Pilot | Mapping[str, Pilot],
    scenario: Scenario = Scenario(),  # noqa: B008
    engine: EngineName = "freeflyer",
    trials: int = 1000,
    seed: int = 0,
    first_trial: int = 0,
    on_traces: Callable[[Results, Trace], None] | None = None,
    progress: bool = False,
    sweep: Sweep | None = None,
    pinned: Pins | None = None,
) -> Evaluation:
    """Every policy meets the same trials. `on_traces` is handed each batch's trajectories."""
    check_counts(trials, seed, first_trial)
    if sweep:
        scenario = sweep.widened(scenario)
        pinned = sweep.pinned(scenario)
    named = {"policy": policies} if isinstance(policies, Pilot) else policies
    results, runners = {}, []
    examples: list[Trace] = []
    with tqdm(total=trials * len(named), unit=" trials", disable=not progress, leave=False) as bar:
        for name, policy in named.items():
            task = (scenario, engine, policy.recipe.controller, policy.mjcf)
            runners.append(_runner(*task, trials, on_traces is not None))
            batches = []
            for batch, traces in runners[-1].run(policy.law, seed, first_trial, pinned):
                batches.append(batch)
                examples = examples or [jax.tree.map(lambda x: x[0].copy(), traces)]
                if on_traces:
                    on_traces(batch, traces)
                bar.update(len(batch.trial))
            results[name] = _joined(batches)
    first, env, constraints = next(iter(named.values())), runners[0].env, runners[0].constraints
    return Evaluation(results, examples[0], first, env, engine, seed, constraints, sweep, pinned)


def check_counts(trials: int, seed: int, first_trial: int) -> None:
    for name, value, low, high in (
        ("trials", trials, 1, MAX_TRIALS),
        ("seed", seed, 0, MAX_SEED),
        ("first-trial", first_trial, 0, MAX_SEED),
    ):
        if not low <= value <= high:
            raise InputError(f"{name} must be between {low} and {high:,}, not {value:,}")


@functools.lru_cache(maxsize=4)
def _runner(
    scenario: Scenario,
    engine: EngineName,
    controller: ControllerConfig,
    mjcf: str,
    count: int,
    trace_all: bool,
) -> Trials:
    env = CaptureEnv(scenario, engine, controller, mjcf=mjcf)
    return Trials(env, count, on_host=engine == "mujoco", trace_all=trace_all)


def _joined(batches: list[Results]) -> Results:
    return jax.tree.map(lambda *parts: np.concatenate(parts), *batches)
