"""One seed's learning curves, as CSV and for TensorBoard."""

import csv
import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from tensorboardX import SummaryWriter

from phasegate_jax.agents.agent import Metrics
from phasegate_jax.outputs import write_whole

Row = dict[str, float]


def summary_row(steps: int, metrics: Metrics, constraints: Sequence[str]) -> Row:
    """Sums up consecutive updates. A constraint on several scalars shows the most violated one."""
    episodes, violations = float(metrics.episodes.sum()), metrics.violations.mean(axis=0)
    means = ("reward", "termination", "kl", "value_loss", "actor_rate")
    return {
        "steps": steps,
        "success_rate": float(metrics.successes.sum()) / episodes if episodes else math.nan,
        "episodes": int(episodes),
        "diverged_worlds": int(metrics.diverged.sum()),
        **{name: float(getattr(metrics, name).mean()) for name in means},
        **{
            f"violation/{name}": float(violations[np.array(constraints) == name].max())
            for name in constraints
        },
        **{
            f"scale/{name}": float(
                metrics.constraint_scale[-1, np.array(constraints) == name].max()
            )
            for name in constraints
        },
    }


class Logs:
    """Starts after `steps`: rows that a killed run wrote past its last checkpoint are dropped."""

    def __init__(self, folder: Path, steps: int) -> None:
        folder.mkdir(exist_ok=True)
        self._path = folder / "metrics.csv"
        lines = (
            self._path.read_bytes().splitlines(keepends=True)
            if steps and self._path.exists()
            else []
        )
        kept = [x for x in lines[1:] if x.endswith(b"\n") and int(x.partition(b",")[0]) <= steps]
        write_whole(self._path, b"".join(lines[:1] + kept))
        self._columns = lines[0].decode().strip().split(",") if lines else None
        self._board = SummaryWriter(str(folder / "tensorboard"), purge_step=steps + 1)

    def add(self, row: Row) -> None:
        with self._path.open("a", newline="") as file:
            writer = csv.DictWriter(file, self._columns or list(row), extrasaction="ignore")
            if file.tell() == 0:
                writer.writeheader()
            writer.writerow(row)
        for name, value in row.items():
            if name != "steps" and math.isfinite(value):
                self._board.add_scalar(name, value, int(row["steps"]))

    def close(self) -> None:
        self._board.close()
