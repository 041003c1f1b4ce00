"""The outcome of running an agent on a task, whichever tool recorded it."""

import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from skillmill.core import progress
from skillmill.core.errors import UsageError
from skillmill.trials.verdicts import Verdict, judge

Condition = Literal["no_skills", "with_skills", "self_generated"]

_LONGEST_REPORT = 10_000_000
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
    reward: float | None
    count: int = 1
    failed: int = 0
    """How many of the trials ended in an error, or without a reward."""
    skill_source: str = ""
    """Where the skills came from, if the runner says."""
    error: str = ""
    timed_out: bool = False
    test_report: Path | None = None
    """Where the verifier's CTRF report would be."""
    void: bool = False
    """Whether the runner says that the reward means nothing, as when the model's service failed."""
    domain: str | None = None
    skills: float | None = None
    tokens: float | None = None
    cost: float | None = None
    counts: tuple[tuple[str, int], ...] = ()
    """Further columns of `trials`, such as `turns`."""
    key: str = ""
    """The same whenever this trial is read, and from wherever."""
    file: Path = Path()
    job: Path | None = None
    """The folder of a BenchFlow job, which also holds any retries."""
    started: str = ""

    def row(self, arm: str) -> dict[str, Any]:
        """As a row of `trials`."""
        reward, failure, detail = self.reward or 0.0, None, " ".join(self.error.split())[:300]
        if self.void or (self.reward is None and not self.timed_out):
            failure = "infrastructure"
        elif reward < 1 and self.count == 1:  # A mean does not say how many trials failed.
            failure = "timeout" if self.timed_out else "unknown"
            if not self.timed_out and (verdict := self._by_its_tests()).failure != "unknown":
                failure, detail = verdict.failure, storable(verdict.detail)
        return {
            "trial_id": self.key,
            "run": storable(self.file.resolve()),
            "task": self.task,
            "domain": self.domain or None,
            "arm": arm,
            "skills": 0 if self.condition != "with_skills" else self.skills and round(self.skills),
            "agent": self.agent,
            "model": self.model,
            "count": self.count,
            "reward": None if failure == "infrastructure" else reward,
            "failure": failure,
            "detail": detail or None,
            "tokens": self.tokens and round(self.tokens),
            "cost": self.cost,
            **dict(self.counts),
        }

    def _by_its_tests(self) -> Verdict:
        report = None
        if self.test_report and self.test_report.is_file():
            with (
                suppress(OSError),
                self.test_report.open(encoding="utf-8-sig", errors="replace") as file,
            ):
                report = file.read(_LONGEST_REPORT)
        return judge("0", report, "")


def condition_in(text: str) -> Condition | None:
    """Find the one condition that a value or a folder's name spells, as `opus-no-skills` does."""
    words = re.sub(r"[\W_]+", " ", text.lower()).strip()
    found = [condition for condition, pattern in _SPELLINGS.items() if re.search(pattern, words)]
    return found[0] if len(found) == 1 else None


def checked_reward(value: object, where: str) -> float:
    if isinstance(value, int | float) and 0 <= value <= 1:
        return float(value)
    raise UsageError(f"{where}: a reward must be a number from 0 to 1, not {value!r:.40}")


def amount(value: object) -> float | None:
    """A count or a cost. No result depends on one, so anything else is taken as unknown."""
    return value if isinstance(value, int | float) and 0 <= value < 2**31 - 1 else None


def storable(value: object) -> str:
    """JSON and file names can spell half a character, which Parquet cannot hold."""
    return str(value or "").encode(errors="replace").decode()


def warn(message: str) -> None:
    progress.note(f"skillmill: {message}")
