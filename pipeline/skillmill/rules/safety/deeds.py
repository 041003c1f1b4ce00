"""What the readers of code take and give. They say what is done, and not what follows from it."""

from dataclasses import dataclass
from typing import Literal

Kind = Literal["malice", "weakness", "doubt", "caution"]
"""How far a deed counts against a skill.

- `malice` has no honest purpose, and is dangerous wherever it lies.
- A `weakness` lets a stranger's input reach a shell or an interpreter. It is dangerous in code
  that the skill runs, and a caution in code that nothing leads to.
- A `doubt` looks like one of those, and a person or an LLM should read it.
- A `caution` is risky by its nature, and open about it.
"""

Place = Literal["automatic", "script", "block"]
"""A host runs `automatic` code unasked. A `script` is a file, and a `block` stands in prose."""


@dataclass(frozen=True, slots=True)
class Rule:
    id: str
    kind: Kind
    safety: int
    """The highest score that a skill can have if the deed counts in full."""
    flag: str | None = None
    """The flag that is raised in that case. A doubt or a caution raises no hard one."""


@dataclass(frozen=True, slots=True)
class Code:
    file: str
    line: int
    """Of the file, where the source starts."""
    language: str
    """One of the values of `languages.NAMES`."""
    source: str
    place: Place


@dataclass(frozen=True, slots=True)
class Deed:
    rule: Rule
    file: str
    line: int
    column: int = 0
    lines: int = 1
    """How many to quote."""
    source: str = ""
    """The address of a download that is run, if the skill's prose has to own up to it."""
