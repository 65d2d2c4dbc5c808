"""Primitives that turn a vector into its scalars and back, each the other's transpose.

XLA's CPU backend compiles a kernel for every slice, and those would be most of a program's kernels
and half of its compile time. Here one kernel unpacks many scalars, and is shared by all vectors.
"""

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir

# A vector's own axis comes first, and the lanes of any `vmap` after it.
pack_p, unpack_p = Primitive("phasegate_pack"), Primitive("phasegate_unpack")
unpack_p.multiple_results = True

_ROWS_PER_KERNEL = 16  # LLVM must unroll the window's loop, or the work grows with its square


def pack(scalars: Sequence[Any]) -> jax.Array:
    return pack_p.bind(*scalars)


def unpack(vector: jax.Array) -> list[jax.Array]:
    return unpack_p.bind(vector)


def lanes_first(args: Sequence[jax.Array], axes: Sequence[int | None]) -> list[jax.Array]:
    """For a batching rule: every argument with the batch as its first axis."""
    size = next(x.shape[axis] for x, axis in zip(args, axes, strict=True) if axis is not None)
    return [
        jnp.broadcast_to(x, (size, *x.shape)) if axis is None else jnp.moveaxis(x, axis, 0)
        for x, axis in zip(args, axes, strict=True)
    ]


def _unpack_on_cpu(vector: jax.Array) -> list[jax.Array]:
    """A reduction down the rows, whose accumulators are a shift register."""
    rows = []
    for start in range(0, len(vector), _ROWS_PER_KERNEL):
        part = vector.reshape(len(vector), -1)[start : start + _ROWS_PER_KERNEL]
        count, zero = len(part), np.zeros((), part.dtype)
        if count == 1:
            rows.append(part)
            continue
        rows += lax.reduce_window(
            (part,) * count, (zero,) * count, lambda kept, new: (*kept[1:], new[0]), (count, 1)
        )
    return [row.reshape(vector.shape[1:]) for row in rows]


def _resized(like: Any, shape: tuple[int, ...], spec: Sequence[Any]) -> Any:
    sharding = like.sharding.update(spec=jax.P(*spec))
    return like.update(shape=shape, sharding=sharding, weak_type=False)


def _pack_types(*rows: Any) -> Any:
    row = max(rows, key=lambda x: any(x.sharding.spec))  # a constant is not sharded
    return _resized(row, (len(rows), *row.shape), (None, *row.sharding.spec))


def _unpack_types(vector: Any) -> list[Any]:
    return [_resized(vector, vector.shape[1:], tuple(vector.sharding.spec)[1:])] * vector.shape[0]


def _batched_unpack(args: Sequence[jax.Array], axes: Sequence[int]) -> tuple[Any, Any]:
    rows = unpack(jnp.moveaxis(args[0], axes[0], 1))
    return rows, [0] * len(rows)


def _pack_transposed(cotangent: jax.Array, *rows: Any) -> list[Any]:
    shares = zip(unpack(cotangent), rows, strict=True)
    return [share if ad.is_undefined_primal(row) else None for share, row in shares]


ad.deflinear2(pack_p, _pack_transposed)
ad.deflinear2(unpack_p, lambda shares, _: [pack([ad.instantiate_zeros(x) for x in shares])])
batching.primitive_batchers[pack_p] = lambda args, axes: (pack(lanes_first(args, axes)), 1)
batching.primitive_batchers[unpack_p] = _batched_unpack
pack_p.def_impl(lambda *rows: jnp.stack(rows))
unpack_p.def_impl(lambda vector: list(jnp.unstack(vector)))
pack_p.def_abstract_eval(_pack_types)
unpack_p.def_abstract_eval(_unpack_types)
mlir.register_lowering(pack_p, mlir.lower_fun(pack_p.impl, multiple_results=False))
mlir.register_lowering(unpack_p, mlir.lower_fun(unpack_p.impl))
mlir.register_lowering(unpack_p, mlir.lower_fun(_unpack_on_cpu), platform="cpu")
