"""`fuse` and `fused_loop`: the same results as the plain function, much faster under CPU `vmap`."""

import functools
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

import jax
import jax.numpy as jnp
import numpy as np

from phasegate_jax.fusion.graph import Builder, Routine
from phasegate_jax.fusion.kernel import run
from phasegate_jax.fusion.packing import pack, unpack
from phasegate_jax.fusion.scalarize import scalarize

Params = ParamSpec("Params")
Result = TypeVar("Result")
Carry = TypeVar("Carry")
Fixed = TypeVar("Fixed")


class Unrolled:
    """A function traced for one signature, from flat scalars to flat scalars."""

    def __init__(self, function: Callable[..., Any], args: tuple) -> None:
        closed, self.result_types = jax.make_jaxpr(function, return_shape=True)(*args)
        builder = Builder()
        inputs = [
            np.array([builder.input(x.dtype) for _ in range(x.size)], object).reshape(x.shape)
            for x in closed.in_avals
        ]
        arrays = scalarize(builder, closed, inputs)
        outputs = [
            (value, aval.dtype)
            for array, aval in zip(arrays, closed.out_avals, strict=True)
            for value in array.flat
        ]
        self.routine = Routine([node for array in inputs for node in array.flat], outputs)

    def __call__(self, scalars: list[jax.Array]) -> list[Any]:
        return run(self.routine, scalars)


def _unroller(function: Callable[..., Any]) -> Callable[..., Unrolled]:
    @functools.cache
    def unroll(tree: Any, types: tuple) -> Unrolled:
        return Unrolled(function, jax.tree.unflatten(tree, types))

    def for_arguments(*args: Any) -> Unrolled:
        leaves, tree = jax.tree.flatten(args)
        types = (jax.ShapeDtypeStruct(jnp.shape(x), jnp.result_type(x)) for x in leaves)
        return unroll(tree, tuple(types))

    return for_arguments


def _to_scalars(tree: Any) -> list[jax.Array]:
    leaves = (jnp.asarray(leaf, jnp.result_type(leaf)) for leaf in jax.tree.leaves(tree))
    return [x for leaf in leaves for x in (unpack(leaf.ravel()) if leaf.ndim else [leaf])]


def _from_scalars(scalars: list[jax.Array], types: Any) -> Any:
    remaining = iter(scalars)

    def leaf(like: Any) -> jax.Array:
        own = [jnp.asarray(next(remaining)) for _ in range(like.size)]
        return pack(own).reshape(like.shape) if like.ndim else own[0]

    return jax.tree.map(leaf, types)


def fuse(function: Callable[Params, Result]) -> Callable[Params, Result]:
    """Speeds up a function of small arrays, written for one environment, on CPU.

    Arguments are positional pytrees of arrays. The function may use arithmetic, reductions, matrix
    products and static slices, but no random keys, traced indices, closed-over tracers or loops.
    """
    unroll = _unroller(function)

    @functools.wraps(function)
    def fused(*args: Any) -> Any:
        if jax.default_backend() != "cpu":
            return function(*args)  # type: ignore[call-arg]
        unrolled = unroll(*args)
        return _from_scalars(unrolled(_to_scalars(args)), unrolled.result_types)

    return fused  # type: ignore[return-value]


@fuse
def _copied(scalars: list[jax.Array]) -> list[jax.Array]:
    """One kernel that writes a loop's carry. XLA would otherwise launch a copy for each scalar."""
    return [jnp.maximum(x, x) for x in scalars]


def fused_loop(
    step: Callable[[Carry, Fixed], Carry], count: int
) -> Callable[[Carry, Fixed], Carry]:
    """Applies `step` `count` times. As `fuse`, but the carry stays unpacked between the steps."""
    unroll = _unroller(step)

    def loop(carry: Carry, fixed: Fixed) -> Carry:
        if jax.default_backend() != "cpu":
            return jax.lax.fori_loop(0, count, lambda _, x: step(x, fixed), carry)
        unrolled, constants = unroll(carry, fixed), _to_scalars(fixed)
        scalars = jax.lax.fori_loop(
            0, count, lambda _, x: _copied(unrolled(x + constants)), _to_scalars(carry)
        )
        return _from_scalars(scalars, unrolled.result_types)

    return loop
