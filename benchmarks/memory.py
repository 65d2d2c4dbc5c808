"""Runs a command, and reports its time and how its memory grew. Linux only.

python benchmarks/memory.py python -m phasegate_jax.evaluate --trials 100000
"""

import contextlib
import resource
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

_PARTS = 10


def main(command: list[str]) -> int:
    start, megabytes = time.perf_counter(), []
    with subprocess.Popen(command) as process:
        while process.poll() is None:
            pages = int(Path(f"/proc/{process.pid}/statm").read_text().split()[1])
            megabytes.append(pages * resource.getpagesize() / 1e6)
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(0.2)
    parts = [f"{np.median(x):.0f}" for x in np.array_split(megabytes, _PARTS) if len(x)]
    print(f"{time.perf_counter() - start:.1f} s; peak {max(megabytes):.0f} MB")
    print("median MB in each tenth of the run:", *parts)
    return process.returncode


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
