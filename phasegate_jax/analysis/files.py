"""The files that an evaluation writes."""

import csv
import json
import tempfile
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from phasegate_jax.agents.pilot import Pilot
from phasegate_jax.analysis import figures, paper, tables
from phasegate_jax.analysis.evaluation import Evaluation, check_counts, evaluate_policy
from phasegate_jax.analysis.metrics import RESIDUALS, failure_reasons
from phasegate_jax.analysis.report import render_report
from phasegate_jax.analysis.sweeps import Sweep
from phasegate_jax.analysis.trials import Results, Trace
from phasegate_jax.envs.config import EngineName
from phasegate_jax.envs.scenario import Scenario
from phasegate_jax.errors import InputError
from phasegate_jax.outputs import PARTIAL_PREFIX, claimed

FILES = ("summary.json", "trials.csv", "report.html", "trajectories.npz", "envelope.png")
_ROWS_AT_ONCE = 10_000


def evaluate_into(
    folder: Path,
    policies: Mapping[str, Pilot],
    scenario: Scenario,
    engine: EngineName,
    trials: int,
    seed: int = 0,
    first_trial: int = 0,
    trajectories: bool = False,
    overwrite: bool = False,
    sweep: Sweep | None = None,
) -> None:
    """Evaluates, writes the files, and prints the results."""
    check_counts(trials, seed, first_trial)
    if trajectories and len(policies) > 1:
        raise InputError("--trajectories takes one policy at a time")
    with claimed(folder), tempfile.TemporaryDirectory(dir=folder, prefix=PARTIAL_PREFIX) as name:
        if not overwrite and (found := [file for file in FILES if (folder / file).exists()]):
            raise InputError(f"{folder / found[0]} exists: give another --out, or --overwrite")
        print(f"{trials:,} trials of {scenario.name} on {engine}, seed {seed}", flush=True)
        scratch = Path(name)
        recorder = _Trajectories(scratch, trials)
        record = recorder.add if trajectories else None
        evaluation = evaluate_policy(
            policies, scenario, engine, trials, seed, first_trial, record, True, sweep
        )
        if trajectories:
            recorder.save(scratch / "trajectories.npz", evaluation.env.dt)
        write_evaluation(evaluation, scratch)
        # Older results stay until all of the new are written, and then none of them does.
        for file in FILES:
            if (scratch / file).exists():
                (scratch / file).replace(folder / file)
            else:
                (folder / file).unlink(missing_ok=True)
    print(tables.as_text(evaluation.summary, paper.figures_for(evaluation.env.scenario)))
    print(f"\nReport: {folder / 'report.html'}")


def write_evaluation(evaluation: Evaluation, folder: Path) -> None:
    summary = json.dumps(evaluation.summary, indent=2, allow_nan=False)
    (folder / "summary.json").write_text(summary + "\n", encoding="utf-8")
    _write_trials(evaluation, folder / "trials.csv")
    (folder / "report.html").write_text(render_report(evaluation), encoding="utf-8")
    if evaluation.sweep:
        figures.swept(evaluation.summary["sweep"]).savefig(folder / "envelope.png", dpi=110)


def _write_trials(evaluation: Evaluation, path: Path) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        for name, results in evaluation.results.items():
            columns = _columns(results, evaluation.constraints)
            if sweep := evaluation.sweep:
                values = sweep.cells[results.trial % len(sweep.cells)].T
                columns |= zip((f"sweep_{x}" for x in sweep.values), values, strict=True)
            if file.tell() == 0:
                writer.writerow([*columns, "policy", "scenario"])
            labels = (_as_text(name), _as_text(evaluation.env.scenario.name))
            for start in range(0, len(results.trial), _ROWS_AT_ONCE):
                cells = (_cells(x[start : start + _ROWS_AT_ONCE]) for x in columns.values())
                writer.writerows(row + labels for row in zip(*cells, strict=True))


def _columns(results: Results, constraints: list[str]) -> dict[str, np.ndarray]:
    columns = results._asdict() | {"failure": failure_reasons(results)}
    columns |= zip((f"residual_{x}" for x in RESIDUALS), columns.pop("residual").T, strict=True)
    percent = 100 * columns.pop("violation_share").T
    return columns | dict(
        zip((f"violation_percent_{x}" for x in constraints), percent, strict=True)
    )


def _cells(values: np.ndarray) -> list:
    if values.dtype.kind == "f":
        return [f"{x:.6g}" if x == x else "" for x in values.tolist()]
    return (values.astype(int) if values.dtype == bool else values).tolist()


def _as_text(name: str) -> str:
    """A spreadsheet would run a cell that starts like a formula."""
    return "'" + name if name.lstrip().startswith(("=", "+", "-", "@")) else name


class _Trajectories:
    """Gathers `trajectories.npz` in files under `scratch`, so that memory stays flat."""

    def __init__(self, scratch: Path, trials: int) -> None:
        self._scratch, self._trials, self._filled = scratch, trials, 0
        self._arrays: dict[str, np.memmap] = {}

    def add(self, results: Results, traces: Trace) -> None:
        batch = {
            "qpos": traces.qpos,
            "qvel": traces.qvel,
            "pad_force": traces.sample.pad_force,
            "target_mass": results.target_mass,
        }
        for name, values in batch.items():
            if name not in self._arrays:
                shape = (self._trials, *values.shape[1:])
                self._arrays[name] = np.memmap(
                    self._scratch / name, values.dtype, "w+", shape=shape
                )
            self._arrays[name][self._filled : self._filled + len(values)] = values
        self._filled += len(results.trial)

    def save(self, path: Path, dt: float) -> None:
        time = dt * np.arange(self._arrays["qpos"].shape[1])
        np.savez(path, allow_pickle=False, time=time, **self._arrays)
        self._arrays.clear()
