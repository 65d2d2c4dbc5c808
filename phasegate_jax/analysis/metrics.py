"""Statistics over trials, and the paper's figures to set beside them."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from phasegate_jax.analysis.trials import Results

RESIDUALS = (
    "target_linear_velocity",
    "target_angular_velocity",
    "base_linear_velocity",
    "base_angular_velocity",
)
_Z_95 = 1.959964


def wilson_interval(successes: int, trials: int) -> tuple[float, float]:
    """The 95% score interval for a binomial proportion."""
    square = _Z_95**2
    centre = (successes + square / 2) / (trials + square)
    half = (
        _Z_95
        * math.sqrt(successes * (trials - successes) / trials + square / 4)
        / (trials + square)
    )
    return max(centre - half, 0.0), min(centre + half, 1.0)


def failure_reasons(results: Results) -> np.ndarray:
    """The first cause that applies to each trial; empty for a success."""
    causes = {
        "": results.success,
        "simulation diverged": results.diverged,
        "collision": results.collided,
        "never gripped": ~results.grasped,
        "grasp lost": results.grasp_lost,
        "still moving": ~results.detumbled,
    }
    return np.select(list(causes.values()), list(causes), "grip not secure")


def summarize(results: Results, constraints: Sequence[str]) -> dict[str, Any]:
    """The figures of `summary.json`. A statistic of no trials is None."""
    count, good, finite = len(results.trial), results.success, ~results.diverged
    stages = {
        "approach": results.approached,
        "grasp": results.grasped,
        "detumble": results.detumbled,
        "success": good,
    }
    residuals = dict(zip(RESIDUALS, results.residual[good].T, strict=True))
    shares = zip(constraints, results.violation_share[finite].T, strict=True)
    return {
        "trials": count,
        "successes": int(good.sum()),
        "success_rate": float(good.mean()),
        "stages": {
            name: {"rate": float(x.mean()), "interval": wilson_interval(int(x.sum()), count)}
            for name, x in stages.items()
        },
        "residual": {name: _statistics(x)["mean"] for name, x in residuals.items()},
        "residual_std": {name: _statistics(x)["std"] for name, x in residuals.items()},
        "time_to_stabilize": _statistics(results.time_to_stabilize[good]),
        "grasp_loss_rate": float(results.grasp_lost.mean()),
        "delta_v_m_s": _statistics(results.delta_v[finite]),
        "peak_wheel_momentum_n_m_s": _statistics(results.peak_wheel_momentum[finite]),
        "peak_pad_force_n": _statistics(results.peak_pad_force[finite]),
        "violation_percent": {name: _statistics(100 * x)["mean"] for name, x in shares},
    }


def _statistics(values: Any) -> dict[str, float | None]:
    reductions: dict[str, Any] = {
        "mean": np.mean,
        "std": np.std,
        "median": np.median,
        "max": np.max,
    }
    wide = np.asarray(values, np.float64)
    return {name: float(reduce(wide)) if len(wide) else None for name, reduce in reductions.items()}
