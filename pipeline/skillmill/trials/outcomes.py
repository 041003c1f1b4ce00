"""The outcome of running an agent on a task, whichever tool recorded it."""

import re
from dataclasses import dataclass
from typing import Literal

from skillmill.core import progress
from skillmill.core.errors import UsageError

Condition = Literal["no_skills", "with_skills", "self_generated"]

_SPELLINGS: dict[Condition, str] = {
    "self_generated": r"\b(?:self ?gen(?:erated)?|with ?generated?)\b",
    "no_skills": r"\b(?:no|without|wo|w o) ?skills?\b|^(?:without|baseline)$",
    "with_skills": r"\b(?:with|w) ?skills?\b|^with$",
}


@dataclass(frozen=True, slots=True, kw_only=True)
class Trials:
    """One trial, or the mean of several of the same task in the same condition."""

    agent: str
    model: str
    task: str
    condition: Condition
    reward: float
    """From 0 to 1. A trial that ended without a reward has 0."""
    count: int = 1
    failed: int = 0
    """How many of the trials ended in an error, or without a reward."""
    skill_source: str = ""
    """Where the skills came from, if the runner says."""


def condition_in(text: str) -> Condition | None:
    """Find the one condition that a value or a folder's name spells, as `opus-no-skills` does."""
    words = re.sub(r"[\W_]+", " ", text.lower()).strip()
    found = [condition for condition, pattern in _SPELLINGS.items() if re.search(pattern, words)]
    return found[0] if len(found) == 1 else None


def checked_reward(value: object, where: str) -> float:
    if isinstance(value, int | float) and 0 <= value <= 1:
        return float(value)
    raise UsageError(f"{where}: a reward must be a number from 0 to 1, not {value!r:.40}")


def warn(message: str) -> None:
    progress.note(f"skillmill: {message}")
