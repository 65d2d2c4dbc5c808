"""The paper's figures, drawn from an evaluation."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from phasegate_jax.analysis.evaluation import Evaluation
from phasegate_jax.analysis.metrics import wilson_interval
from phasegate_jax.analysis.tables import LOADS, Summary
from phasegate_jax.analysis.trials import Results
from phasegate_jax.envs.actions import proximity
from phasegate_jax.envs.judge import SPEED_TOLERANCE, SPIN_TOLERANCE
from phasegate_jax.envs.rewards import CONTACT_GATE_SCALE
from phasegate_jax.envs.scenario import Scenario
from phasegate_jax.envs.truth import CONTACT_THRESHOLD
from phasegate_jax.gates import contact_gate

_BLUE, _ORANGE, _RED, _GREY = "#2166ac", "#e08214", "#c0392b", "#777777"
_MOST_POINTS = 20_000
_MOST_LABELLED = 12  # cells along one axis of a sweep


def _spin_edges(results: Results, bins: int) -> np.ndarray:
    """From zero, as a scenario may give every trial the same spin."""
    return np.linspace(0, max(float(results.initial_spin.max()), 0.01), bins + 1)


def stabilisation(results: Results, horizon: float) -> Figure:
    """Time to stabilisation against initial spin, with the failures at the horizon."""
    figure = Figure(figsize=(8, 4.6), layout="constrained")
    top, main = figure.subplots(2, 1, sharex=True, height_ratios=(1, 4))
    top.hist(results.initial_spin, bins=_spin_edges(results, 30), color=_GREY)
    top.set_ylabel("Trials")
    good, bad = (np.flatnonzero(x)[:_MOST_POINTS] for x in (results.success, ~results.success))
    main.plot(
        results.initial_spin[good],
        results.time_to_stabilize[good],
        ".",
        ms=3,
        alpha=0.5,
        color=_BLUE,
        label="Success",
    )
    main.plot(
        results.initial_spin[bad], np.full(len(bad), horizon), "x", color=_RED, label="Failure"
    )
    main.set(
        xlabel="Initial spin (rad/s)", ylabel="Time to stabilisation (s)", ylim=(0, 1.05 * horizon)
    )
    main.legend(loc="center left")
    return figure


def envelope(results: Results, trained_on: Scenario, bins: int = 10) -> Figure:
    """Success against initial spin, with 95% Wilson intervals and the training range shaded."""
    figure = Figure(figsize=(8, 3.6), layout="constrained")
    axes = figure.subplots()
    trials, edges = np.histogram(results.initial_spin, _spin_edges(results, bins))
    successes, _ = np.histogram(results.initial_spin[results.success], edges)
    filled = trials > 0
    rates = 100 * successes[filled] / trials[filled]
    bounds = 100 * np.array(
        list(map(wilson_interval, successes[filled].tolist(), trials[filled].tolist()))
    )
    centres = ((edges[:-1] + edges[1:]) / 2)[filled]
    axes.axvspan(
        0,
        trained_on.target.fastest_spin,
        color=_GREY,
        alpha=0.15,
        label="Training range",
    )
    axes.errorbar(centres, rates, np.abs(bounds.T - rates), fmt="o-", capsize=3, color=_BLUE)
    axes.set(xlabel="Initial spin (rad/s)", ylabel="Full success (%)")
    axes.legend(loc="lower center")
    return figure


def swept(sweep: Summary) -> Figure:
    """The capture envelope: success and mean loads over the cells of a sweep."""
    figure = Figure(figsize=(12, 3.8), layout="constrained")
    panels = {"Full success (%)": [100 * cell["success_rate"] for cell in sweep["cells"]]} | {
        label: [cell[key]["mean"] for cell in sweep["cells"]] for key, label in LOADS.items()
    }
    names, ticks = zip(*sweep["values"].items(), strict=True)
    places = [list(map(list.index, map(list, ticks), x["values"].values())) for x in sweep["cells"]]
    for axes, (label, values) in zip(figure.subplots(1, 3), panels.items(), strict=True):
        grid = np.full(list(map(len, ticks)), np.nan)
        grid[tuple(np.transpose(places))] = np.array(values, float)
        axes.set(title=label, xlabel=names[0])
        if grid.ndim == 1:
            axes.plot(ticks[0], grid, "o-", color=_BLUE)
            axes.set_ylim(bottom=0)
            continue
        axes.imshow(grid.T, origin="lower", aspect="auto", cmap="Blues", vmin=0, alpha=0.6)
        axes.set_ylabel(names[1])
        figure.colorbar(axes.images[0])
        for axis, along in zip((axes.xaxis, axes.yaxis), ticks, strict=True):
            axis.set_ticks(range(len(along)), [f"{x:.3g}" for x in along])
        for at in places if max(grid.shape) <= _MOST_LABELLED else []:
            axes.text(at[0], at[1], f"{grid[tuple(at)]:.3g}", ha="center", va="center", size=8)
    return figure


def episode(evaluation: Evaluation) -> Figure:
    """One trial in six panels."""
    env, trace = evaluation.env, evaluation.example
    sample, standoff = trace.sample, env.servicer.standoff
    time = env.dt * np.arange(len(sample.distance))
    figure = Figure(figsize=(11, 8), layout="constrained")
    panels = figure.subplots(3, 2, sharex=True).ravel()
    distance, spin, torque, force, speed, thrust = panels

    _lines(distance, time, "Distance (m)", {"distance": sample.distance}, ("standoff", standoff))
    gate = proximity(env.servicer, env.controller.gate_open_m, sample.distance)
    _second_axis(distance, time, gate, "Proximity gate $g_p$")
    for axes, column, label, limit in (
        (spin, 1, "Spin (rad/s)", SPIN_TOLERANCE),
        (speed, 0, "Speed (m/s)", SPEED_TOLERANCE),
    ):
        bodies = {"target": sample.speeds[:, column], "base": sample.speeds[:, column + 2]}
        _lines(axes, time, label, bodies, ("tolerance", limit))
    left, right = env.servicer.arm_joints
    _lines(
        torque,
        time,
        "Joint torque (N·m)",
        {"left": trace.torque[:, left], "right": trace.torque[:, right]},
    )
    _lines(
        force,
        time,
        "Pad force (N)",
        {"left": sample.pad_force[:, 0], "right": sample.pad_force[:, 1]},
    )
    _second_axis(
        force, time, contact_gate(sample.pad_force, CONTACT_GATE_SCALE), "Contact gate $g_c$"
    )
    thrusts, wheels = np.linalg.norm(sample.wrench.reshape(-1, 2, 3), axis=-1).T
    _lines(thrust, time, "Base actuation", {"thrust (N)": thrusts, "wheel torque (N·m)": wheels})

    marks = []
    for (label, step), style in zip(_events(evaluation).items(), ("--", ":"), strict=False):
        lines = [axes.axvline(time[step], color="black", lw=0.8, ls=style) for axes in panels]
        marks.append((lines[0], label))
    if marks:
        figure.legend(*zip(*marks, strict=True), loc="outside upper center", ncols=2)
    for axes in (speed, thrust):
        axes.set_xlabel("Time (s)")
    return figure


def _events(evaluation: Evaluation) -> dict[str, int]:
    sample = evaluation.example.sample
    touching = np.flatnonzero((sample.pad_force > CONTACT_THRESHOLD).all(axis=-1))
    if not len(touching):
        return {}
    spin = np.asarray(sample.speeds[:, 1])
    last_fast = np.flatnonzero(spin >= 0.9 * spin[0])[-1]
    return {"First contact of both pads": int(touching[0]), "Spin falls for good": int(last_fast)}


def _lines(
    axes: Axes, time: np.ndarray, label: str, series: dict, level: tuple[str, float] | None = None
) -> None:
    for (name, values), colour in zip(series.items(), (_BLUE, _ORANGE), strict=False):
        axes.plot(time, values, color=colour, lw=1.1)[0].set_label(name)
    if level:
        axes.axhline(level[1], color=_RED, lw=0.8, label=level[0])
    axes.set_ylabel(label)
    axes.legend(loc="center right", fontsize="small")


def _second_axis(axes: Axes, time: np.ndarray, gate: object, label: str) -> None:
    twin = axes.twinx()
    twin.fill_between(time, np.asarray(gate), color=_GREY, alpha=0.15, lw=0)
    twin.set(ylabel=f"{label} (shaded)", ylim=(0, 1.02))
