"""Draws a trial: pictures with the gates and the spin written on them."""

from collections.abc import Iterable, Iterator

import jax
import mujoco
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from phasegate_jax.analysis.evaluation import Evaluation
from phasegate_jax.analysis.trials import trial_key
from phasegate_jax.envs.actions import proximity
from phasegate_jax.envs.rewards import CONTACT_GATE_SCALE
from phasegate_jax.gates import contact_gate
from phasegate_jax.physics.scene import compile_with_target, scene_spec


def _scene_of(evaluation: Evaluation) -> mujoco.MjModel:
    """The model of the evaluation's first trial."""
    env = evaluation.env
    shape, key = (
        env.scenario.target.geometry,
        trial_key(evaluation.seed, int(evaluation.pooled.trial[0])),
    )
    target = jax.device_get(env.unobserved(key)[0].world.target)
    return compile_with_target(scene_spec(env.mjcf, shape, env.dt), shape, target)


def _captions(evaluation: Evaluation) -> list[str]:
    env, sample = evaluation.env, evaluation.example.sample
    near = np.asarray(proximity(env.servicer, env.controller.gate_open_m, sample.distance))
    held = np.asarray(contact_gate(sample.pad_force, CONTACT_GATE_SCALE))
    return [
        f"{step * env.dt:.1f} s\nspin {spin:.3f} rad/s\n"
        f"proximity gate {g_p:.2f}\ncontact gate {g_c:.2f}"
        for step, (spin, g_p, g_c) in enumerate(zip(sample.speeds[:, 1], near, held, strict=True))
    ]


def frames(evaluation: Evaluation, width: int, steps: Iterable[int]) -> Iterator[Image.Image]:
    """Pictures of the first trial at the given control steps."""
    model, camera, height = _scene_of(evaluation), mujoco.MjvCamera(), width * 5 // 8
    model.vis.global_.offwidth, model.vis.global_.offheight = width, height
    data, font = mujoco.MjData(model), ImageFont.load_default(width // 36)
    standoff, texts = evaluation.env.servicer.standoff, _captions(evaluation)
    camera.lookat, camera.distance = np.array([0.85 * standoff, 0, -0.1]), 2.1 * standoff
    camera.azimuth, camera.elevation = 160, -42
    with mujoco.Renderer(model, height, width) as renderer:
        for step in steps:
            data.qpos = evaluation.example.qpos[step]
            mujoco.mj_forward(model, data)
            renderer.update_scene(data, camera)
            frame = Image.fromarray(renderer.render())
            ImageDraw.Draw(frame).text((12, height - 12), texts[step], "white", font, anchor="ld")
            yield frame
