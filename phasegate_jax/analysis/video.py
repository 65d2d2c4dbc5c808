"""Shows a trial, in a window or as pictures, with the gates and the spin written on it."""

import itertools
import time
from collections.abc import Iterable, Iterator
from pathlib import Path

import mujoco
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from phasegate_jax.analysis.evaluation import Evaluation
from phasegate_jax.envs.actions import proximity
from phasegate_jax.envs.rewards import CONTACT_GATE_SCALE
from phasegate_jax.errors import import_extra
from phasegate_jax.gates import contact_gate
from phasegate_jax.physics.scene import compile_with_target, scene_spec


class _Replay:
    """The first trial of an evaluation."""

    def __init__(self, evaluation: Evaluation) -> None:
        self._env, self._trace = evaluation.env, evaluation.example
        shape = self._env.scenario.target.geometry
        spec = scene_spec(self._env.mjcf, shape, self._env.dt)
        self.model = compile_with_target(spec, shape, evaluation.example_target)
        self.data = mujoco.MjData(self.model)

    def seek(self, step: int) -> str:
        """Poses the scene, and returns its caption."""
        env, sample = self._env, self._trace.sample
        self.data.qpos = self._trace.qpos[step]
        mujoco.mj_forward(self.model, self.data)
        near = proximity(env.servicer, env.controller.gate_open_m, sample.distance[step])
        held = contact_gate(sample.pad_force[step], CONTACT_GATE_SCALE)
        return (
            f"{step * env.dt:.1f} s\nspin {sample.speeds[step, 1]:.3f} rad/s\n"
            f"proximity gate {near:.2f}\ncontact gate {held:.2f}"
        )

    def aim(self, camera: mujoco.MjvCamera) -> None:
        """Over the middle of the gap, and far enough back to show both ends."""
        base, target = self.data.qpos[:3], self.data.qpos[-7:-4]
        camera.lookat = 0.4 * base + 0.6 * target - [0, 0, 0.1]
        camera.distance = self._env.servicer.standoff + 1.1 * np.linalg.norm(target - base)
        camera.azimuth, camera.elevation = 160, -42


def frames(evaluation: Evaluation, width: int, steps: Iterable[int]) -> Iterator[Image.Image]:
    """Pictures of the first trial at the given control steps."""
    replay, camera, height = _Replay(evaluation), mujoco.MjvCamera(), width * 5 // 16 * 2
    replay.model.vis.global_.offwidth, replay.model.vis.global_.offheight = width, height
    font = ImageFont.load_default(width // 36)
    with mujoco.Renderer(replay.model, height, width) as renderer:
        for step in steps:
            caption = replay.seek(step)
            replay.aim(camera)
            renderer.update_scene(replay.data, camera)
            frame = Image.fromarray(renderer.render())
            ImageDraw.Draw(frame).text((12, height - 12), caption, "white", font, anchor="ld")
            yield frame


def write_video(evaluation: Evaluation, path: Path, width: int, steps: int) -> None:
    """A GIF or an MP4, by the file's ending, that plays in real time."""
    pictures, dt = frames(evaluation, width, range(steps)), evaluation.env.dt
    first = next(pictures)
    if path.suffix.lower() == ".gif":
        first.save(path, save_all=True, append_images=pictures, duration=1000 * dt, loop=0)
        return
    ffmpeg = import_extra("imageio_ffmpeg", "video")
    writer = ffmpeg.write_frames(str(path.absolute()), first.size, fps=1 / dt, macro_block_size=2)
    writer.send(None)
    for picture in itertools.chain([first], pictures):
        writer.send(picture.tobytes())
    writer.close()


def show(evaluation: Evaluation, steps: int) -> None:
    """Loops the trial in MuJoCo's viewer, until its window is closed."""
    from mujoco import viewer  # on demand: it needs a window system

    replay = _Replay(evaluation)
    with viewer.launch_passive(
        replay.model, replay.data, show_left_ui=False, show_right_ui=False
    ) as window:
        replay.seek(0)
        replay.aim(window.cam)
        start = time.monotonic()
        while window.is_running():
            with window.lock():
                caption = replay.seek(int((time.monotonic() - start) / evaluation.env.dt) % steps)
            window.set_texts((None, None, caption, ""))
            window.sync()
            time.sleep(evaluation.env.dt / 4)
