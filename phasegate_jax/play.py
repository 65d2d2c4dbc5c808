"""`python -m phasegate_jax.play`"""

from pathlib import Path
from typing import Literal

from phasegate_jax import display
from phasegate_jax.cli import run_command
from phasegate_jax.errors import InputError, import_extra
from phasegate_jax.outputs import require_new, whole_file

_WIDTHS = range(160, 3841)
_SECONDS_AFTER_SETTLING = 3


def main(
    policy: str | None = None,
    scenario: str | None = None,
    seed: int | None = None,
    trial: int = 0,
    engine: Literal["freeflyer", "mjx", "mujoco"] | None = None,
    evaluation: Path | None = None,
    video: Path | None = None,
    seconds: float | None = None,
    width: int = 640,
    overwrite: bool = False,
) -> None:
    """Watch one trial in MuJoCo's viewer, or write it as a video.

    Args:
        policy: A run folder, a policy file, paper (the default), robust or classical.
        scenario: A scenario's name or a TOML file. The default is nominal.
        seed: With `--trial`, it fixes the start and the sensor noise. The default is 0.
        trial: The trial's number, as in an evaluation's trials.csv.
        engine: The default is mujoco, the referee.
        evaluation: An evaluation's folder, which supplies policy, scenario, seed and engine.
        video: An .mp4 or .gif file to write, in place of the viewer.
        seconds: How much to show. The default is until the target has been still for 3 s.
        width: Of the video, in pixels.
        overwrite: Replace the video if it exists.
    """
    _check_output(video, seconds, width, overwrite)
    if evaluation and (scenario, seed) != (None, None):
        raise InputError("--evaluation supplies the scenario and the seed; leave those flags out")

    # Imported here, so that --help needs no JAX, and MuJoCo draws as was just chosen.
    from phasegate_jax import runtime
    from phasegate_jax.agents.policy import load_policy
    from phasegate_jax.analysis.evaluation import evaluate_policy
    from phasegate_jax.analysis.metrics import failure_reasons
    from phasegate_jax.analysis.replay import Setup
    from phasegate_jax.analysis.video import show, write_video
    from phasegate_jax.envs.scenario import load_scenario

    setup = Setup("paper", load_scenario(scenario or "nominal"), "mujoco", seed or 0, None)
    setup = Setup.of(evaluation) if evaluation else setup
    setup = setup._replace(policy=policy or setup.policy, engine=engine or setup.engine)
    runtime.configure(may_use_mjx=setup.engine == "mjx")
    pilot = load_policy(setup.policy)
    flown = evaluate_policy(
        pilot, setup.scenario, setup.engine, 1, setup.seed, trial, sweep=setup.sweep
    )
    reason, settled = failure_reasons(flown.pooled)[0], float(flown.pooled.time_to_stabilize[0])
    print(f"Trial {trial}:", f"failed ({reason})" if reason else f"stable from {settled:.1f} s")
    horizon = flown.env.scenario.horizon_s
    seconds = seconds or (horizon if reason else settled + _SECONDS_AFTER_SETTLING)
    steps = round(min(seconds, horizon) / flown.env.dt) + 1
    if video is None:
        show(flown, steps)
        return
    with whole_file(video) as partial:
        write_video(flown, partial, width // 2 * 2, steps)
    print(f"Video: {video}")


def _check_output(video: Path | None, seconds: float | None, width: int, overwrite: bool) -> None:
    if seconds is not None and not seconds > 0:
        raise InputError(f"--seconds must be above 0, not {seconds}")
    if width not in _WIDTHS:
        raise InputError(f"--width must be between {_WIDTHS[0]} and {_WIDTHS[-1]}, not {width}")
    if video is None:
        if not display.has_screen():
            raise InputError("there is no screen for the viewer; give --video FILE.mp4 or FILE.gif")
        return
    if video.suffix.lower() not in (".mp4", ".gif"):
        raise InputError(f"--video must end in .mp4 or .gif, not '{video.name}'")
    if video.suffix.lower() == ".mp4":
        import_extra("imageio_ffmpeg", "video")
    require_new(video, overwrite)
    display.prepare_offscreen()


if __name__ == "__main__":
    run_command(main, "play")
