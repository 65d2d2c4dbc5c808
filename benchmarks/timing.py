"""How every figure is timed."""

import statistics
import time
from collections.abc import Callable

import jax

_SHORTEST_TIMING = 0.5  # s


def median_rate(work: Callable[[], object], amount: float, repeats: int) -> float:
    """`amount` per second, for work that has already been compiled."""

    def rate() -> float:
        start, calls = time.perf_counter(), 0
        while (elapsed := time.perf_counter() - start) < _SHORTEST_TIMING:
            jax.block_until_ready(work())
            calls += 1
        return amount * calls / elapsed

    return round(statistics.median(rate() for _ in range(repeats)))
