"""Writes a function of small vectors into an ONNX graph, with a batch as the first axis."""

import collections
import itertools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from onnx import NodeProto, TensorProto, helper, numpy_helper

from phasegate_jax.fusion.graph import Node, Value
from phasegate_jax.fusion.transform import Unrolled

_OPERATORS = {
    name: name.capitalize()
    for name in "abs add and div exp log max min mul neg not or round sign sqrt sub tanh".split()  # noqa: SIM905
} | {
    "eq": "Equal",
    "ge": "GreaterOrEqual",
    "gt": "Greater",
    "le": "LessOrEqual",
    "lt": "Less",
    "select_n": "Where",
    "integer_pow": "Pow",
    "convert_element_type": "Cast",
}


class Writer:
    """Collects nodes and constants. Values go by their names in the graph."""

    def __init__(self) -> None:
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []
        self._names = (f"v{number}" for number in itertools.count())

    def constant(self, value: np.ndarray) -> str:
        self.constants.append(numpy_helper.from_array(value, next(self._names)))
        return self.constants[-1].name

    def apply(self, operator: str, *operands: str, name: str = "", **attributes: Any) -> str:
        result = name or next(self._names)
        self.nodes.append(helper.make_node(operator, operands, [result], **attributes))
        return result

    def call(self, function: Callable[..., Sequence], args: Sequence[tuple[str, int]]) -> list[str]:
        """`function` maps float32 vectors to vectors. `args` gives each one's name and length."""
        unrolled = Unrolled(function, tuple(np.zeros(size, np.float32) for _, size in args))
        inputs = iter(unrolled.routine.inputs)
        places = {next(inputs): (name, column) for name, size in args for column in range(size)}
        # Like operations at one depth become a single operation on many columns.
        for group in _groups(unrolled.routine.graph.nodes):
            operands = [
                self._gathered(column, dtype, places)
                for column, dtype in zip(
                    zip(*(node.args for node in group), strict=True),
                    group[0].arg_dtypes,
                    strict=True,
                )
            ]
            result = self._operation(group[0], operands)
            places |= {node: (result, column) for column, node in enumerate(group)}
        outputs = (value for value, _ in unrolled.routine.outputs)
        return [
            self._gathered(list(itertools.islice(outputs, x.size)), x.dtype, places)
            for x in unrolled.result_types
        ]

    def _operation(self, node: Node, operands: list[str]) -> str:
        assert node.primitive is not None
        operator = _OPERATORS[node.primitive.name]
        if operator == "Where":
            operands = [operands[0], operands[2], operands[1]]
        elif operator == "Pow":
            operands.append(self.constant(np.array(dict(node.params)["y"], node.dtype)))
        elif operator == "Cast":
            return self.apply(operator, *operands, to=helper.np_dtype_to_tensor_dtype(node.dtype))
        return self.apply(operator, *operands)

    def _gathered(self, values: Sequence[Value], dtype: np.dtype, places: dict) -> str:
        """The values side by side."""
        fixed = [value for value in values if not isinstance(value, Node)]
        if len(fixed) == len(values):
            return self.constant(np.array([fixed], dtype))
        columns, order = collections.defaultdict(list), collections.defaultdict(list)
        for index, value in enumerate(values):
            source, column = places[value] if isinstance(value, Node) else ("", 0)
            columns[source].append(column)
            order[source].append(index)
        at_fixed, _ = order.pop("", []), columns.pop("", [])
        pieces = [self._columns(source, wanted) for source, wanted in columns.items()]
        if fixed:
            rows = self.apply("Shape", self._columns(pieces[0], [0]))
            pieces.append(self.apply("Expand", self.constant(np.array([fixed], dtype)), rows))
        if len(pieces) == 1:
            return pieces[0]
        joined = self.apply("Concat", *pieces, axis=1)
        return self._columns(joined, np.argsort([*itertools.chain(*order.values()), *at_fixed]))

    def _columns(self, source: str, wanted: Any) -> str:
        return self.apply("Gather", source, self.constant(np.array(wanted, np.int32)), axis=1)


def _groups(nodes: Sequence[Node]) -> list[list[Node]]:
    depths: dict[Value, int] = {}
    groups = collections.defaultdict(list)
    for node in nodes:
        depths[node] = 1 + max(depths.get(arg, 0) for arg in node.args)
        groups[depths[node], node.primitive, node.params, node.arg_dtypes, node.dtype].append(node)
    return sorted(groups.values(), key=lambda group: depths[group[0]])
