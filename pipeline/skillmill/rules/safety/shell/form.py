"""The small form that every kind of shell code is lowered to.

A redirection is a stage of a pipe: `a < in > out` becomes `cat in | a | > out`. Branches and
loops become their statements in order, since a deed counts on whichever path it lies.
"""

from dataclasses import dataclass
from typing import TypeAlias

Word: TypeAlias = "list[str | Var | Output | tuple[Word, ...]]"
"""Parts to be joined. A tuple holds the items of an array, or the values that a loop takes."""
Node: TypeAlias = "Command | Assign | Pipe | Define | list[Node]"


@dataclass(slots=True)
class Var:
    name: str
    default: "Word | None" = None
    splits: bool = False
    """Whether it is a whole word with no quotes, so that blanks part its value."""


@dataclass(slots=True)
class Output:
    body: Node
    as_file: bool = False


@dataclass(slots=True)
class Command:
    row: int
    words: list[Word]


@dataclass(slots=True)
class Assign:
    row: int
    name: str
    value: Word


@dataclass(slots=True)
class Pipe:
    stages: list[Node]


@dataclass(slots=True)
class Define:
    name: str
    body: Node
