"""Loads the MJCF scene, and shapes its target."""

import functools
from collections.abc import Sequence
from pathlib import Path

import mujoco

from phasegate_jax.errors import InputError
from phasegate_jax.physics.convention import PADS, conform
from phasegate_jax.physics.hull import Hull
from phasegate_jax.physics.interface import Scalar, Shape, Target, Vector

_NET_FORCE = 3  # the contact sensor's `reduce="netforce"`
_PACKAGE = Path(__file__).parents[1]
_GEOM_TYPES = {
    "box": mujoco.mjtGeom.mjGEOM_BOX,
    "cylinder": mujoco.mjtGeom.mjGEOM_CYLINDER,
    "sphere": mujoco.mjtGeom.mjGEOM_SPHERE,
}


@functools.cache
def default_scene() -> str:
    """The shipped scene as one self-contained MJCF text."""
    return load_scene()


def load_scene(
    path: str | Path | None = None,
    standoff: float | None = None,
    stowed: Sequence[float] | None = None,
) -> str:
    """An MJCF file with all that it includes, checked against the convention, as one text."""
    # The wheel carries xml/ inside the package; a checkout has it beside the package.
    root = _PACKAGE if (_PACKAGE / "xml").is_dir() else _PACKAGE.parent
    path = path or root / "xml" / "scene.xml"
    try:
        spec = mujoco.MjSpec.from_file(str(path))
        for name, value in (("standoff", standoff and [standoff]), ("stowed", stowed)):
            if value and spec.numeric(name):
                spec.delete(spec.numeric(name))
            if value:
                spec.add_numeric(name=name, data=value, size=len(value))
        conform(spec)
        return spec.to_xml()
    except ValueError as error:
        raise InputError(f"{path}: {' '.join(str(error).split())}") from None


def scene_spec(mjcf: str, shape: Shape, timestep: float) -> mujoco.MjSpec:
    """An editable scene whose target has the given shape."""
    spec = mujoco.MjSpec.from_string(mjcf)
    spec.option.timestep = timestep
    geom = spec.geom("target")
    if isinstance(shape, Hull):
        spec.add_mesh(name="target_hull", uservert=shape.points.ravel())
        geom.type, geom.meshname = mujoco.mjtGeom.mjGEOM_MESH, "target_hull"
    else:
        geom.type = _GEOM_TYPES[shape.partition("-")[0]]
    # MuJoCo takes shortcuts for a body whose centre of mass is at its origin; ours may move.
    spec.body("target").simple = False
    return spec


def compile_with_target(spec: mujoco.MjSpec, shape: Shape, target: Target) -> mujoco.MjModel:
    """Compiling, rather than editing a model, makes every derived constant follow the mass."""
    body, geom = spec.body("target"), spec.geom("target")
    if target.round is not None:
        shape = "cylinder" if target.round else "box"
        geom.type = _GEOM_TYPES[shape]
    body.iquat = [1, 0, 0, 0] if target.axes is None else target.axes
    geom.size, geom.friction[0] = geom_size(shape, target.half_size), target.friction
    body.explicitinertial = True
    body.mass, body.ipos, body.inertia = target.mass, target.com, target.inertia
    return spec.compile()


def add_pad_sensors(spec: mujoco.MjSpec) -> None:
    """Leaves one sensor per pad: its count of contacts with the target, and their net force."""
    for sensor in spec.sensors:
        spec.delete(sensor)
    fields = 1 << int(mujoco.mjtConDataField.mjCONDATA_FOUND)
    fields |= 1 << int(mujoco.mjtConDataField.mjCONDATA_FORCE)
    for pad in PADS:
        spec.add_sensor(
            type=mujoco.mjtSensor.mjSENS_CONTACT,
            objtype=mujoco.mjtObj.mjOBJ_BODY,
            objname="target",
            reftype=mujoco.mjtObj.mjOBJ_BODY,
            refname=spec.geom(pad).parent.name,
            intprm=[fields, _NET_FORCE, 1],
        )


def geom_size(shape: Shape, half_size: Vector) -> list[Scalar]:
    """Half extents in the order of MuJoCo's `geom_size`: a cylinder's length comes second."""
    return [half_size[0], half_size[2 if shape == "cylinder" else 1], half_size[2]]
