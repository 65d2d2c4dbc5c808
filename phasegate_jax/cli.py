"""What the command lines share."""

import sys
import time
from collections.abc import Callable
from pathlib import Path

import tyro

from phasegate_jax.errors import DivergenceError, InputError


def run_command(command: Callable[..., None], name: str | None = None) -> None:
    """Parses the command line into `command`'s arguments. Bad input exits with status 2."""
    try:
        tyro.cli(
            command,
            prog=name and f"python -m phasegate_jax.{name}",
            config=[tyro.conf.FlagCreatePairsOff],
        )
    except (InputError, OSError, DivergenceError) as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(1 if isinstance(error, DivergenceError) else 2)
    except KeyboardInterrupt:
        sys.exit(130)


def dated_folder(parent: str) -> Path:
    return Path(parent) / time.strftime("%Y-%m-%d_%H-%M-%S")
