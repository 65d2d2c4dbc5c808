"""Cuts a graph into pieces that XLA compiles quickly and LLVM vectorises."""

import collections
from collections.abc import Iterator, Sequence

from phasegate_jax.fusion.graph import Graph, Node, in_order

# XLA cuts a body of over 2000 instructions, constants included, into calls that compile slowly.
MAX_OPERATIONS = 1700
# LLVM gives up on alias analysis, and so on vectorising, in a loop with over 250 loads and stores.
MAX_ACCESSES = 240
# What starting one more kernel costs, in loads and stores.
_LAUNCH_COST = 20


def partition(graph: Graph) -> Iterator[Graph]:
    """Consecutive pieces, each cut where it makes the fewest loads and stores per operation."""
    uses = collections.Counter(arg for node in graph.nodes for arg in _operands(node))
    uses.update(graph.outputs)
    remaining = graph.nodes
    while remaining:
        nodes = remaining[: _best_length(remaining[:MAX_OPERATIONS], uses)]
        inside = collections.Counter(arg for node in nodes for arg in _operands(node))
        outputs = (node for node in nodes if inside[node] < uses[node])
        yield Graph(in_order(inside.keys() - set(nodes)), nodes, tuple(outputs))
        remaining = remaining[len(nodes) :]


def _operands(node: Node) -> list[Node]:
    return [arg for arg in node.args if isinstance(arg, Node)]


def _best_length(nodes: Sequence[Node], uses: collections.Counter[Node]) -> int:
    loaded: set[Node] = set()
    awaited: dict[Node, int] = {}  # values made in this piece, with their uses still to come
    loads: collections.Counter = collections.Counter()
    stores: collections.Counter = collections.Counter()
    costs = {}
    for length, node in enumerate(nodes, start=1):
        for arg in _operands(node):
            if arg in awaited:
                awaited[arg] -= 1
                stores[arg.dtype] -= not awaited[arg]
            elif arg not in loaded:
                loaded.add(arg)
                loads[arg.dtype] += 1
        awaited[node] = uses[node]
        stores[node.dtype] += 1
        # A kernel stores at least as many values of each type as it loads.
        accesses = len(loaded) + sum(max(loads[t], stores[t]) for t in {*loads, *stores})
        if accesses <= MAX_ACCESSES:
            costs[length] = (accesses + _LAUNCH_COST) / length
    return min(costs, key=costs.__getitem__)
