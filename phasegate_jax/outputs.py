"""Writing files: never over an earlier result unasked, and never in part."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

import filelock

from phasegate_jax.errors import InputError

LOCK_FILE = ".lock"
PARTIAL_PREFIX = ".partial-"


def require_new(path: Path, overwrite: bool) -> None:
    if path.is_dir():
        raise InputError(f"{path} is a folder; give a file's name")
    if path.exists() and not overwrite:
        raise InputError(f"{path} exists: give another name, or --overwrite")


@contextlib.contextmanager
def whole_file(path: Path) -> Iterator[Path]:
    """A file to fill. Whatever stops that, `path` holds its old content or all of the new."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(PARTIAL_PREFIX + path.name)
    try:
        yield partial
        with partial.open("ab") as file:
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        raise OSError(f"cannot write {path}: {error.strerror or error}") from None
    finally:
        partial.unlink(missing_ok=True)


def write_whole(path: Path, content: bytes) -> None:
    with whole_file(path) as partial:
        partial.write_bytes(content)


@contextlib.contextmanager
def claimed(folder: Path) -> Iterator[None]:
    """Keeps other processes from writing to the folder. The claim dies with this process."""
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = filelock.FileLock(folder / LOCK_FILE).acquire(blocking=False)
    except filelock.Timeout:
        raise InputError(f"another process is writing to {folder}") from None
    with lock:
        yield
