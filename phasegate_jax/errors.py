"""The errors that the commands report without a traceback."""

import importlib
from types import ModuleType


class InputError(ValueError):
    """A bad argument, setting or file. The commands print the message and exit with status 2."""


class DivergenceError(RuntimeError):
    """The weights stopped being finite. Nothing of that state is saved."""

    def __init__(self, steps: int) -> None:
        super().__init__(f"training diverged by step {steps:,}; the run keeps its last good policy")


def import_extra(module: str, extra: str) -> ModuleType:
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError:
        raise InputError(f'this needs {module}: pip install "phasegate_jax[{extra}]"') from None
