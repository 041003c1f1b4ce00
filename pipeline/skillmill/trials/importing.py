"""Other tools' trials: reading them from files, and adding them to a warehouse."""

from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from skillmill.core.errors import UsageError
from skillmill.trials.outcomes import Condition, Trials, warn
from skillmill.trials.result_csv import read_csv
from skillmill.trials.result_json import RESULT, files_at, read_json, without_retries
from skillmill.warehouse import gains, trials
from skillmill.warehouse.layout import Layout


class Imported(NamedTuple):
    """How many trials of one arm were new, and how many the warehouse had."""

    agent: str
    model: str
    arm: str
    added: int
    already_there: int


def read_trials(inputs: Iterable[tuple[Path, Condition | None]]) -> list[Trials]:
    """Read each file once, however many inputs lead to it. An input may state its condition."""
    found: list[Trials] = []
    seen: dict[Path, Condition | None] = {}
    for path, condition in inputs:
        try:
            files = list(files_at(path))
            if not files:
                raise UsageError(f"{path} holds no trial's {RESULT}")
            for file in files:
                if file.resolve() not in seen:
                    read = read_json if file.suffix.lower() == ".json" else read_csv
                    found += read(file, condition)
                if seen.setdefault(file.resolve(), condition) != condition:
                    raise UsageError(f"{file} is given twice, under different conditions")
        except OSError as error:
            raise UsageError(f"cannot read {error.filename}: {error.strerror}") from None
    kept = list(without_retries(found))
    if retries := len(found) - len(kept):
        warn(f"{retries} attempts that BenchFlow retried are not counted as trials")
    return kept


def import_trials(
    layout: Layout, found: Sequence[Trials], arm: str | None, *, replace: bool
) -> list[Imported]:
    """Store those that are new. `arm` names the arm of the trials that had skills."""
    if not found:
        raise UsageError("there are no trials to import")
    rows = {each.key: each.row(_arm(each, arm)) for each in found}
    query = "SELECT trial_id, run, arm, reward FROM trials"
    stored = {row["trial_id"]: row for row in gains.of_stored(layout, query)}
    sources = {row["run"] for row in rows.values()}
    earlier = {key: old for key, old in stored.items() if key in rows or old["run"] in sources}
    for key, old in earlier.items():
        if not replace and (key not in rows or _contradicts(rows[key], old)):
            raise UsageError(
                f"{rows.get(key, old)['run']} was imported before, with other results or another "
                "arm: give --replace to forget the earlier ones, or put new trials in a new file"
            )
    new = {
        key: row
        for key, row in rows.items()
        if replace or key not in earlier or _settles(row, earlier[key])
    }
    try:
        if replace:
            trials.remove(layout, set(earlier))
        trials.write(layout, list(new.values()))
    except OSError as error:
        raise UsageError(f"cannot write to the warehouse {layout.root}: {error}") from None
    counts: Counter[tuple[str, str, str, bool]] = Counter()
    for key, row in rows.items():
        counts[row["agent"], row["model"], row["arm"], key in new] += row["count"]
    arms = sorted({group[:3] for group in counts})
    return [Imported(*one, counts[*one, True], counts[*one, False]) for one in arms]


def _arm(each: Trials, named: str | None) -> str:
    if each.condition == "with_skills":
        return named or ("bundled" if each.skill_source == "task_bundled" else "with_skills")
    return "none" if each.condition == "no_skills" else "self"


def _settles(new: dict[str, Any], old: dict[str, Any]) -> bool:
    """Whether a trial that had failed now has a score, which takes the failure's place."""
    return old["reward"] is None and new["reward"] is not None


def _contradicts(new: dict[str, Any], old: dict[str, Any]) -> bool:
    rewards = {new["reward"], old["reward"]} - {None}
    return new["arm"] != old["arm"] or len(rewards) > 1
