"""A JAX primitive that runs a scalar graph elementwise, as a few CPU loops with many outputs.

XLA's CPU backend gives a fused loop one output, and recomputes whatever two loops share; on
rigid-body dynamics the work multiplies until compilation does not end. The body of a variadic
reduction, though, is compiled whole into one vectorised loop. So each piece of the graph becomes
the body of a reduction over windows of one element, which ignores its accumulator.
"""

import collections
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir

from phasegate_jax.fusion.derivatives import pushforward, transposed
from phasegate_jax.fusion.graph import Graph, Node, Routine
from phasegate_jax.fusion.packing import lanes_first
from phasegate_jax.fusion.partition import partition

kernel_p = Primitive("phasegate_kernel")
kernel_p.multiple_results = True


def run(routine: Routine, args: Sequence[Any]) -> list[Any]:
    """Elementwise, on arguments of one shape."""
    graph, shape = routine.graph, jnp.shape(args[0])
    values = dict(zip(routine.inputs, args, strict=True))
    if graph.nodes:
        results = kernel_p.bind(*(values[node] for node in graph.inputs), graph=graph)
        values.update(zip(graph.outputs, results, strict=True))
    return [
        values[value] if isinstance(value, Node) else np.broadcast_to(dtype.type(value), shape)
        for value, dtype in routine.outputs
    ]


def _as_reduction(piece: Graph, args: Sequence[jax.Array]) -> list[jax.Array]:
    # A reduction has one operand per result, of the same type: pad whichever side has fewer.
    slots = collections.Counter(node.dtype for node in piece.inputs)
    slots |= collections.Counter(node.dtype for node in piece.outputs)
    # With a single operand, XLA would look for a plain sum or maximum in the body.
    slots[piece.inputs[0].dtype] = max(slots[piece.inputs[0].dtype], 2)
    names = [(dtype, index) for dtype, count in slots.items() for index in range(count)]

    def slots_of(nodes: Sequence[Any]) -> list[int]:
        free = {dtype: iter(range(names.index((dtype, 0)), len(names))) for dtype in slots}
        return [next(free[node.dtype]) for node in nodes]

    reads, writes = slots_of(piece.inputs), slots_of(piece.outputs)
    zeros = tuple(np.zeros((), dtype) for dtype, _ in names)

    def padded(where: Sequence[int], values: Sequence[Any], filler: Sequence[Any]) -> tuple:
        placed = dict(zip(where, values, strict=True))
        return tuple(placed.get(slot, value) for slot, value in enumerate(filler))

    def body(_: Any, element: tuple) -> tuple:
        return padded(writes, piece(*(element[slot] for slot in reads)), zeros)

    # An unread slot takes any argument of its type, which saves making an array of zeros.
    spare = {x.dtype: x for x in args}
    filler = [spare.get(zero.dtype, zero) for zero in zeros]
    operands = tuple(jnp.broadcast_to(x, args[0].shape) for x in padded(reads, args, filler))
    results = lax.reduce_window(operands, zeros, body, window_dimensions=(1,))
    return [results[slot] for slot in writes]


def _run_on_cpu(*args: jax.Array, graph: Graph) -> list[jax.Array]:
    values = {node: x.ravel() for node, x in zip(graph.inputs, args, strict=True)}
    for piece in partition(graph):
        results = _as_reduction(piece, [values[node] for node in piece.inputs])
        values.update(zip(piece.outputs, results, strict=True))
    return [values[node].reshape(args[0].shape) for node in graph.outputs]


def _output_types(*avals: Any, graph: Graph) -> list[Any]:
    return [avals[0].update(dtype=node.dtype, weak_type=False) for node in graph.outputs]


def _batch(args: Sequence[jax.Array], axes: Sequence[Any], *, graph: Graph) -> tuple[Any, Any]:
    return kernel_p.bind(*lanes_first(args, axes), graph=graph), [0] * len(graph.outputs)


def _jvp(args: Sequence[Any], tangents: Sequence[Any], *, graph: Graph) -> tuple[Any, Any]:
    """The tangents get a kernel of their own, which reverse mode can then transpose."""
    results = kernel_p.bind(*args, graph=graph)
    routine = pushforward(graph, tuple(map(_is_nonzero, tangents)))
    pushed = run(routine, [*args, *filter(_is_nonzero, tangents)])
    return results, [
        tangent if isinstance(value, Node) else ad.Zero(jax.typeof(x).to_tangent_aval())
        for x, tangent, (value, _) in zip(results, pushed, routine.outputs, strict=True)
    ]


def _transpose(cotangents: Sequence[Any], *args: Any, graph: Graph) -> list[Any]:
    linear = tuple(map(ad.is_undefined_primal, args))
    routine = transposed(graph, linear, tuple(map(_is_nonzero, cotangents)))
    known = [x for x in args if not ad.is_undefined_primal(x)]
    if not (seeds := list(filter(_is_nonzero, cotangents))):
        return [None] * len(args)
    results = iter(run(routine, known + seeds))
    return [next(results) if is_linear else None for is_linear in linear]


def _is_nonzero(tangent: Any) -> bool:
    return not isinstance(tangent, ad.Zero)


ad.primitive_jvps[kernel_p], ad.primitive_transposes[kernel_p] = _jvp, _transpose
kernel_p.def_impl(jax.jit(kernel_p.bind, static_argnames="graph"))
kernel_p.def_abstract_eval(_output_types)
batching.primitive_batchers[kernel_p] = _batch
mlir.register_lowering(kernel_p, mlir.lower_fun(lambda *args, graph: graph(*args)))
mlir.register_lowering(kernel_p, mlir.lower_fun(_run_on_cpu), platform="cpu")
