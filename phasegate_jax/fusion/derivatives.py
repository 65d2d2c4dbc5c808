"""Derivatives of a scalar graph, as scalar graphs. JAX supplies the rule for each operation."""

import functools
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np
from jax import lax

from phasegate_jax.fusion.graph import Builder, Graph, Node, Routine, Value
from phasegate_jax.fusion.scalarize import scalarize

Mask = tuple[bool, ...]

_STAND_INS = {
    lax.mul_p: lax.mul,  # the graph keeps none of its parameters
    # JAX's own rules share the derivative out at a tie, which takes ten operations.
    lax.max_p: lambda a, b: lax.select(a > b, a, b),
    lax.min_p: lambda a, b: lax.select(a < b, a, b),
}


@functools.lru_cache(maxsize=64)
def pushforward(graph: Graph, varying: Mask) -> Routine:
    """From the inputs and the tangents of the varying ones, to the outputs' tangents."""
    builder = Builder()
    values: dict[Node, Value] = {node: builder.input(node.dtype) for node in graph.inputs}
    tangents: dict[Node, Value] = {
        node: builder.input(node.dtype) for node in _chosen(graph.inputs, varying)
    }
    inputs: list[Any] = [*values.values(), *tangents.values()]
    for node in graph.nodes:
        args = _replay(builder, node, values)
        moving = tuple(arg in tangents for arg in node.args)
        if any(moving) and _is_real(node):
            given = [tangents[arg] for arg in _chosen(node.args, moving)]
            (tangents[node],) = _local(builder, node, moving, False, args + given)
    return Routine(inputs, [(tangents.get(node, 0), node.dtype) for node in graph.outputs])


@functools.lru_cache(maxsize=64)
def transposed(graph: Graph, linear: Mask, seeded: Mask) -> Routine:
    """For a graph that is linear in some inputs: from the other inputs and the cotangents of the
    seeded outputs, to the cotangents of the linear inputs."""
    builder, active = Builder(), set(_chosen(graph.inputs, linear))
    values: dict[Node, Value] = {x: builder.input(x.dtype) for x in graph.inputs if x not in active}
    sums: dict[Node, Value] = {x: builder.input(x.dtype) for x in _chosen(graph.outputs, seeded)}
    inputs: list[Any] = [*values.values(), *sums.values()]
    for node in graph.nodes:
        if active.isdisjoint(node.args):
            _replay(builder, node, values)
        else:
            active.add(node)
    for node in reversed(graph.nodes):
        if node in active and node in sums:
            moving = tuple(arg in active for arg in node.args)
            args = [values.get(arg, 0) if isinstance(arg, Node) else arg for arg in node.args]
            shares = _local(builder, node, moving, True, [*args, sums[node]])
            for arg, share in zip(_chosen(node.args, moving), shares, strict=True):
                types = (arg.dtype, arg.dtype)
                sums[arg] = builder.apply(lax.add_p, (), types, arg.dtype, sums.get(arg, 0), share)
    return Routine(inputs, [(sums.get(x, 0), x.dtype) for x in _chosen(graph.inputs, linear)])


def _chosen(items: Sequence[Any], mask: Mask) -> list[Any]:
    return [item for item, wanted in zip(items, mask, strict=True) if wanted]


def _is_real(node: Node) -> bool:
    return np.issubdtype(node.dtype, np.floating)


def _replay(builder: Builder, node: Node, values: dict[Node, Value]) -> list[Value]:
    """Copies a node into `builder`, and returns its operands there."""
    assert node.primitive is not None
    args = [values[arg] if isinstance(arg, Node) else arg for arg in node.args]
    values[node] = builder.apply(node.primitive, node.params, node.arg_dtypes, node.dtype, *args)
    return args


def _local(builder: Builder, node: Node, moving: Mask, reverse: bool, args: list[Value]) -> list:
    rule = _rule(node.primitive, node.params, node.arg_dtypes, node.dtype, moving, reverse)
    return [x.item() for x in scalarize(builder, rule, [np.array(x, object) for x in args])]


@functools.cache
def _rule(
    primitive: Any, params: tuple, dtypes: tuple, dtype: np.dtype, moving: Mask, reverse: bool
) -> Any:
    """The jaxpr of one operation's derivative: of its operands, then tangents or a cotangent."""
    operation = _STAND_INS.get(primitive, functools.partial(primitive.bind, **dict(params)))

    def derivative(args: list[jax.Array], seeds: list[jax.Array]) -> Any:
        def of_moving(*free: jax.Array) -> jax.Array:
            given = iter(free)
            return operation(*(next(given) if m else x for x, m in zip(args, moving, strict=True)))

        if reverse:
            return jax.vjp(of_moving, *_chosen(args, moving))[1](*seeds)
        return jax.jvp(of_moving, _chosen(args, moving), seeds)[1]

    args = [np.zeros((), x) for x in dtypes]
    seeds = [np.zeros((), dtype)] if reverse else _chosen(args, moving)
    return jax.make_jaxpr(derivative)(args, seeds)
