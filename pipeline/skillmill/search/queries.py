"""Tasks as users give them: one at a time, or a JSON Lines file of many."""

import json
from dataclasses import dataclass
from pathlib import Path

from skillmill.core.errors import UsageError
from skillmill.core.text import read_file

MAX_TASK_CHARS = 100_000


@dataclass(frozen=True)
class Query:
    id: str | int
    text: str
    relevant: tuple[tuple[str, ...], ...] = ()
    """For each skill that the task needs, the labels that each stand for it."""


def checked_task(task: str) -> str:
    """Return the task as text that any tokeniser takes, or say why it cannot be searched for."""
    if len(task) > MAX_TASK_CHARS:
        raise UsageError(
            f"the task has {len(task):,} characters and the limit is {MAX_TASK_CHARS:,}: "
            "leave out its data, or split it"
        )
    if not any(map(str.isalnum, task)):
        raise UsageError("the task is empty: describe it in words")
    return task.encode("utf-8", "replace").decode().replace("\r\n", "\n")


def read_queries(path: Path, *, labelled: bool = False) -> list[Query]:
    """Read and check a whole file, so that a bad last line is found before any work is done."""
    queries: dict[str, Query] = {}
    # Not splitlines: JSON may hold U+2028 and its like unescaped.
    for number, line in enumerate(read_file(path, "the query file").split("\n"), 1):
        if not line.strip():
            continue
        try:
            query = _query(line, labelled)
            if queries.setdefault(str(query.id), query) is not query:
                raise UsageError(f"the id {query.id!r} is used twice")
        except UsageError as error:
            raise UsageError(f"{path}, line {number}: {error}") from None
    if not queries:
        raise UsageError(f"{path} holds no queries")
    return list(queries.values())


def _query(line: str, labelled: bool) -> Query:
    try:
        record = json.loads(line)
    except (ValueError, RecursionError):
        record = None
    if not isinstance(record, dict):
        raise UsageError("each line must be one JSON object")
    if type(record.get("id")) not in (str, int):
        raise UsageError("`id` must be a string or a whole number")
    if not isinstance(record.get("text"), str):
        raise UsageError("`text` must be a string")
    relevant = _labels(record.get("relevant")) if labelled else ()
    return Query(record["id"], checked_task(record["text"]), relevant)


def _labels(value: object) -> tuple[tuple[str, ...], ...]:
    entries = value if isinstance(value, list) else [value]
    groups = [tuple(entry) if isinstance(entry, list) else (entry,) for entry in entries]
    if not groups or not all(group and all(isinstance(x, str) for x in group) for group in groups):
        raise UsageError("`relevant` must list at least one skill, by id, path, folder or name")
    return tuple(dict.fromkeys(groups))
