"""The generalisation table over all named scenarios, and the envelope of success against spin."""

import json
from pathlib import Path
from typing import Literal

from phasegate_jax import Scenario, evaluate_policy, load_policy, load_scenario, runtime
from phasegate_jax.analysis import figures, paper, tables
from phasegate_jax.cli import run_command
from phasegate_jax.envs.scenario import NAMED_SCENARIOS
from phasegate_jax.envs.targets import TargetScenario
from phasegate_jax.errors import InputError

# Each trial draws its own bound per axis, which spreads the trials from rest to past failure.
SPIN_SWEEP = Scenario("spin-sweep", target=TargetScenario(max_spin_rad_s=(0.0, 2.0)))
HEADER = (
    "Scenario",
    "Full success",
    "Paper",
    "Time (s)",
    "Residual spin (rad/s)",
    "Δv (m/s)",
    "Peak force (N)",
    "Failures",
)


def row(name: str, summary: dict) -> tuple[str, ...]:
    theirs = paper.figures_for(load_scenario(name))
    reasons = [failure["reason"] for failure in summary["failures"]]
    solved = summary["successes"] > 0
    return (
        f"`{name}`",
        tables.rate_text(summary["stages"]["success"]),
        f"{theirs['stages']['success']['rate']:.1%}" if theirs else "",
        f"{summary['time_to_stabilize']['mean']:.1f}" if solved else "",
        f"{summary['residual']['target_angular_velocity']:.4f}" if solved else "",
        f"{summary['delta_v_m_s']['mean']:.3f}",
        f"{summary['peak_pad_force_n']['mean']:.0f}",
        ", ".join(f"{reasons.count(reason)} {reason}" for reason in sorted(set(reasons))),
    )


def main(
    out: Path,
    policy: str = "paper",
    engine: Literal["freeflyer", "mjx", "mujoco"] = "mujoco",
    trials: int = 1000,
    seed: int = 2000,
    scenarios: tuple[str, ...] = tuple(NAMED_SCENARIOS),
    no_envelope: bool = False,
) -> None:
    """Write generalisation.md, generalisation.json and envelope.png into the new folder `out`."""
    runtime.configure()
    flown = load_policy(policy)
    if out.exists() and any(out.iterdir()):
        raise InputError(f"{out} is not empty: give another --out")
    out.mkdir(parents=True, exist_ok=True)
    summaries, rows = {}, [HEADER, ("---",) * len(HEADER)]
    for name in scenarios:
        evaluation = evaluate_policy(
            {policy: flown}, load_scenario(name), engine, trials, seed, progress=True
        )
        summaries[name] = evaluation.summary
        rows.append(row(name, evaluation.summary))
        print(*rows[-1], sep="  ", flush=True)
    (out / "generalisation.md").write_text("".join(f"| {' | '.join(x)} |\n" for x in rows))
    (out / "generalisation.json").write_text(json.dumps(summaries, indent=1) + "\n")
    if no_envelope:
        return
    sweep = evaluate_policy(flown, SPIN_SWEEP, engine, trials, seed, progress=True)
    figures.envelope(sweep.pooled, flown.recipe.scenario, bins=14).savefig(
        out / "envelope.png", dpi=110
    )


if __name__ == "__main__":
    run_command(main)
