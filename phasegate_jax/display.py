"""Chooses how MuJoCo draws. That is fixed once `mujoco` is imported, so this imports none of it."""

import ctypes.util
import os
import sys

from phasegate_jax.errors import InputError

_OFFSCREEN_LIBRARIES = {"osmesa": "OSMesa", "egl": "EGL"}


def has_screen() -> bool:
    return sys.platform != "linux" or any(map(os.getenv, ("DISPLAY", "WAYLAND_DISPLAY")))


def prepare_offscreen() -> None:
    """`MUJOCO_GL` takes precedence."""
    if has_screen() or os.getenv("MUJOCO_GL"):
        return
    found = [name for name, x in _OFFSCREEN_LIBRARIES.items() if ctypes.util.find_library(x)]
    if not found:
        raise InputError(
            "drawing without a screen needs the system library OSMesa or EGL: install "
            "libosmesa6 (Debian, Ubuntu) or mesa-libOSMesa (Fedora)"
        )
    os.environ["MUJOCO_GL"] = found[0]
