"""`report.html`: one self-contained page."""

import base64
import io
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jinja2
from matplotlib.figure import Figure

from phasegate_jax.analysis import figures, paper, tables
from phasegate_jax.analysis.evaluation import Evaluation
from phasegate_jax.settings import merged

_SHOWN_FAILURES = 100


def render_report(evaluation: Evaluation) -> str:
    summary, results = evaluation.summary, evaluation.pooled
    drawn = {
        "Stabilisation": figures.stabilisation(results, evaluation.env.scenario.horizon_s),
        "Envelope": figures.envelope(results, evaluation.policy.recipe.scenario),
        f"One episode: trial {results.trial[0]}": figures.episode(evaluation),
    }
    if evaluation.sweep:
        drawn = {"Sweep": figures.swept(summary["sweep"])} | drawn
    target = evaluation.env.scenario.target
    implied: dict[str, Any] = {"size_m": target.size}
    if not target.spin_is_norm:
        implied["max_spin_rad_s"] = target.spin
    if target.vertices_m:
        implied["vertices_m"] = f"{len(target.vertices_m)} points"
    loader = jinja2.FileSystemLoader(Path(__file__).parent)
    return (
        jinja2.Environment(loader=loader, autoescape=True)
        .get_template("report.html.jinja")
        .render(
            summary=summary,
            comparison=tables.comparison(summary, paper.figures_for(evaluation.env.scenario)),
            per_policy=tables.per_policy(summary),
            per_cell=tables.per_cell(summary),
            caveat=tables.CAVEAT,
            figures={title: _as_base64(figure) for title, figure in drawn.items()},
            failures=_failure_rows(summary["failures"][:_SHOWN_FAILURES]),
            scenario=[
                ("Setting", "Value"),
                *_setting_rows(merged(summary["scenario"], {"target": implied})),
            ],
        )
    )


def _failure_rows(failures: list[dict[str, Any]]) -> list[tables.Row]:
    return [("Policy", "Trial", "Reason", "Initial spin (rad/s)", "Mass (kg)")] + [
        (
            x["policy"],
            str(x["trial"]),
            x["reason"],
            f"{x['initial_spin_rad_s']:.3f}",
            f"{x['target_mass_kg']:.1f}",
        )
        for x in failures
    ]


def _setting_rows(table: dict[str, Any], prefix: str = "") -> Iterator[tables.Row]:
    for key, value in table.items():
        if isinstance(value, dict):
            yield from _setting_rows(value, f"{key}.")
        else:
            yield prefix + key, str(value)


def _as_base64(figure: Figure) -> str:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=110)
    return base64.b64encode(buffer.getvalue()).decode()
