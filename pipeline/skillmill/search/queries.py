"""Tasks as users give them, one or a file of many, and the passages that a model reads them in."""

import itertools
import math
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from skillmill.core.errors import UsageError
from skillmill.core.json_lines import read_objects

MAX_TASK_CHARS = 100_000
PASSAGE_TOKENS = 160
"""Room for the longest passage, even of code or data."""

_TARGET = 64
_LONGEST = 96
# About one token each: a stretch of a word, a few digits, or any other character.
_TOKEN = re.compile(r"[A-Za-z]{1,8}|[0-9]{1,3}|\S")
_BREAK = re.compile(r"\n|(?<=[.!?])\s|(?<=[。！？])")
# Markup and the punctuation of code take a model's time and tell it nothing.
_NOISE = re.compile(r"[`*#|{}\[\]<>\"=_~\\]+|-{2,}|\.{2,}")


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
    for place, record in read_objects(path, "the query file"):
        try:
            query = _query(record, labelled)
            if queries.setdefault(str(query.id), query) is not query:
                raise UsageError(f"the id {query.id!r} is used twice")
        except UsageError as error:
            raise UsageError(f"{place}: {error}") from None
    if not queries:
        raise UsageError(f"{path} holds no queries")
    return list(queries.values())


def _query(record: dict[str, Any], labelled: bool) -> Query:
    if missing := [key for key in ("id", "text") if key not in record]:
        raise UsageError(f"`{missing[0]}` is missing; the keys are {list(record)[:10]}")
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


def split_passages(task: str) -> list[str]:
    """Pack whole sentences and lines into passages of similar length. No word is left out."""
    pieces = [piece for line in _BREAK.split(task) for piece in _pieces(line)]
    total = sum(size for _, size in pieces)
    share = total / max(1, math.ceil(total / _TARGET - 0.5))
    passages: list[list[str]] = [[]]
    filled = 0
    for text, size in pieces:
        if filled and filled + size / 2 > share:
            passages.append([])
            filled = 0
        passages[-1].append(text)
        filled += size
    return [" ".join(passage) for passage in passages]


def _pieces(line: str) -> list[tuple[str, int]]:
    """Return a line and its size, in several parts if it is too long for one passage."""
    text = " ".join(_NOISE.sub(" ", line).split())
    if not any(map(str.isalnum, text)):
        return []
    starts = [token.start() for token in _TOKEN.finditer(text)]
    step = math.ceil(len(starts) / math.ceil(len(starts) / _LONGEST))
    cuts = [*starts[::step], len(text)]
    return [(text[start:end], step) for start, end in itertools.pairwise(cuts)]
