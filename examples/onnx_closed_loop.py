"""Flies an exported controller against the nominal cube with onnxruntime and C MuJoCo, and no JAX.

python -m phasegate_jax.export --out paper.onnx
python examples/onnx_closed_loop.py paper.onnx 100
"""

import sys

import mujoco
import numpy as np
import onnxruntime
from scipy.spatial.transform import Rotation

PADS = ("left_pad", "right_pad")
NOISE = np.array([0.01, 0.0175, 0.005, 0.0017])[:, None]
HORIZON = 30  # s


def start(mjcf: str, random: np.random.Generator) -> tuple[mujoco.MjModel, mujoco.MjData]:
    spec = mujoco.MjSpec.from_string(mjcf)
    spec.option.timestep = 0.005
    spec.geom("target").mass = random.uniform(20, 50)
    spec.geom("target").friction[0] = random.uniform(0.6, 1.0)
    model = spec.compile()
    data = mujoco.MjData(model)
    ahead = model.numeric("standoff").data[0] + random.uniform(0.20, 0.45)
    attitude = Rotation.random(rng=random).as_quat(scalar_first=True)
    data.qpos[7:] = [*model.numeric("stowed").data, ahead, *random.uniform(-0.1, 0.1, 2), *attitude]
    data.qvel[-6:] = [*random.uniform(-0.01, 0.01, 3), *random.uniform(-0.25, 0.25, 3)]
    return model, data


def pad_forces(model: mujoco.MjModel, data: mujoco.MjData) -> tuple[np.ndarray, bool]:
    """The target's force on each pad in the world frame, and whether anything else touches."""
    forces, wrench, collided = np.zeros((2, 3)), np.zeros(6), False
    for index, contact in enumerate(data.contact):
        first, second = (model.geom(geom).name for geom in contact.geom)
        pad, other, sign = (first, second, -1) if first in PADS else (second, first, 1)
        if pad in PADS and other == "target":
            mujoco.mj_contactForce(model, data, index, wrench)
            forces[PADS.index(pad)] += sign * wrench[:3] @ contact.frame.reshape(3, 3)
        else:
            collided = True
    return forces, collided


def observe(
    model: mujoco.MjModel,
    data: mujoco.MjData,
    forces: np.ndarray,
    action: np.ndarray,
    random: np.random.Generator,
) -> np.ndarray:
    """The 93 values, in the order of docs/method.md. `x @ base` is x along the base's axes."""
    mujoco.mj_kinematics(model, data)
    base, target = (data.body(name).xmat.reshape(3, 3) for name in ("base", "target"))
    qpos, qvel, noise = data.qpos, data.qvel, NOISE * random.normal(size=(4, 3))
    axes = [data.geom(pad).xmat.reshape(3, 3).T for pad in PADS]
    fronts = [
        data.geom(pad).xpos + model.geom(pad).size[1] * z
        for pad, (_, _, z) in zip(PADS, axes, strict=True)
    ]
    pieces = [
        (qpos[-7:-4] - qpos[:3]) @ base + noise[0],
        Rotation.from_rotvec(noise[1]).apply(target.T[:2] @ base),
        (qvel[-6:-3] - qvel[:3]) @ base + noise[2],
        target @ qvel[-3:] @ base + noise[3],
        *(qvel[:3] @ base, qvel[3:6], qpos[7:-7], qvel[6:-6], action),
        (np.array(fronts) - qpos[:3]) @ base,
        np.array(axes)[:, ::2] @ base,
        forces @ base,
    ]
    return np.concatenate([np.ravel(piece) for piece in pieces]).astype(np.float32)


def secure(data: mujoco.MjData, forces: np.ndarray) -> bool:
    normals = np.array([data.geom(pad).xmat[2::3] for pad in PADS])
    speeds = np.linalg.norm(np.reshape([data.qvel[:6], data.qvel[-6:]], (4, 3)), axis=1)
    loads = np.linalg.norm(forces, axis=1)
    return bool(
        np.all(speeds < [0.02, 0.03, 0.02, 0.03])
        and np.all(loads > 0.5)
        and np.all(-np.sum(forces * normals, axis=1) > np.cos(np.pi / 4) * loads)
        and -normals[0] @ normals[1] > np.cos(np.pi / 6)
    )


def captured(session: onnxruntime.InferenceSession, random: np.random.Generator) -> bool:
    facts = session.get_modelmeta().custom_metadata_map
    (model, data), rate = start(facts["mjcf"], random), int(facts["rate_hz"])
    memory = np.zeros((1, session.get_inputs()[1].shape[1]), np.float32)
    forces, action = np.zeros((2, 3)), np.zeros(model.nu)
    for step in range(HORIZON * rate):
        seen = observe(model, data, forces, action, random)
        control, action, memory = session.run(None, {"observation": seen[None], "memory": memory})
        data.ctrl = control[0]
        for _ in range(round(1 / (rate * model.opt.timestep))):
            mujoco.mj_step(model, data)
            forces, collided = pad_forces(model, data)
            if collided or (step >= (HORIZON - 1) * rate and not secure(data, forces)):
                return False
    return True


if __name__ == "__main__":
    controller, trials = onnxruntime.InferenceSession(sys.argv[1]), int(sys.argv[2])
    successes = sum(captured(controller, np.random.default_rng(k)) for k in range(trials))
    print(f"{successes} of {trials} captures succeeded")
