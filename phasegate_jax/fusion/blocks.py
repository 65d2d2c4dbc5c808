"""Runs a large `vmap` batch in blocks that suit a CPU's caches."""

import functools
from collections.abc import Callable
from typing import Any, TypeVar

import jax
import jax.numpy as jnp

Result = TypeVar("Result")

_LINE = 16  # float32 values in a cache line, and in the widest vector


def block_layout(size: int, largest: int) -> tuple[int, int]:
    """The number of blocks and their length, which is an odd number of cache lines.

    A kernel walks hundreds of arrays in step. At an even length they compete for the same few cache
    sets, which halves its speed.
    """
    if size < _LINE:
        return 1, size
    count = -(-size // largest)
    return count, _LINE * (-(-size // (count * _LINE)) | 1)


def differentiated_as(
    function: Callable[..., Result], twin: Callable[..., Result]
) -> Callable[..., Result]:
    """`function`, with the derivatives of a twin that computes the same in another way."""

    def batch_first(inner: Callable[..., Result]) -> Callable[..., Result]:
        """JAX assumes that both leave a `vmap`'s axis in one place. A reshape puts it first."""
        return lambda *args: jax.tree.map(
            lambda x: jax.lax.reshape(x, (*x.shape, 1))[..., 0], inner(*args)
        )

    either = jax.custom_jvp(batch_first(function))
    either.defjvp(functools.partial(jax.jvp, batch_first(twin)))
    return either


def in_blocks(function: Callable[..., Result], largest: int) -> Callable[..., Result]:
    """The same function of positional pytrees, whose `vmap` on CPU is a loop over blocks."""

    def batched(size: int, mapped: Any, *args: Any) -> tuple[Any, Any]:
        count, length = block_layout(size, largest)

        def split(x: jax.Array, is_mapped: bool) -> jax.Array:
            x = x if is_mapped else jnp.broadcast_to(x, (size, *x.shape))
            padding = jnp.broadcast_to(x[-1], (count * length - size, *x.shape[1:]))
            return jnp.concatenate([x, padding]).reshape(count, length, *x.shape[1:])

        blocks = jax.tree.map(split, args, tuple(mapped))
        results = jax.lax.map(lambda block: jax.vmap(function)(*block), blocks)
        results = jax.tree.map(lambda x: x.reshape(count * length, *x.shape[2:])[:size], results)
        return results, jax.tree.map(lambda _: True, results)

    blocked = jax.custom_batching.custom_vmap(function)
    blocked.def_vmap(batched)

    # `custom_vmap` has no reverse mode, so derivatives take the batch whole.
    either = differentiated_as(blocked, function)

    def call(*args: Any) -> Any:
        return (either if jax.default_backend() == "cpu" else function)(*args)

    return call
