"""How the commands set JAX up: every core, a compile cache, and the CPU's widest vectors."""

import gc
import os
from collections.abc import Callable
from typing import Any

import jax
import platformdirs
import threadpoolctl


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def configure(may_use_mjx: bool = True) -> None:
    """Call before JAX first computes. JAX's own environment variables take precedence."""
    gc.set_threshold(100_000)  # tracing makes millions of objects, and hardly any garbage
    if jax.config.values["jax_num_cpu_devices"] < 0:
        # One device per core: XLA's own threading gains nothing on kernels this small.
        jax.config.update("jax_num_cpu_devices", usable_cores())
    # MJX's batched Cholesky blocks its device's thread while it waits for others from the same
    # pool. With only a thread per device, they can all end up waiting.
    if may_use_mjx:  # the spare thread slows the other engines
        os.environ.setdefault("PJRT_NPROC", str(jax.config.values["jax_num_cpu_devices"] + 1))
    if jax.config.values["jax_compilation_cache_dir"] is None:
        jax.config.update("jax_compilation_cache_dir", platformdirs.user_cache_dir("phasegate_jax"))


def single_blas_thread() -> Any:
    """A context. After each of the optimiser's eigenproblems, idle BLAS threads would spin."""
    return threadpoolctl.threadpool_limits(1, "blas")


def fast_jit(function: Callable[..., Any], **options: Any) -> Any:
    """`jax.jit`, for a whole program. XLA leaves AVX-512 unused unless it is asked."""
    tuning = {"xla_cpu_prefer_vector_width": "512"} if jax.default_backend() == "cpu" else {}
    return jax.jit(function, compiler_options=tuning, **options)
