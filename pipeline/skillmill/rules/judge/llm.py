"""The LLM judge. The model gives opinions; code checks its evidence and enforces the caps."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import fmean

from skillmill.core import progress
from skillmill.core.errors import UsageError
from skillmill.core.rubric import FLAGS, HIGHEST_SAFETY, capped, gravest, risk_of_score
from skillmill.core.skill import Skill
from skillmill.models.llm.messages import Estimate, Failure, Reply, Request
from skillmill.rules.judge import prompt, tags
from skillmill.rules.judge.embedded import EmbeddedJudge
from skillmill.rules.judge.judges import ASKING, Judge, Tools, Unjudged, Verdict
from skillmill.rules.judge.reading import Reading, read, shown
from skillmill.rules.judge.scans import Evidence
from skillmill.rules.safety.credentials import redact

# Only the part that opens the skill can tell that something is missing from it.
_ABOUT_THE_WHOLE = frozenset(
    {"vague_purpose", "marketing_only", "placeholder", "no_steps", "inconsistent_doc_code"}
)
_SHORTEST_QUOTATION = 4


@dataclass(frozen=True)
class _Case:
    """A skill that the model is asked about."""

    skill: Skill
    static: Verdict
    reading: Reading

    def parts(self, context_tokens: int) -> list[prompt.Part]:
        summary = shown(f"name: {self.skill.name}\ndescription: {self.skill.description}")
        doubts = sorted({f.rule for f in self.static.findings if f.risk == "suspect"})
        return prompt.split(summary, self.reading.sections, context_tokens, doubts)


class LLMJudge(Judge):
    """Asks about every skill. The model may clear the scan's doubts, and no other finding."""

    def __init__(self, tools: Tools) -> None:
        if tools.client is None:
            raise UsageError("the LLM judge needs an endpoint: give --llm-url")
        self._client, self._context = tools.client, tools.client.llm.context_tokens
        if self._context < prompt.SMALLEST_CONTEXT:
            raise UsageError(
                f"the LLM judge needs a context of {prompt.SMALLEST_CONTEXT} tokens or more"
            )
        embedded = EmbeddedJudge(tools)
        self._embedded = tools.embedded or embedded.judge
        self._name = f"llm:{self._client.model}"
        self._prose_tokens = tools.prose_tokens
        deciding = self._context, self._prose_tokens, self._client.llm.reasoning_effort
        self.version = (self._name, *map(str, deciding), *embedded.version)

    def asks_about(self, static: Verdict) -> bool:
        """No reply could release a skill that the static checks withhold, so none is paid for."""
        return not static.withheld

    def estimate(self, skills: Sequence[Skill]) -> Estimate:
        return self._client.estimate(self.requests(skills))

    def requests(self, skills: Sequence[Skill]) -> Iterable[Request]:
        return (
            part.request
            for skill, static in zip(skills, self._embedded(skills), strict=True)
            if self.asks_about(static)
            for part in self._case(skill, static).parts(self._context)
        )

    def judge(self, skills: Sequence[Skill]) -> list[Verdict | Unjudged]:
        static = self._embedded(skills)
        asked = [at for at, verdict in enumerate(static) if self.asks_about(verdict)]
        outcomes = self._ask([self._case(skills[at], static[at]) for at in asked], self._context)
        reviewed = dict(zip(asked, outcomes, strict=True))
        return [reviewed.get(at, verdict) for at, verdict in enumerate(static)]

    def _case(self, skill: Skill, static: Verdict) -> _Case:
        return _Case(skill, static, read(skill, static.findings, self._prose_tokens))

    def _ask(self, cases: Sequence[_Case], context: int) -> list[Verdict | Unjudged]:
        parts_of = [case.parts(context) for case in cases]
        requests = [part.request for parts in parts_of for part in parts]
        answers = iter(self._client.ask_all(requests, lambda: progress.advance(ASKING)))
        outcomes: list[Verdict | Unjudged] = []
        for case, parts in zip(cases, parts_of, strict=True):
            own = [next(answers) for _ in parts]
            replies = [answer for answer in own if isinstance(answer, Reply)]
            failure = next((answer for answer in own if isinstance(answer, Failure)), None)
            if failure is None:
                outcomes.append(_combine(self._name, case, parts, replies))
            elif failure.cause == "too_long" and context > prompt.SMALLEST_CONTEXT:
                # Tokens are only estimated, and dense text such as base64 takes far more.
                smaller = max(context // 2, prompt.SMALLEST_CONTEXT)
                outcomes += self._ask([case], smaller)
            else:
                outcomes.append(Unjudged(redact(str(failure)), case.static))
        return outcomes


class CascadeJudge(LLMJudge):
    """Asks only about the skills that the embedded judge finds risky or is unsure of."""

    def asks_about(self, static: Verdict) -> bool:
        return static.doubtful and super().asks_about(static)


def _combine(
    judge: str, case: _Case, parts: Sequence[prompt.Part], replies: Sequence[Reply]
) -> Verdict:
    """The first part decides what the skill is, and the worst part how safe it is."""
    static, values = case.static, [reply.value for reply in replies]
    unread = list(dict.fromkeys([*static.unread_files, *case.reading.unsent]))
    claimed = [
        _verify(raised["flag"], raised["quotation"], case.reading.texts)
        for position, value in enumerate(values)
        for raised in value["flags"]
        if position == 0 or raised["flag"] not in _ABOUT_THE_WHOLE
    ]
    safety = int(min(value["safety"] for value in values))
    # A flag whose quotation is not found proves nothing, but the model did not vouch for the skill.
    uneasy = any(FLAGS[f["flag"]].facet == "safety" for value in values for f in value["flags"])
    vouched = safety > HIGHEST_SAFETY["suspect"] and not uneasy
    read_whole = [doubt for doubt in case.reading.doubts_in_view if doubt.file not in unread]
    standing = (_cleared(one) if vouched and one in read_whole else one for one in static.findings)
    findings = list(dict.fromkeys([*filter(None, claimed), *standing]))
    flags = {finding.flag for finding in findings if finding.flag}
    safety = capped("safety", safety, flags)
    risk = gravest(risk_of_score(safety), *(finding.risk for finding in findings))
    robustness = fmean([value["robustness"] for value in values], [p.main_bytes for p in parts])
    first = values[0]
    return replace(
        static,
        judge=judge,
        category=first["category"],
        tags=tags.merge(case.skill.tags, first["tags"], first["category"]),
        utility=capped("utility", int(first["utility"]), flags),
        robustness=capped("robustness", round(robustness), flags),
        risk=risk,
        safety=min(safety, HIGHEST_SAFETY[risk]),
        findings=findings,
        unread_files=unread,
        doubtful=False,
    )


def _cleared(finding: Evidence) -> Evidence:
    """A doubt that is cleared stays on record, and counts for nothing."""
    return finding._replace(flag=None, risk="clear")


def _verify(flag: str, quotation: str, texts: Mapping[str, str]) -> Evidence | None:
    """Find a quotation in the skill. Models re-wrap lines, so white space may differ."""
    words = quotation.split()
    if len("".join(words).encode()) < _SHORTEST_QUOTATION:
        return None
    pattern = re.compile(r"\s++".join(map(re.escape, words)))
    for path, text in texts.items():
        if match := pattern.search(text):
            line = text.count("\n", 0, match.start()) + 1
            risk = risk_of_score(capped("safety", 10, [flag]))
            return Evidence(flag, "llm", path, line, " ".join(words), risk)
    return None
