"""What a judge is, and what it returns. To add one, write its class and list it in `JUDGES`."""

import pkgutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from skillmill.core.records import Drop
from skillmill.core.rubric import FLAGS, Reason, gate
from skillmill.core.settings import JUDGES
from skillmill.core.skill import Skill
from skillmill.models.encoders import MAX_TOKENS, Vectors, default_encoder
from skillmill.models.llm.client import Client
from skillmill.models.llm.messages import Estimate

ASKING = "asking the LLM"
"""The progress bar that a judge advances with each call that it pays for."""


class Evidence(NamedTuple):
    """A row of the `findings` table."""

    flag: str | None
    rule: str
    file: str
    line: int
    quotation: str


@dataclass(frozen=True, slots=True, kw_only=True)
class Verdict:
    judge: str
    category: str
    tags: list[str]
    utility: int
    robustness: int
    safety: int
    findings: list[Evidence]
    unread_files: list[str]
    unread_executables: list[str]
    has_credential: bool
    doubtful: bool = False
    """Risky or uncertain enough for the cascade to ask the LLM."""

    @property
    def flags(self) -> list[str]:
        return sorted({finding.flag for finding in self.findings if finding.flag})

    @property
    def withheld(self) -> Drop | None:
        reason = gate(
            self.safety,
            self.flags,
            credential=self.has_credential,
            unread_executable=bool(self.unread_executables),
        )
        return Drop(reason, _detail(self, reason)) if reason else None


@dataclass(frozen=True, slots=True)
class Unjudged:
    cause: str


def _detail(verdict: Verdict, reason: Reason) -> str:
    if reason == "unread_executable":
        return f"could not read {', '.join(verdict.unread_executables[:3])}, which may be a program"
    heading = "embeds a credential" if reason == "credential" else f"safety {verdict.safety}"
    for finding in verdict.findings:
        flag = FLAGS.get(finding.flag or "")
        decisive = {
            "credential": finding.flag == "secret_leak",
            "hard_flag": flag and flag.hard,
            "low_safety": not flag or flag.facet == "safety",
        }
        if decisive[reason]:
            return f"{heading}: {finding.flag or finding.rule} at {finding.file}:{finding.line}"
    return heading


def _encode(summaries: Sequence[str]) -> Vectors:
    return default_encoder().encode(summaries, MAX_TOKENS)


@dataclass(frozen=True)
class Tools:
    """What a judge is made with. A build passes functions that cache; the defaults do not."""

    weights: bytes | None = None
    """A file from `skillmill train judge`, in place of the shipped one."""
    embed: Callable[[Sequence[str]], Vectors] = _encode
    """Always by the default encoder, to which the weights were fitted."""
    client: Client | None = None
    embedded: Callable[[Sequence[Skill]], Sequence[Verdict]] | None = None
    """The embedded judge's verdicts, for a judge that builds on them."""


class Judge(Protocol):
    version: tuple[str, ...]
    """All that decides a verdict, besides the skill and the judge's code."""

    def judge(self, skills: Sequence[Skill]) -> Sequence[Verdict | Unjudged]:
        """Return an outcome for each skill. None may depend on the others in the batch."""

    def estimate(self, skills: Sequence[Skill]) -> Estimate:
        """Say what `judge` would spend on an LLM, without spending it."""
        return Estimate()


def open_judge(name: str, tools: Tools | None = None) -> Judge:
    make: Callable[[Tools], Judge] = pkgutil.resolve_name(JUDGES[name].location)
    return make(tools or Tools())
