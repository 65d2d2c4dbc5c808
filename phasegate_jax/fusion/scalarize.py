"""Unrolls a jaxpr over small arrays into scalar operations, held in NumPy object arrays."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.extend import core

from phasegate_jax.fusion.graph import Builder

_ELEMENTWISE = frozenset(
    "abs add and convert_element_type div eq erf_inv exp ge gt integer_pow is_finite le log log1p "  # noqa: SIM905
    "lt max min mul ne neg not or round rsqrt select_n sign sin cos sqrt square stop_gradient sub "
    "tanh".split()
)
_REDUCTIONS = {
    "reduce_sum": lax.add_p,
    "reduce_prod": lax.mul_p,
    "reduce_max": lax.max_p,
    "reduce_min": lax.min_p,
    "reduce_and": lax.and_p,
    "reduce_or": lax.or_p,
}
_CALLS = {"jit": "jaxpr", "custom_jvp_call": "call_jaxpr"}


def _broadcast(x: np.ndarray, *, shape: Any, broadcast_dimensions: Any, **_: Any) -> np.ndarray:
    new_axes = tuple(axis for axis in range(len(shape)) if axis not in broadcast_dimensions)
    return np.broadcast_to(np.expand_dims(x, new_axes), shape)


def _slice(x: np.ndarray, *, start_indices: Any, limit_indices: Any, strides: Any) -> np.ndarray:
    return x[tuple(map(slice, start_indices, limit_indices, strides or (1,) * x.ndim))]


_REARRANGEMENTS: dict[str, Callable[..., Any]] = {
    "broadcast_in_dim": _broadcast,
    "slice": _slice,
    "reshard": lambda x, **_: x,
    "copy": lambda x: x,
    "reshape": lambda x, *, new_sizes, **_: x.reshape(new_sizes),
    "squeeze": lambda x, *, dimensions: x.squeeze(dimensions),
    "transpose": lambda x, *, permutation: x.transpose(permutation),
    "rev": lambda x, *, dimensions: np.flip(x, dimensions),
    "concatenate": lambda *xs, dimension: np.concatenate(xs, dimension),
    "stack": lambda *xs, axis: np.stack(xs, axis),
    "unstack": lambda x, *, axis: list(np.moveaxis(x, axis, 0)),
    "split": lambda x, *, sizes, axis: np.split(x, np.cumsum(sizes)[:-1], axis),
    "iota": lambda *, shape, dimension, **_: np.indices(shape)[dimension],
}


def scalarize(builder: Builder, closed: Any, args: Sequence[np.ndarray]) -> list[np.ndarray]:
    """Evaluates a closed jaxpr on object arrays of nodes and constants."""
    jaxpr = closed.jaxpr
    values = dict(zip(jaxpr.constvars, map(_objects, closed.consts), strict=True))
    values.update(zip(jaxpr.invars, args, strict=True))

    def read(atom: Any) -> np.ndarray:
        return _objects(atom.val) if isinstance(atom, core.Literal) else values[atom]

    for eqn in jaxpr.eqns:
        results = _equation(builder, eqn, [read(atom) for atom in eqn.invars])
        results = results if isinstance(results, list) else [results]
        values.update(zip(eqn.outvars, map(_objects, results), strict=True))
    return [read(atom) for atom in jaxpr.outvars]


def _objects(value: Any) -> np.ndarray:
    return np.asarray(value).astype(object, copy=False)


def _equation(builder: Builder, eqn: Any, args: list[np.ndarray]) -> Any:
    name, params, dtype = eqn.primitive.name, eqn.params, eqn.outvars[0].aval.dtype
    if name in _CALLS:
        return scalarize(builder, params[_CALLS[name]], args)
    if name in _REARRANGEMENTS:
        return _REARRANGEMENTS[name](*args, **params)
    if name in _REDUCTIONS:
        return _reduce(_binary(builder, _REDUCTIONS[name], dtype), args[0], params["axes"])
    if name == "dot_general":
        return _dot(builder, dtype, args[0], args[1], params["dimension_numbers"])
    if name in ("sin", "cos") and dtype == np.float32:
        return scalarize(builder, _polynomial(name, args[0].shape), args)
    if name in ("add", "mul", "add_any"):
        return _binary(builder, lax.mul_p if name == "mul" else lax.add_p, dtype)(*args)
    if name in _ELEMENTWISE:
        dtypes = tuple(atom.aval.dtype for atom in eqn.invars)
        make = functools.partial(builder.apply, eqn.primitive, tuple(params.items()), dtypes, dtype)
        return np.frompyfunc(make, len(args), 1)(*args)
    raise NotImplementedError(f"fuse cannot unroll the JAX primitive '{name}'")


def _binary(builder: Builder, primitive: core.Primitive, dtype: np.dtype) -> np.ufunc:
    make = functools.partial(builder.apply, primitive, (), (dtype, dtype), dtype)
    return np.frompyfunc(make, 2, 1)


def _reduce(combine: np.ufunc, x: np.ndarray, axes: Sequence[int]) -> Any:
    for axis in sorted(axes, reverse=True):
        x = combine.reduce(x, axis)
    return x


def _dot(builder: Builder, dtype: np.dtype, x: np.ndarray, y: np.ndarray, numbers: Any) -> Any:
    (x_summed, y_summed), (x_batch, y_batch) = numbers
    x_free = [axis for axis in range(x.ndim) if axis not in (*x_summed, *x_batch)]
    y_free = [axis for axis in range(y.ndim) if axis not in (*y_summed, *y_batch)]
    start, middle = len(x_batch), len(x_batch) + len(x_free)
    stop = middle + len(y_free)
    x = np.expand_dims(x.transpose(*x_batch, *x_free, *x_summed), tuple(range(middle, stop)))
    y = np.expand_dims(y.transpose(*y_batch, *y_free, *y_summed), tuple(range(start, middle)))
    terms = _objects(_binary(builder, lax.mul_p, dtype)(x, y))
    return _reduce(_binary(builder, lax.add_p, dtype), terms, range(stop, terms.ndim))


@functools.cache
def _polynomial(name: str, shape: tuple[int, ...]) -> Any:
    """Sine or cosine to float32 accuracy. A call to libm would stop the kernel from vectorising."""

    def series(angle: jax.Array) -> jax.Array:
        turns = lax.round(angle * (0.5 / math.pi), lax.RoundingMethod.TO_NEAREST_EVEN)
        half = 0.5 * (angle - turns * (2 * math.pi))
        sine, cosine = (
            functools.reduce(
                lambda total, k: total * (half * half) + (-1) ** k / math.factorial(2 * k + odd),
                range(6 - odd, -1, -1),
                jnp.zeros_like(half),
            )
            for odd in (1, 0)
        )
        sine = sine * half
        return 2 * sine * cosine if name == "sin" else 1 - 2 * sine * sine

    return jax.make_jaxpr(series)(jax.ShapeDtypeStruct(shape, np.float32))
