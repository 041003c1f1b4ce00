"""Skills that would give a benchmark task away, found by shared runs of eight words."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from skillmill.core import progress
from skillmill.core.text import decode
from skillmill.trials.tasks import Task
from skillmill.warehouse.database import Database

Kind = Literal["bundled", "instruction", "solution"]

_RUN = 8
_WORD = re.compile(r"[\u3040-\u9fff]|[^\W_\u3040-\u9fff]+")
_SHARE: dict[Kind, float] = {"bundled": 0.5, "instruction": 0.3, "solution": 0.5}
_PARAGRAPH = 40
"""How many shared runs of words amount to a quoted paragraph."""

# The text is laid out as a SKILL.md, so that even a short skill shares runs with its own file.
_SKILL_TEXTS = """
    SELECT skill_id, concat_ws(' ', 'name', name, 'description', description, body) FROM skills
"""
_BUNDLED = "lower(files.path) <> 'skill.md' AND skill_id IN (SELECT skill_id FROM skills)"
_BUNDLED_TEXTS = f"SELECT skill_id, content FROM files JOIN blobs USING (sha256) WHERE {_BUNDLED}"
_TEXT_COUNT = f"""
    SELECT (SELECT count(*) FROM skills) + count(sha256) AS texts FROM files WHERE {_BUNDLED}
"""
_STEP = "looking for leaks"


class Leak(NamedTuple):
    task: str
    skill_id: str
    kind: Kind
    of: str
    """The task's skill or file that it repeats."""
    overlap: float


@dataclass(frozen=True)
class _Original:
    task: str
    kind: Kind
    name: str
    runs: int


def find_leaks(database: Database, tasks: Sequence[Task]) -> list[Leak]:
    """Compare every released skill, bundled files included, with every task."""
    (size,) = database.dicts(_TEXT_COUNT)
    progress.expect(_STEP, size["texts"])
    return compare(_corpus(database), tasks)


def compare(texts: Iterable[tuple[str, str]], tasks: Sequence[Task]) -> list[Leak]:
    """Compare texts, each given after the id of its skill, with every task."""
    originals: list[_Original] = []
    holders: dict[tuple[str, ...], list[int]] = defaultdict(list)
    for task in tasks:
        for kind, name, text in _originals(task):
            runs = _runs(text)
            if kind == "solution" and len(runs) < _PARAGRAPH:
                # A wrapper of a few lines is the same in any project.
                continue
            for run in runs:
                holders[run].append(len(originals))
            originals.append(_Original(task.name, kind, name, len(runs)))

    known = set(holders)
    leaks = []
    for skill_id, text in texts:
        runs = _runs(text)
        shared = Counter(number for run in runs & known for number in holders[run])
        for number, count in shared.items():
            original = originals[number]
            if overlap := _overlap(original, count, len(runs)):
                leaks.append(Leak(original.task, skill_id, original.kind, original.name, overlap))
    strongest = {leak[:3]: leak for leak in sorted(leaks, key=lambda leak: (leak.overlap, leak.of))}
    return sorted(strongest.values())


def is_findable(text: str) -> bool:
    """Whether a text has enough words for one run."""
    return bool(_runs(text))


def _overlap(original: _Original, shared: int, runs: int) -> float:
    """The share of the original that a text repeats, or zero if that gives nothing away."""
    share = shared / original.runs
    if original.kind == "bundled" and shared >= _PARAGRAPH:
        # An earlier, shorter revision is still the task's own skill.
        share = max(share, shared / runs)
    quoted = original.kind == "instruction" and shared >= _PARAGRAPH
    return round(share, 3) if quoted or share >= _SHARE[original.kind] else 0.0


def _originals(task: Task) -> Iterator[tuple[Kind, str, str]]:
    yield "instruction", "instruction", task.instruction
    for name, text in task.bundled.items():
        yield "bundled", name, text
    for name, text in task.solutions.items():
        yield "solution", name, text


def _corpus(database: Database) -> Iterator[tuple[str, str]]:
    for row in database.stream(_SKILL_TEXTS)[1]:
        yield row
        progress.advance(_STEP)
    for skill_id, content in database.stream(_BUNDLED_TEXTS)[1]:
        if (text := decode(content)) and "\0" not in text:
            yield skill_id, text
        progress.advance(_STEP)


def _runs(text: str) -> set[tuple[str, ...]]:
    words = _WORD.findall(text.casefold())
    return set(zip(*(words[start:] for start in range(_RUN)), strict=False))
