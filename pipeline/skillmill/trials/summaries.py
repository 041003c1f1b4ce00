"""What `eval run` ends with: a row for each arm, whichever run paid for its trials."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import Any, NamedTuple

from skillmill.trials.experiment import Trial
from skillmill.warehouse import gains

Rows = Sequence[Mapping[str, Any]]

COLUMNS = (
    *("trial_id", "step", "steps", "agent", "model", "task", "arm", "attempt"),
    *("reward", "valid", "tokens", "cost"),
)
"""Of `trials`: all that a summary reads."""

_GAIN = ("gain", "gain_low", "gain_high")
_LEARNING = """
FROM learning WHERE scope = 'all'
QUALIFY 1 = row_number() OVER (PARTITION BY arm ORDER BY against = 'none')"""


class Summary(NamedTuple):
    arm: str
    tasks: int
    trials: int
    unfinished: int
    pass_rate: float | None
    """In percent: the mean over tasks of each task's mean reward."""
    gain: float | None
    """In points over the arm `none`, on the tasks that both have."""
    gain_low: float | None
    """With `gain_high`, its 95% interval."""
    gain_high: float | None
    tokens: int
    cost: float | None


class StreamSummary(NamedTuple):
    arm: str
    steps: int
    unfinished: int
    pass_rate: float | None
    """In percent: the mean reward of its scored steps."""
    against: str | None
    gain: float | None
    """In points over the arm `against`, on the steps that both have."""
    gain_low: float | None
    gain_high: float | None
    tokens: int
    cost: float | None


def of_tasks(planned: Sequence[Trial], done: Rows) -> list[Summary]:
    found = {row["arm"]: row for row in gains.overall_uplift(done)}
    summaries = []
    for arm, count in Counter(trial.arm.name for trial in planned).items():
        rows, rewards = [row for row in done if row["arm"] == arm], defaultdict(list)
        for row in rows:
            rewards[row["task"]].append(row["reward"])
        summaries.append(
            Summary(
                arm=arm,
                tasks=len(rewards),
                trials=len(rows),
                unfinished=count - len(rows),
                pass_rate=_percent(list(map(fmean, rewards.values()))),
                **_picked(found.get(arm, {}), *_GAIN),
                **_spent(rows),
            )
        )
    return summaries


def of_streams(planned: Sequence[Trial], done: Rows) -> list[StreamSummary]:
    found = {row["arm"]: row for row in gains.of_rows(done, _LEARNING)}
    summaries = []
    for arm, count in Counter(trial.arm.name for trial in planned).items():
        rows = [row for row in done if row["arm"] == arm]
        summaries.append(
            StreamSummary(
                arm=arm,
                steps=len(rows),
                unfinished=count - len(rows),
                pass_rate=_percent([row["reward"] for row in rows]),
                **_picked(found.get(arm, {}), "against", *_GAIN),
                **_spent(rows),
            )
        )
    return summaries


def _picked(row: Mapping[str, Any], *names: str) -> dict[str, Any]:
    return {name: row.get(name) for name in names}


def _percent(shares: Sequence[float]) -> float | None:
    return round(100 * fmean(shares), 1) if shares else None


def _spent(rows: Rows) -> dict[str, Any]:
    costs = [row["cost"] for row in rows]
    cost = round(sum(costs), 6) if costs and None not in costs else None
    return {"tokens": sum(row["tokens"] for row in rows), "cost": cost}
