"""A setting is declared once, as a field of a dataclass. Its flag and its TOML key follow."""

import dataclasses
import functools
import math
import os
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from types import NoneType, UnionType
from typing import Any, Literal, TypeVar, Union, get_args, get_origin

from skillmill.core.errors import UsageError

Value = TypeVar("Value")
REQUIRED: Any = dataclasses.MISSING


@dataclass(frozen=True, kw_only=True)
class Option:
    field: str
    key: str
    """In a settings file. With `-` for `_`, it is the flag."""
    default: Any
    kind: type
    """Of one value: `bool`, `int`, `float` or `str`."""
    many: bool
    choices: Collection[str]
    help: str
    metavar: str | None
    """Such as `FILE|public`. `FILE` or `DIR` makes a path relative to the settings file."""
    least: float | None = None
    most: float | None = None
    above: float | None = None
    env: str | None = None
    read: Callable[[str], Sequence[Any]] | None = None
    """Reads the file that the flag names. The field holds its entries."""

    @property
    def flag(self) -> str:
        return f"--{self.key.replace('_', '-')}"

    def problem(self, value: Any) -> str | None:
        """Say what is wrong with one value of the right type, in words that follow its name."""
        if self.choices and not callable(value) and value not in self.choices:
            return f"must be one of {', '.join(self.choices)}, not {value!r}"
        if self.kind is float and not -math.inf < value < math.inf:
            return f"must be a number, not {value}"
        if self.least is not None and value < self.least:
            return f"must be at least {self.least}, not {value}"
        if self.most is not None and value > self.most:
            return f"must be at most {self.most}, not {value}"
        if self.above is not None and value <= self.above:
            return f"must be above {self.above}, not {value}"
        return None


def option(default: Value, help: str, metavar: str | None = None, **facts: Any) -> Value:
    """Declare a field that has a flag and a key. Any other field is for Python alone.

    `facts` are fields of `Option`. The key, kind, choices and `many` come from the field's name
    and type unless they are given.
    """
    metadata = {"option": {"help": help, "metavar": metavar, **facts}}
    return dataclasses.field(default=default, metadata=metadata)


@functools.cache
def options_of(declared: type) -> dict[str, Option]:
    """Return a dataclass's own options, by key."""
    fields = (field for field in dataclasses.fields(declared) if "option" in field.metadata)
    return {found.key: found for found in map(_option, fields)}


def _option(field: dataclasses.Field[Any]) -> Option:
    kind: Any = field.type
    if get_origin(kind) in (Union, UnionType):
        kind = next(one for one in get_args(kind) if one is not NoneType)
    if many := get_origin(kind) is tuple:
        kind = get_args(kind)[0]
    inferred = {
        "field": field.name,
        "key": field.name,
        "default": None if field.default is REQUIRED else field.default,
        "kind": kind if kind in (bool, int, float) else str,
        "many": many,
        "choices": get_args(kind) if get_origin(kind) is Literal else (),
    }
    return Option(**inferred | field.metadata["option"])


def check_options(settings: Any) -> None:
    """Refuse a frozen dataclass with a value out of range. Make lists tuples, and paths text."""
    for one in options_of(type(settings)).values():  # type: ignore[arg-type]
        value = getattr(settings, one.field)
        if isinstance(one.default, tuple):
            values = (value,) if isinstance(value, str) else tuple(value)
            object.__setattr__(settings, one.field, values)
        else:
            if isinstance(value, os.PathLike):
                object.__setattr__(settings, one.field, os.fspath(value))
            values = () if value is None is one.default else (value,)
        for problem in filter(None, map(one.problem, values)):
            raise UsageError(f"{one.key} {problem}")
