"""Frozen, validated settings, and the TOML files that hold them."""

import dataclasses
import difflib
import functools
import tomllib
import typing
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, TypeVar, dataclass_transform

import pydantic
from pydantic import AfterValidator, BeforeValidator, Field

from phasegate_jax.errors import InputError

Settings = TypeVar("Settings")

# Strict, so that `true` or "0.5" is not taken for a number. Integers still pass as floats.
Number = Annotated[float, Field(strict=True)]
Positive = Annotated[float, Field(strict=True, gt=0)]
NonNegative = Annotated[float, Field(strict=True, ge=0)]
Fraction = Annotated[float, Field(strict=True, ge=0, le=1)]
Count = Annotated[int, Field(ge=1)]
Bounds = tuple[float, float]


def _widened(value: Any) -> Any:
    if not isinstance(value, list | tuple):
        return value, value
    if len(value) != 2:
        raise ValueError(f"give a number or a [low, high] range, not {list(value)}")
    return value


def _ordered(bounds: Bounds) -> Bounds:
    if bounds[0] > bounds[1]:
        raise ValueError(f"the range {list(bounds)} is reversed; write [low, high]")
    return bounds


_Ranged = (BeforeValidator(_widened), AfterValidator(_ordered))
Range = Annotated[tuple[Number, Number], *_Ranged]
PositiveRange = Annotated[tuple[Positive, Positive], *_Ranged]
NonNegativeRange = Annotated[tuple[NonNegative, NonNegative], *_Ranged]
Ranges3 = tuple[Range, Range, Range]


@dataclass_transform(frozen_default=True)
def settings(cls: type[Settings]) -> type[Settings]:
    """A frozen dataclass that refuses unknown keys, wrong types and values that are not finite."""
    rules = pydantic.ConfigDict(extra="forbid", allow_inf_nan=False, defer_build=True)
    return typing.cast(
        "type[Settings]", pydantic.dataclasses.dataclass(cls, frozen=True, config=rules)
    )


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text; save it as UTF-8") from None
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not valid TOML: {error}") from None


def parse(cls: type[Settings], values: Mapping[str, Any], source: object) -> Settings:
    """Builds `cls` from nested mappings. Errors name `source`, the key and what it must be."""
    try:
        return pydantic.TypeAdapter(cls).validate_python(values)
    except pydantic.ValidationError as error:
        problems = dict.fromkeys(_explain(cls, problem) for problem in error.errors())
        raise InputError(f"{source}: " + "; ".join(problems)) from None


def as_mapping(values: Any) -> dict[str, Any]:
    """The inverse of `parse`. Settings left at None are left out, as TOML has no such value."""
    return dataclasses.asdict(
        values, dict_factory=lambda items: {key: x for key, x in items if x is not None}
    )


def merged(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """`base` with `changes` laid over it, table by table."""
    return dict(base) | {
        key: merged(base[key], x) if isinstance(x, dict) and isinstance(base.get(key), dict) else x
        for key, x in changes.items()
    }


def _explain(cls: type, problem: Any) -> str:
    path = [part for part in problem["loc"] if isinstance(part, str)]
    key = ".".join(path)
    if problem["type"] == "unexpected_keyword_argument":
        table = functools.reduce(lambda c, name: typing.get_type_hints(c)[name], path[:-1], cls)
        known = [field.name for field in dataclasses.fields(table)]
        nearest = difflib.get_close_matches(path[-1].lower(), known, n=1, cutoff=0.5)
        hint = f"did you mean '{nearest[0]}'?" if nearest else f"the keys are {', '.join(known)}"
        return f"unknown key '{key}' ({hint})"
    if problem["type"] == "value_error":
        return f"{key}: {problem['ctx']['error']}".removeprefix(": ")
    return f"{key}: {problem['msg'].lower()}, not {problem['input']!r}"
