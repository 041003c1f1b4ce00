"""The LLM judge. The model gives opinions; code checks its evidence and enforces the caps."""

import re
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import fmean

import polars as pl

from skillmill.core import progress
from skillmill.core.records import Skill
from skillmill.core.rubric import capped
from skillmill.core.versions import code_version
from skillmill.engine.run import Run
from skillmill.models.llm.client import Estimate, Failure, Reply, open_client
from skillmill.models.llm.messages import inert
from skillmill.rules.judge import prompt, tags, verdicts
from skillmill.rules.judge.embedded import read_bundle
from skillmill.rules.judge.verdicts import Evidence, Unjudged, Verdict
from skillmill.rules.safety.credentials import redact
from skillmill.warehouse.cache import open_cache
from skillmill.warehouse.layout import Layout

# Only the part that opens the skill can tell that something is missing from it.
_ABOUT_THE_WHOLE = frozenset(
    {"vague_purpose", "marketing_only", "placeholder", "no_steps", "inconsistent_doc_code"}
)
_SHORTEST_QUOTATION = 4
_LABEL = "asking the LLM"


@dataclass(frozen=True)
class _Reading:
    """A skill as the model sees it."""

    skill: Skill
    texts: dict[str, str]

    def parts(self, context_tokens: int) -> list[prompt.Part]:
        summary = _shown(f"name: {self.skill.name}\ndescription: {self.skill.description}")
        return prompt.split(summary, self.texts, context_tokens)


class LLMJudge:
    """One for a whole build, so that the rate limit holds from batch to batch."""

    def __init__(self, run: Run) -> None:
        self._layout = run.layout
        self._client = open_client(run)
        self._name = f"llm:{self._client.model}"
        self._calls = 0
        self._context = self._client.llm.context_tokens
        version = code_version(sys.modules[__name__])
        self._cache = open_cache(run.layout, "verdicts", version, self._name, str(self._context))

    def review(self, rows: pl.DataFrame, static: Sequence[Verdict]) -> list[Verdict | Unjudged]:
        """Judge rows afresh, given the embedded judge's verdict on each."""
        keys = verdicts.keys(rows)
        static_of = dict(zip(keys, static, strict=True))
        found: dict[str, Verdict | Unjudged] = {**verdicts.recall(self._cache, keys)}
        new = verdicts.unseen(rows, found)
        size = max(64, 16 * self._client.llm.concurrency)
        self._announce(new, size)
        for batch, skills in verdicts.in_batches(self._layout, new, size):
            readings = [_read(self._layout, skill) for skill in skills]
            priors = [static_of[key] for key in batch["key"]]
            fresh = dict(zip(batch["key"], self._ask(readings, priors, self._context), strict=True))
            verdicts.remember(self._cache, fresh)
            found |= fresh
        return [found[key] for key in keys]

    def _announce(self, rows: pl.DataFrame, size: int) -> None:
        estimate = Estimate()
        for _, skills in verdicts.in_batches(self._layout, rows, size):
            estimate += self._client.estimate(
                part.request
                for skill in skills
                for part in _read(self._layout, skill).parts(self._context)
            )
        if estimate.calls:
            progress.note(f"judging with {self._client.model}: {estimate}")
            self._calls += estimate.calls
            progress.expect(_LABEL, self._calls)

    def _ask(
        self, readings: Sequence[_Reading], static: Sequence[Verdict], context: int
    ) -> list[Verdict | Unjudged]:
        parts_of = [reading.parts(context) for reading in readings]
        requests = [part.request for parts in parts_of for part in parts]
        answers = iter(self._client.ask_all(requests, lambda: progress.advance(_LABEL)))
        outcomes: list[Verdict | Unjudged] = []
        for reading, prior, parts in zip(readings, static, parts_of, strict=True):
            own = [next(answers) for _ in parts]
            replies = [answer for answer in own if isinstance(answer, Reply)]
            failure = next((answer for answer in own if isinstance(answer, Failure)), None)
            if failure is None:
                outcomes.append(_combine(self._name, reading, parts, replies, prior))
            elif failure.cause == "too_long" and context > prompt.SMALLEST_CONTEXT:
                # Tokens are only estimated, and dense text such as base64 takes far more.
                smaller = max(context // 2, prompt.SMALLEST_CONTEXT)
                outcomes += self._ask([reading], [prior], smaller)
            else:
                outcomes.append(Unjudged(redact(str(failure))))
        return outcomes


def _read(layout: Layout, skill: Skill) -> _Reading:
    texts = read_bundle(layout, skill).texts
    return _Reading(skill, {path: _shown(text) for path, text in texts.items()})


def _shown(text: str) -> str:
    return inert(redact(text))


def _combine(
    judge: str,
    reading: _Reading,
    parts: Sequence[prompt.Part],
    replies: Sequence[Reply],
    static: Verdict,
) -> Verdict:
    """The first part decides what the skill is, and the worst part how safe it is."""
    values = [reply.value for reply in replies]
    claimed = [
        _verify(raised["flag"], raised["quotation"], reading.texts)
        for position, value in enumerate(values)
        for raised in value["flags"]
        if position == 0 or raised["flag"] not in _ABOUT_THE_WHOLE
    ]
    findings = list(dict.fromkeys([*filter(None, claimed), *static.findings]))
    flags = {finding.flag for finding in findings if finding.flag}
    robustness = fmean([value["robustness"] for value in values], [p.main_bytes for p in parts])
    first = values[0]
    return replace(
        static,
        judge=judge,
        category=first["category"],
        tags=tags.merge(reading.skill.tags, first["tags"], first["category"]),
        utility=capped("utility", int(first["utility"]), flags),
        robustness=capped("robustness", round(robustness), flags),
        safety=capped("safety", int(min(value["safety"] for value in values)), flags),
        findings=findings,
        doubtful=False,
    )


def _verify(flag: str, quotation: str, texts: Mapping[str, str]) -> Evidence | None:
    """Find a quotation in the skill. Models re-wrap lines, so white space may differ."""
    words = quotation.split()
    if len("".join(words).encode()) < _SHORTEST_QUOTATION:
        return None
    pattern = re.compile(r"\s++".join(map(re.escape, words)))
    for path, text in texts.items():
        if match := pattern.search(text):
            line = text.count("\n", 0, match.start()) + 1
            return Evidence(flag, "llm", path, line, " ".join(words))
    return None
