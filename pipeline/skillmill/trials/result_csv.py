"""Trials in a CSV file, as a program or a spreadsheet saved it."""

import csv
import io
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from skillmill.core.errors import UsageError
from skillmill.core.records import digest
from skillmill.core.text import read_file
from skillmill.trials.outcomes import Condition, Trials, amount, checked_reward, condition_in

_SYNONYMS = {"mean_reward": "reward", "task_name": "task", "skill_mode": "condition"}
_NO_REWARD = frozenset({"", "na", "n/a", "nan", "null", "none"})
_NO_ERROR = _NO_REWARD | {"false", "0"}
_COUNTS = ("turns", "tool_calls", "skills_saved", "skill_runs", "skill_errors")
_MOST_TRIALS = 10**9


def read_csv(path: Path, condition: Condition | None) -> list[Trials]:
    """Read every row. A `condition` that is given replaces the file's own column.

    A row has no id of its own, and two trials often read the same. So it is known by all the
    file's rows, whatever the file's name, encoding or order.
    """
    rows = sorted(_rows(path, condition), key=_outcome)
    whole = digest(*map(_outcome, rows))
    return [replace(row, key=digest(whole, str(n)), file=path) for n, row in enumerate(rows)]


def _outcome(row: Trials) -> str:
    return repr((row.agent, row.model, row.task, row.condition, row.reward, row.count))


def _rows(path: Path, condition: Condition | None) -> Iterator[Trials]:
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
    error = "" if row.get("error", "").lower() in _NO_ERROR else row["error"]
    failed = count if unscored or error else _whole(row, "failed", 0, where)
    if failed > count:
        raise UsageError(f"{where}: {failed} trials failed, out of only {count}")
    counts = ((name, amount(_number(_ungrouped(row.get(name, ""))))) for name in _COUNTS)
    return Trials(
        agent=row.get("agent", ""),
        model=row.get("model", ""),
        task=row["task"],
        condition=condition,
        reward=None if unscored else checked_reward(_number(row["reward"]), where),
        count=count,
        failed=failed,
        error=error,
        domain=row.get("domain") or row.get("category"),
        skills=amount(_number(row.get("skills", ""))),
        tokens=amount(_number(_ungrouped(row.get("tokens", "")))),
        cost=amount(_number(row.get("cost", "").removeprefix("$"))),
        counts=tuple((name, round(value)) for name, value in counts if value is not None),
    )


def _whole(row: dict[str, str], column: str, least: int, where: str) -> int:
    value = _number(row.get(column) or str(least))
    if isinstance(value, str) or not value.is_integer() or not least <= value <= _MOST_TRIALS:
        raise UsageError(
            f"{where}: {column} must be a whole number from {least}, not {value!r:.40}"
        )
    return int(value)


def _ungrouped(count: str) -> str:
    """Take out a count's thousands separators, whichever the spreadsheet used."""
    grouped = re.match(r"\d{1,3}([ ,.'])\d{3}(\1\d{3})*\b", count)
    return count.replace(grouped[1], "") if grouped else count


def _number(text: str) -> float | str:
    """A reward or a trial's cost is small, so a comma in one can only be a decimal comma."""
    try:
        return float(text.removesuffix("%").replace(",", ".")) / (100 if "%" in text else 1)
    except ValueError:
        return text
