"""Other tools' trials: Harbor's and BenchFlow's `result.json`, and CSV files."""

import csv
import io
import json
import os
import re
import unicodedata
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from skillmill.core.errors import UsageError
from skillmill.core.text import read_file
from skillmill.trials.outcomes import Condition, Trials, checked_reward, condition_in, warn

_RESULT = "result.json"
_SYNONYMS = {"mean_reward": "reward", "task_name": "task", "skill_mode": "condition"}
_NO_REWARD = frozenset({"", "na", "n/a", "nan", "null", "none"})
_NO_ERROR = _NO_REWARD | {"false", "0"}


def read_trials(inputs: Iterable[tuple[Path, Condition | None]]) -> list[Trials]:
    """Read each file once, however many inputs lead to it. An input may state its condition."""
    trials: list[Trials] = []
    seen: dict[Path, Condition | None] = {}
    for path, condition in inputs:
        try:
            files = list(_files(path))
            if not files:
                raise UsageError(f"{path} holds no trial's {_RESULT}")
            for file in files:
                if file.resolve() not in seen:
                    read = _read_json if file.suffix.lower() == ".json" else read_csv
                    trials += read(file, condition)
                if seen.setdefault(file.resolve(), condition) != condition:
                    raise UsageError(f"{file} is given twice, under different conditions")
        except OSError as error:
            raise UsageError(f"cannot read {error.filename}: {error.strerror}") from None
    return trials


def _files(path: Path) -> Iterator[Path]:
    if path.is_dir():
        yield from _results_under(path)
    elif path.name == _RESULT and _is_job(_load(path)):
        yield from _results_under(path.parent)
    else:
        yield path


def _results_under(folder: Path) -> Iterator[Path]:
    result = folder / _RESULT
    record = _load(result) if result.is_file() else None
    if _at(record, "task_name"):
        yield result  # Below a trial are the agent's own files, which may have any name.
    elif (folder / "config.json").is_file() and (folder / "agent").is_dir():
        warn(f"{folder} is a trial that never finished: it has no result, and is not counted")
    else:
        children = sorted(c for c in folder.iterdir() if c.is_dir() and not c.is_symlink())
        below = [file for child in children for file in _results_under(child)]
        # A job's summary may repeat its trials, and stands in for them if their folders are gone.
        yield from below or ([result] if _at(record, "trial_results") else [])


def _is_job(record: Any) -> bool:
    return isinstance(record, dict) and bool({"n_total_trials", "trial_results"} & record.keys())


def _load(path: Path) -> Any:
    try:
        return json.loads(read_file(path, "the result"))
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{path} is not valid JSON: {error}") from None


def _read_json(path: Path, condition: Condition | None) -> Iterator[Trials]:
    loaded = _load(path)
    records = _at(loaded, "trial_results") or loaded
    for record in records if isinstance(records, list) else [records]:
        if not isinstance(task := _at(record, "task_name"), str):
            raise UsageError(f"{path} is not a Harbor or BenchFlow result: it has no task_name")
        reward = _reward(_at(record, "verifier_result.rewards", "rewards"), path)
        error = _at(record, "exception_info", "error", "verifier_error")
        agent = _at(record, "config.agent.name", "agent_info.name", "agent")
        model = _at(record, "config.agent.model_name", "agent_info.model_info.name", "model")
        yield Trials(
            agent=str(agent or ""),
            model=str(model or ""),
            task=task,
            condition=condition or _condition(record, path),
            reward=reward or 0.0,
            failed=int(bool(error) or reward is None),
            skill_source=str(_at(record, "skill_source") or ""),
        )


def _reward(rewards: Any, path: Path) -> float | None:
    if isinstance(rewards, dict) and rewards:
        if "reward" not in rewards and len(rewards) > 1:
            raise UsageError(f"{path} has several rewards, and none is called `reward`")
        rewards = rewards.get("reward", next(iter(rewards.values())))
    return None if rewards in (None, {}) else checked_reward(rewards, str(path))


def _condition(record: Any, path: Path) -> Condition:
    if mode := _at(record, "skill_mode"):
        if condition := condition_in(str(mode)):
            return condition
        raise UsageError(f"{path} has an unknown skill_mode: {mode!r:.40}")
    # Harbor records no condition. The nearest name that spells one does, unless the task's own.
    for name in reversed(Path(os.path.abspath(path)).parts):
        if condition := condition_in(name.replace(record["task_name"], "")):
            return condition
    if _at(record, "config.agent.skills"):
        return "with_skills"
    raise UsageError(
        f"cannot tell whether {path} ran with skills: name a folder above it no-skills or "
        "with-skills, or pass it with --no-skills or --with-skills"
    )


def _at(record: Any, *paths: str) -> Any:
    """The first value that is not null, of those at the dotted `paths`."""
    for path in paths:
        value = record
        for key in path.split("."):
            value = value.get(key) if isinstance(value, dict) else None
        if value is not None:
            return value
    return None


def read_csv(path: Path, condition: Condition | None) -> Iterator[Trials]:
    """Read every row. A `condition` that is given replaces the file's own column."""
    text = read_file(path, "the CSV")
    # A no-break space in one cell would otherwise make another model of it.
    lines = io.StringIO(unicodedata.normalize("NFKC", text)).readlines()
    needed = ["task", "reward"] if condition else ["task", "condition", "reward"]
    above, delimiter, header = _header(path, lines, needed)
    reader = csv.reader(lines[above:], delimiter=delimiter, skipinitialspace=True, strict=True)
    try:
        for cells in reader:
            where = f"{path}, line {above + reader.line_num}"
            cells = [cell.strip() for cell in cells]
            if not any(cells):
                continue
            if len(cells) < len(header) or any(cells[len(header) :]):
                raise UsageError(f"{where}: {len(cells)} cells, but the header has {len(header)}")
            yield _trials(dict(zip(header, cells, strict=False)), condition, where)
    except csv.Error as error:
        raise UsageError(f"{path}, line {above + reader.line_num}: {error}") from None


def _header(path: Path, lines: list[str], needed: list[str]) -> tuple[int, str, list[str]]:
    """Find the header, under any title. Return its line number, the delimiter and its names."""
    lacking = needed
    for number, line in enumerate(lines[:20], 1):
        for delimiter in ",;\t|":
            cells = (cell.strip().strip('"').strip().lower() for cell in line.split(delimiter))
            names = [_SYNONYMS.get(name, name) for name in (re.sub("[ -]", "_", c) for c in cells)]
            while names and not names[-1]:
                names.pop()
            lacking = min(lacking, [name for name in needed if name not in names], key=len)
            if not lacking:
                if twice := next((name for name in needed if names.count(name) > 1), None):
                    raise UsageError(f"{path}, line {number}: two columns give the {twice}")
                return number, delimiter, names
    raise UsageError(f"{path} is not a CSV of results: no column for {', '.join(lacking)}")


def _trials(row: dict[str, str], condition: Condition | None, where: str) -> Trials:
    condition = condition or condition_in(row["condition"])
    if condition is None:
        raise UsageError(
            f"{where}: the condition must be no_skills or with_skills, not {row['condition']!r:.40}"
        )
    if not row["task"]:
        raise UsageError(f"{where}: the task is blank")
    count = _whole(row, "trials", 1, where)
    unscored = row["reward"].lower() in _NO_REWARD
    broke = unscored or row.get("error", "").lower() not in _NO_ERROR
    failed = count if broke else _whole(row, "failed", 0, where)
    if failed > count:
        raise UsageError(f"{where}: {failed} trials failed, out of only {count}")
    return Trials(
        agent=row.get("agent", ""),
        model=row.get("model", ""),
        task=row["task"],
        condition=condition,
        reward=0.0 if unscored else checked_reward(_number(row["reward"]), where),
        count=count,
        failed=failed,
    )


def _whole(row: dict[str, str], column: str, least: int, where: str) -> int:
    value = _number(row.get(column) or str(least))
    if isinstance(value, str) or not value.is_integer() or value < least:
        raise UsageError(
            f"{where}: {column} must be a whole number from {least}, not {value!r:.40}"
        )
    return int(value)


def _number(text: str) -> float | str:
    """Rewards are at most 1, so a comma in one can only be a decimal comma."""
    try:
        return float(text.removesuffix("%").replace(",", ".")) / (100 if "%" in text else 1)
    except ValueError:
        return text
