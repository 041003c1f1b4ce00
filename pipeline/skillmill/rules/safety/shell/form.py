"""The small form that every kind of shell code is lowered to.

A redirection is a stage of a pipe: `a < in > out` becomes `cat in | a | > out`. Branches and
loops become their statements in order, since a deed counts on whichever path it lies.
"""

from dataclasses import dataclass
from typing import TypeAlias

ITEMS = "\x1f"
"""Parts the items of an array, or the values that the variable of a loop takes."""

Word: TypeAlias = "list[str | Variable | Output | Items]"
Node: TypeAlias = "Command | Assignment | Pipe | Function | list[Node]"


@dataclass(slots=True)
class Variable:
    name: str
    default: "Word | None" = None
    splits: bool = False
    """Whether it is a whole word with no quotes, so that blanks part its value."""


@dataclass(slots=True)
class Output:
    body: Node
    as_file: bool = False


@dataclass(slots=True)
class Items:
    words: list[Word]


@dataclass(slots=True)
class Command:
    row: int
    words: list[Word]


@dataclass(slots=True)
class Assignment:
    row: int
    name: str
    value: Word


@dataclass(slots=True)
class Pipe:
    stages: list[Node]


@dataclass(slots=True)
class Function:
    name: str
    body: Node


def listed(words: list[Word]) -> Word:
    return [Items(words)] if len(words) != 1 else words[0]
