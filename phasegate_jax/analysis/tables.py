"""A summary as rows of text, for the terminal and the report alike."""

from collections.abc import Iterator, Mapping
from typing import Any

from phasegate_jax.analysis.metrics import RESIDUALS

Summary = Mapping[str, Any]
Row = tuple[str, ...]

CAVEAT = "The paper used its own simulator and scene, so the comparison is indicative."
LOADS = {
    "peak_pad_force_n": "Peak pad force (N)",
    "peak_wheel_momentum_n_m_s": "Peak wheel momentum (N·m·s)",
}
_NAMED_FAILURES = 8
_STAGES = {
    "approach": "Approach complete",
    "grasp": "Grasp established",
    "detumble": "Detumble complete",
    "success": "Full success",
}
_RESIDUAL_LABELS = (
    "target velocity (m/s)",
    "target spin (rad/s)",
    "base velocity (m/s)",
    "base spin (rad/s)",
)


def comparison(summary: Summary, paper: Summary | None) -> list[Row]:
    """A header, then a row per figure. The paper gets a column where it ran this scenario."""
    ours = dict(_cells(summary))
    if paper is None:
        return [("", "Result"), *ours.items()]
    theirs = dict(_cells(paper))
    return [
        ("", "Result", "Paper"),
        *((label, x, theirs.get(label, "")) for label, x in ours.items()),
    ]


def per_policy(summary: Summary) -> list[Row]:
    """Empty unless several policies were evaluated."""
    if len(summary["policies"]) == 1:
        return []
    spread = summary["across_policies"]["success_rate"]
    return [
        ("Policy", "Full success"),
        *((one["policy"], rate_text(one["stages"]["success"])) for one in summary["policies"]),
        ("Mean ± standard deviation", f"{spread['mean']:.2%} ± {spread['std']:.2%}"),
    ]


def per_cell(summary: Summary) -> list[Row]:
    """Empty unless a sweep was run."""
    if not (sweep := summary["sweep"]):
        return []
    rows = [
        (
            *(f"{value:g}" for value in cell["values"].values()),
            rate_text(cell["stages"]["success"]),
            *(_spread(cell[key]["mean"], cell[key]["std"], 1) for key in LOADS),
        )
        for cell in sweep["cells"]
    ]
    return [(*sweep["values"], "Full success", *LOADS.values()), *rows]


def rate_text(stage: Summary) -> str:
    interval = " [{:.2%}, {:.2%}]".format(*stage["interval"]) if "interval" in stage else ""
    return f"{stage['rate']:.2%}{interval}"


def as_text(summary: Summary, paper: Summary | None) -> str:
    shown = ", ".join(
        f"{x['trial']} ({x['reason']})" for x in summary["failures"][:_NAMED_FAILURES]
    )
    more = ", ..." if len(summary["failures"]) > _NAMED_FAILURES else ""
    parts = (
        aligned(comparison(summary, paper)),
        aligned(per_policy(summary)),
        aligned(per_cell(summary)),
        shown and f"Failed trials: {shown}{more}",
        paper and CAVEAT,
    )
    return "\n\n".join(str(part) for part in parts if part)


def aligned(rows: list[Row]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("   ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def _spread(mean: float | None, std: float | None, digits: int) -> str:
    if mean is None:
        return ""
    return f"{mean:.{digits}f}" + ("" if std is None else f" ± {std:.{digits}f}")


def _cells(summary: Summary) -> Iterator[tuple[str, str]]:
    for name, stage in summary["stages"].items():
        yield _STAGES[name], rate_text(stage)
    if "residual" not in summary:
        return
    yield "Grasp loss", f"{summary['grasp_loss_rate']:.2%}"
    for name, label in zip(RESIDUALS, _RESIDUAL_LABELS, strict=True):
        yield (
            f"Residual {label}",
            _spread(summary["residual"][name], summary["residual_std"][name], 4),
        )
    time = summary["time_to_stabilize"]
    yield "Time to stabilisation, mean (s)", _spread(time["mean"], time["std"], 1)
    yield "Time to stabilisation, median (s)", _spread(time["median"], None, 1)
    for key, label, digits in (
        ("delta_v_m_s", "Δv (m/s)", 3),
        *((key, label, 1) for key, label in LOADS.items()),
    ):
        if key in summary:
            yield label, _spread(summary[key]["mean"], summary[key].get("std"), digits)
    for name, percent in summary["violation_percent"].items():
        yield f"Violations: {name} (% of steps)", _spread(percent, None, 3)
