"""The engines by name."""

import functools
import importlib

from phasegate_jax.physics.interface import Engine, Shape

# Imported on demand: MJX alone takes a second.
_CLASSES = {
    "freeflyer": ("freeflyer", "FreeFlyer"),
    "mjx": ("mjx_engine", "Mjx"),
    "mujoco": ("referee", "Referee"),
}


@functools.lru_cache(maxsize=16)
def make_engine(name: str, mjcf: str, shape: Shape, timestep: float, substeps: int) -> Engine:
    """An engine whose control step is `substeps` physics steps of `timestep` seconds."""
    module, cls = _CLASSES[name]
    engine = getattr(importlib.import_module(f"phasegate_jax.physics.{module}"), cls)
    return engine(mjcf, shape, timestep, substeps)
