"""Compiles small-array JAX code into a few vectorised CPU kernels. See docs/engines.md."""

from phasegate_jax.fusion.blocks import differentiated_as, in_blocks
from phasegate_jax.fusion.transform import fuse, fused_loop

__all__ = ["differentiated_as", "fuse", "fused_loop", "in_blocks"]
