"""A judge of the user's own. It revises the embedded judge's verdicts, and lifts no finding."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from typing import Any, cast

import polars as pl

from skillmill.core.plugins import Opinion, Plugin, label
from skillmill.core.rubric import HIGHEST_SAFETY, capped, gravest, risk_of_score
from skillmill.core.skill import Skill
from skillmill.engine.run import Run
from skillmill.rules.judge import tags
from skillmill.rules.judge.judges import Unjudged, Verdict
from skillmill.rules.judge.scans import Evidence
from skillmill.stages.shared.plugins import answers, ask, unexpected
from skillmill.warehouse import shards


def revised(
    run: Run,
    plugin: Plugin,
    embedded: Callable[[pl.DataFrame], Sequence[Verdict | Unjudged]],
    rows: pl.DataFrame,
) -> list[Verdict]:
    """Judge rows. No opinion could release a skill that the scan drops, so none is asked for."""
    verdicts = list(cast(Sequence[Verdict], embedded(rows)))
    pardons = enumerate(zip(verdicts, rows["pardoned_risk"], strict=True))
    passing = [at for at, (one, pardon) in pardons if pardon or not one.withheld]
    asked = rows[passing]
    opinions = answers(run, "judge", plugin, asked, _fields)
    authors = shards.read(run.layout, asked, ["tags"])["tags"].to_list()
    for at, fields, own_tags, path in zip(passing, opinions, authors, asked["path"], strict=True):
        verdict = _scored(verdicts[at], Opinion(**fields), label(plugin), own_tags)
        verdicts[at] = _lowered(verdict, fields["safety"], path)
    return verdicts


def on_skill(plugin: Plugin, repo: str, skill: Skill, embedded: Verdict) -> Verdict:
    """Judge one skill as `revised` does, with no warehouse."""
    if embedded.withheld:
        return embedded
    opinion = Opinion(**ask("judge", plugin, repo, skill, _fields))
    verdict = _scored(embedded, opinion, label(plugin), skill.tags)
    return _lowered(verdict, opinion.safety, skill.path)


def _fields(answer: Any) -> dict[str, Any]:
    if not isinstance(answer, Opinion):
        raise unexpected(answer, "a skillmill.Opinion")
    return asdict(answer)


def _scored(static: Verdict, opinion: Opinion, judge: str, authors: Sequence[str]) -> Verdict:
    given = {name: value for name, value in asdict(opinion).items() if value is not None}
    said = vars(static) | given
    return replace(
        static,
        judge=judge,
        category=said["category"],
        tags=tags.merge(authors, said["tags"], said["category"]),
        utility=capped("utility", said["utility"], static.flags),
        robustness=capped("robustness", said["robustness"], static.flags),
    )


def _lowered(verdict: Verdict, safety: int | None, path: str) -> Verdict:
    """A lower score is a finding, so that `why` names the judge and not a harmless rule."""
    if safety is None or safety >= verdict.safety:
        return verdict
    finding = Evidence(None, verdict.judge, path.rpartition("/")[2], 1, "", risk_of_score(safety))
    risk = gravest(verdict.risk, finding.risk)
    safety = min(safety, HIGHEST_SAFETY[risk])
    return replace(verdict, risk=risk, safety=safety, findings=[finding, *verdict.findings])
