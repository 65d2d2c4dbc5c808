"""Straight-line scalar programs, simplified as they are built."""

import dataclasses
import operator
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import jax
import numpy as np
from jax import lax
from jax.extend.core import Primitive


@dataclasses.dataclass(eq=False, slots=True)
class Node:
    """One scalar: an input (no primitive), or a primitive applied to nodes and constants."""

    rank: int
    dtype: np.dtype
    primitive: Primitive | None = None
    args: tuple["Value", ...] = ()
    arg_dtypes: tuple[np.dtype, ...] = ()
    params: tuple[tuple[str, Any], ...] = ()


Value = Node | float | int | bool


@dataclasses.dataclass(frozen=True, eq=False)
class Graph:
    """Computes `outputs` from `inputs` by running `nodes` in order."""

    inputs: tuple[Node, ...]
    nodes: tuple[Node, ...]
    outputs: tuple[Node, ...]

    def __call__(self, *args: jax.Array) -> list[jax.Array]:
        """Runs the program elementwise on scalars, or on arrays of one shape."""
        values = dict(zip(self.inputs, args, strict=True))
        for node in self.nodes:
            assert node.primitive is not None
            operands = [
                values[arg] if isinstance(arg, Node) else np.full(args[0].shape, arg, dtype)
                for arg, dtype in zip(node.args, node.arg_dtypes, strict=True)
            ]
            values[node] = node.primitive.bind(*operands, **dict(node.params))
        return [values[node] for node in self.outputs]

    def __repr__(self) -> str:
        return f"Graph({len(self.inputs)} in, {len(self.nodes)} ops, {len(self.outputs)} out)"


class Routine:
    """A graph as its callers see it: an input may be unused, and an output constant or an input."""

    def __init__(self, inputs: list[Node], outputs: list[tuple[Value, np.dtype]]) -> None:
        self.inputs, self.outputs = inputs, outputs
        self.graph = graph_of(value for value, _ in outputs)


def graph_of(outputs: Iterable[Value]) -> Graph:
    """The smallest graph that computes those of `outputs` that are not inputs or constants."""
    computed = {value for value in outputs if isinstance(value, Node) and value.primitive}
    live, stack = set(computed), list(computed)
    while stack:
        for arg in stack.pop().args:
            if isinstance(arg, Node) and arg not in live:
                live.add(arg)
                stack.append(arg)
    inputs = {node for node in live if node.primitive is None}
    return Graph(in_order(inputs), in_order(live - inputs), in_order(computed))


def in_order(nodes: Iterable[Node]) -> tuple[Node, ...]:
    return tuple(sorted(nodes, key=operator.attrgetter("rank")))


_FOLDS: dict[Primitive, Callable[..., Value]] = {
    lax.add_p: operator.add,
    lax.sub_p: operator.sub,
    lax.mul_p: operator.mul,
    lax.neg_p: operator.neg,
    lax.abs_p: abs,
    lax.max_p: max,
    lax.min_p: min,
    lax.eq_p: operator.eq,
    lax.ne_p: operator.ne,
    lax.lt_p: operator.lt,
    lax.le_p: operator.le,
    lax.gt_p: operator.gt,
    lax.ge_p: operator.ge,
}


class Builder:
    """Makes nodes, folding constants, zeros and ones, and never making the same node twice."""

    def __init__(self) -> None:
        self._nodes: dict[object, Node] = {}

    def input(self, dtype: np.dtype) -> Node:
        return self._nodes.setdefault(object(), Node(len(self._nodes), dtype))

    def apply(
        self,
        primitive: Primitive,
        params: tuple[tuple[str, Any], ...],
        arg_dtypes: tuple[np.dtype, ...],
        dtype: np.dtype,
        *args: Value,
    ) -> Value:
        if (folded := _fold(primitive, arg_dtypes, dtype, args)) is not None:
            return folded
        if not any(isinstance(arg, Node) for arg in args):  # every node must depend on an input
            with jax.ensure_compile_time_eval():
                return primitive.bind(*map(np.array, args, arg_dtypes), **dict(params)).item()
        commutes = primitive in (lax.add_p, lax.mul_p)
        key = (primitive, params, frozenset(args) if commutes else args, dtype)
        if key not in self._nodes:
            self._nodes[key] = Node(len(self._nodes), dtype, primitive, args, arg_dtypes, params)
        return self._nodes[key]


def _fold(
    primitive: Primitive, arg_dtypes: Sequence[np.dtype], dtype: np.dtype, args: Sequence[Value]
) -> Value | None:
    first, last = args[0], args[-1]
    if primitive in _FOLDS and not any(isinstance(arg, Node) for arg in args):
        return _FOLDS[primitive](*args)
    if primitive is lax.mul_p:
        if first == 0 or last == 1:
            return first
        if last == 0 or first == 1:
            return last
    elif primitive is lax.add_p and first == 0:
        return last
    elif primitive in (lax.add_p, lax.sub_p) and last == 0:  # noqa: SIM114
        return first
    elif primitive is lax.div_p and (first == 0 or last == 1):
        return first
    elif primitive is lax.select_n_p:
        if not isinstance(first, Node):
            return args[1 + int(first)]
        if all(case == last for case in args[1:]):
            return last
    elif primitive is lax.convert_element_type_p:
        if not isinstance(first, Node):
            return dtype.type(first).item()
        if arg_dtypes[0] == dtype:
            return first
    return None
