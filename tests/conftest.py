import os
import subprocess
import sys

import jax
import pytest

jax.config.update("jax_num_cpu_devices", 2)
os.environ["PJRT_NPROC"] = "3"  # a spare thread, for the reason given in runtime.configure
# Compiling takes most of the tests' time, and this halves it. test_fusion.py uses the full level.
os.environ["XLA_FLAGS"] = "--xla_backend_optimization_level=0"


@pytest.fixture(scope="session")
def home(tmp_path_factory):
    return tmp_path_factory.mktemp("home")


@pytest.fixture(scope="session")
def command(home):
    """Runs `python -m phasegate_jax.NAME ...` as a user would, with a compile cache of its own."""
    base = os.environ | {"JAX_COMPILATION_CACHE_DIR": str(home / "cache")}

    def start(name, *args, devices=2, wait=True):
        line = [sys.executable, "-m", f"phasegate_jax.{name}", *map(str, args)]
        options = {"env": base | {"JAX_NUM_CPU_DEVICES": str(devices)}, "cwd": home, "text": True}
        if wait:
            return subprocess.run(line, capture_output=True, check=False, timeout=400, **options)
        return subprocess.Popen(line, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, **options)

    return start
