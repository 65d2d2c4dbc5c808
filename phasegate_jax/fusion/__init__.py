"""Compiles small-array JAX code into a few vectorised CPU kernels. See docs/engines.md."""

from phasegate_jax.fusion.transform import fuse, fused_loop

__all__ = ["fuse", "fused_loop"]
