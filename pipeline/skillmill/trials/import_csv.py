"""Trials from a CSV file with one row per trial, or per task and condition."""

import csv
import io
import re
import unicodedata
from collections.abc import Iterator
from pathlib import Path

from skillmill.core.errors import UsageError
from skillmill.core.text import read_file
from skillmill.trials.outcomes import Condition, Trials, checked_reward, condition_in

_SYNONYMS = {"mean_reward": "reward", "task_name": "task", "skill_mode": "condition"}
_NO_REWARD = frozenset({"", "na", "n/a", "nan", "null", "none"})
_NO_ERROR = _NO_REWARD | {"false", "0"}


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
