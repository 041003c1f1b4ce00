"""`eval uplift`: the view `uplift` over files of results, with no warehouse."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from skillmill.core.errors import UsageError
from skillmill.trials.outcomes import Condition, Trials, warn
from skillmill.warehouse.gains import overall_uplift

_ARMS: dict[Condition, str] = {"no_skills": "none", "with_skills": "with_skills"}


class Uplift(NamedTuple):
    """One agent and model. Rates are in percent to one decimal, rounded last."""

    agent: str
    model: str
    no_skills: float
    with_skills: float
    delta: float
    delta_low: float | None
    """With `delta_high`, the 95% interval. One task gives none."""
    delta_high: float | None
    normalized_gain: float | None
    """The share of the gap to 100% that skills closed. None if there was no gap."""
    tasks: int
    trials: int
    failed_no_skills: int
    failed_with_skills: int
    tasks_worse: list[str]
    """Tasks that did worse with skills, the largest loss first."""
    tasks_unpaired: list[str]
    """Tasks run in one condition only, and so left out of the rates."""


def measure_uplift(trials: Iterable[Trials]) -> list[Uplift]:
    """Compare the two conditions for each agent and model. Whatever is left out is warned of."""
    groups: dict[tuple[str, str], list[Trials]] = defaultdict(list)
    others, rows = 0, []
    for each in trials:
        if each.condition in _ARMS:
            groups[each.agent, each.model].append(each)
            rows.append(each.row(_ARMS[each.condition]) | {"reward": each.reward or 0.0})
        else:
            others += each.count
    measured = {(row["agent"], row["model"]): row for row in overall_uplift(rows)}
    results, gaps = [], []
    for key, group in sorted(groups.items()):
        who = label(*key)
        without, with_ = ({t.task for t in group if t.condition == which} for which in _ARMS)
        if key in measured:
            results.append(_result(measured[key], group, sorted(without ^ with_)))
            for note in _notes(results[-1], group):
                warn(f"{who}: {note}")
        elif without and with_:
            gaps.append(f"{who}: no task was run both as no_skills and as with_skills")
        else:
            lacking = "with_skills" if without else "no_skills"
            gaps.append(f"{who}: there are no {lacking} results to compare with")
    if not results:
        raise UsageError("; ".join(gaps) or "there are no no_skills or with_skills results")
    for gap in gaps:
        warn(f"{gap}, so it is left out")
    if others:
        warn(f"{others} trials with self-generated skills are left out")
    return results


def label(agent: str, model: str) -> str:
    return " / ".join(filter(None, (agent, model))) or "the results"


def _result(row: Mapping[str, Any], group: Sequence[Trials], unpaired: list[str]) -> Uplift:
    return Uplift(
        agent=row["agent"],
        model=row["model"],
        no_skills=row["no_skills"],
        with_skills=row["with_skills"],
        delta=row["gain"],
        delta_low=row["gain_low"],
        delta_high=row["gain_high"],
        normalized_gain=row["normalized_gain"],
        tasks=row["tasks"],
        trials=sum(each.count for each in group),
        failed_no_skills=sum(each.failed for each in group if each.condition == "no_skills"),
        failed_with_skills=sum(each.failed for each in group if each.condition == "with_skills"),
        tasks_worse=row["tasks_worse"],
        tasks_unpaired=unpaired,
    )


def _notes(result: Uplift, group: Sequence[Trials]) -> Iterable[str]:
    if failed := result.failed_no_skills + result.failed_with_skills:
        yield f"{failed} of {result.trials} trials failed; those without a reward count as 0"
    if result.tasks_unpaired:
        yield f"left out, for lack of one condition: {', '.join(result.tasks_unpaired)}"
    sources = {each.skill_source for each in group if each.condition == "with_skills"}
    sources -= {"", "none"}
    if len(sources) > 1:
        yield f"with_skills pools skills from different sources: {', '.join(sorted(sources))}"
