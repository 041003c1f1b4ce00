"""How much skills helped: SkillsBench's pass rates and gain, with an interval over tasks."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from decimal import ROUND_HALF_UP, Decimal
from statistics import fmean
from typing import NamedTuple

import numpy as np

from skillmill.core.errors import UsageError
from skillmill.trials.outcomes import Condition, Trials, warn

_RESAMPLES = 10_000
_PAIRED: tuple[Condition, ...] = ("no_skills", "with_skills")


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
    others = 0
    for each in trials:
        if each.condition in _PAIRED:
            groups[each.agent, each.model].append(each)
        else:
            others += each.count
    results, gaps = [], []
    for (agent, model), group in sorted(groups.items()):
        who = label(agent, model)
        without, with_ = (_task_means(group, condition) for condition in _PAIRED)
        if without.keys() & with_.keys():
            results.append(_compare(group, without, with_))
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


def _task_means(group: Sequence[Trials], condition: Condition) -> dict[str, float]:
    by_task: dict[str, list[Trials]] = defaultdict(list)
    for each in group:
        if each.condition == condition:
            by_task[each.task].append(each)
    return {
        task: math.fsum(each.reward * each.count for each in runs) / sum(r.count for r in runs)
        for task, runs in by_task.items()
    }


def _compare(group: Sequence[Trials], without: dict[str, float], with_: dict[str, float]) -> Uplift:
    tasks = sorted(without.keys() & with_.keys())
    change = {task: round(with_[task] - without[task], 12) for task in tasks}
    before, after = (fmean(means[task] for task in tasks) for means in (without, with_))
    low, high = _interval(list(change.values())) if len(tasks) > 1 else (None, None)
    return Uplift(
        agent=group[0].agent,
        model=group[0].model,
        no_skills=_percent(before),
        with_skills=_percent(after),
        delta=_percent(after - before),
        delta_low=low,
        delta_high=high,
        normalized_gain=_percent((after - before) / (1 - before)) if before < 1 else None,
        tasks=len(tasks),
        trials=sum(each.count for each in group),
        failed_no_skills=sum(each.failed for each in group if each.condition == "no_skills"),
        failed_with_skills=sum(each.failed for each in group if each.condition == "with_skills"),
        tasks_worse=sorted((task for task in tasks if change[task] < 0), key=change.__getitem__),
        tasks_unpaired=sorted(without.keys() ^ with_.keys()),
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


def _interval(changes: Sequence[float]) -> tuple[float, float]:
    """A percentile bootstrap. Drawing each task's change keeps its two conditions together."""
    random = np.random.default_rng(0)
    values = np.sort(changes)
    means = [random.choice(values, (100, len(values))).mean(1) for _ in range(_RESAMPLES // 100)]
    low, high = np.quantile(means, [0.025, 0.975])
    return _percent(low), _percent(high)


def _percent(share: float) -> float:
    """Round a half up, as tables in print do, even where a float falls just short of it."""
    rounded = Decimal(f"{100 * share:.9f}").quantize(Decimal("0.1"), ROUND_HALF_UP)
    return float(rounded) or 0.0
