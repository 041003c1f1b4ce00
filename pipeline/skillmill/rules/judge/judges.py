"""What a judge is, and what it returns. To add one, write its class and list it in `JUDGES`."""

import pkgutil
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Protocol

from skillmill.core.settings import DEFAULT_PROSE_TOKENS, JUDGES
from skillmill.core.skill import Skill
from skillmill.models.encoders import MAX_TOKENS, Vectors, default_encoder
from skillmill.models.llm.client import Client
from skillmill.models.llm.messages import Estimate, Request
from skillmill.rules.judge.scans import Scan

ASKING = "asking the LLM"
"""The progress bar that a judge advances with each call that it pays for."""


@dataclass(frozen=True, kw_only=True)
class Verdict(Scan):
    judge: str
    category: str
    tags: list[str]
    utility: int
    robustness: int
    doubtful: bool = False
    """Risky or uncertain enough for the cascade to ask the LLM."""


@dataclass(frozen=True, slots=True)
class Unjudged:
    cause: str
    scan: Scan | None = None
    """What was known before the judge failed, which still holds."""


def _encode(summaries: Sequence[str]) -> Vectors:
    return default_encoder().encode(summaries, MAX_TOKENS)


@dataclass(frozen=True)
class Tools:
    """What a judge is made with. A build passes functions that cache; the defaults do not."""

    weights: bytes | None = None
    """A file from `skillmill train judge`, in place of the shipped one."""
    embed: Callable[[Sequence[str]], Vectors] = _encode
    """Always by the default encoder, to which the weights were fitted."""
    scan: Callable[[Sequence[Skill]], Sequence[Scan]] | None = None
    client: Client | None = None
    prose_tokens: int = DEFAULT_PROSE_TOKENS
    embedded: Callable[[Sequence[Skill]], Sequence[Verdict]] | None = None
    """The embedded judge's verdicts, for a judge that builds on them."""


class Judge(Protocol):
    version: tuple[str, ...]
    """All that decides a verdict, besides the skill and the judge's code."""

    def judge(self, skills: Sequence[Skill]) -> Sequence[Verdict | Unjudged]:
        """Return an outcome for each skill. None may depend on the others in the batch."""

    def requests(self, skills: Sequence[Skill]) -> Iterable[Request]:
        """What `judge` would first ask an LLM. A batch answers these ahead of it."""
        return ()

    def estimate(self, skills: Sequence[Skill]) -> Estimate:
        """Say what `judge` would spend on an LLM, without spending it."""
        return Estimate()


def open_judge(name: str, tools: Tools | None = None) -> Judge:
    make: Callable[[Tools], Judge] = pkgutil.resolve_name(JUDGES[name].location)
    return make(tools or Tools())
