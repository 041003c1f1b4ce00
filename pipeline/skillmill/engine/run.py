"""A build, and the steps that it is made of. Pool processes import this, so it imports no Beam."""

import functools
import pickle
import uuid
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import polars as pl
import pyarrow as pa

from skillmill.core.errors import RunError
from skillmill.core.rulings import Ruling
from skillmill.core.settings import Settings
from skillmill.engine.rows import SCHEMA
from skillmill.warehouse.layout import Layout


@dataclass(frozen=True, kw_only=True)
class Run:
    """One build of one warehouse. It is small, and travels to every worker."""

    layout: Layout
    settings: Settings = field(default_factory=Settings)
    rulings: tuple[Ruling, ...] = field(default=(), repr=False)
    """As their file stood when the build began."""
    release: str = "0001"
    """The name that the release will have."""
    found: int = 0
    """How many SKILL.md files the crawl found, which is how many rows every stage must hold."""
    workers: int = 1
    """Processes that one Beam worker may keep busy."""
    stock: bool = False
    """`build` wires the pipeline, so no step of the user's own can be in it."""
    estimating: bool = False
    """The LLM's calls are counted, and none is made."""
    beam_args: tuple[str, ...] = field(default=(), repr=False)
    owner: str = field(default_factory=lambda: uuid.uuid4().hex, repr=False, compare=False)
    """The name under which this build holds the warehouse."""


Function = Callable[[Run, pl.DataFrame], pl.DataFrame]
Regroup = Callable[[Run, pl.DataFrame], Iterable[pl.DataFrame]]


@dataclass(frozen=True)
class Each:
    """A step that takes every batch by itself."""

    label: str
    """The stage, a colon, and what the step does."""
    function: Function
    pooled: bool = True
    """False for work that is too cheap for the process pool, or that uses every core anyway."""
    same_rows: bool = True
    """False unless the function takes rows of the table and returns those rows."""

    def apply(self, run: Run, batch: pa.Table) -> pa.Table:
        rows = pl.DataFrame(batch)
        done = conserving(self.function, run, rows) if self.same_rows else self.function(run, rows)
        return done.to_arrow()


@dataclass(frozen=True)
class Gather:
    """A step that takes all batches at once, on one worker, and yields new ones."""

    label: str
    function: Regroup


def together(
    label: str, *functions: Function, split: Callable[[pl.DataFrame], Iterable[pl.DataFrame]]
) -> Gather:
    """Make a step that applies functions in turn to all rows, and then batches the rows again."""
    return Gather(label, functools.partial(_on_all_rows, functions, split))


def _on_all_rows(
    functions: Sequence[Function],
    split: Callable[[pl.DataFrame], Iterable[pl.DataFrame]],
    run: Run,
    rows: pl.DataFrame,
) -> Iterable[pl.DataFrame]:
    if not len(rows) == rows["skill_id"].n_unique() == run.found:
        raise RunError(
            f"{run.found} skills were found, but {len(rows)} rows with "
            f"{rows['skill_id'].n_unique()} ids reached {functions[0].__name__}"
        )
    for function in functions:
        rows = conserving(function, run, rows)
    return split(rows)


def conserving(function: Function, run: Run, rows: pl.DataFrame) -> pl.DataFrame:
    """Apply a function, and fail unless every row that went in came out, kept or dropped."""
    if rows.is_empty():
        return rows
    result = function(run, rows)
    if not result["skill_id"].sort().equals(rows["skill_id"].sort()):
        raise RunError(
            f"{function.__name__} took {len(rows)} rows but did not return the same ones"
        )
    return result.select(SCHEMA.names()).cast(SCHEMA)


def numbered(function: Callable[[Run, Any], Any], run: Run, item: bytes) -> bytes:
    position, value = pickle.loads(item)
    return pickle.dumps((position, function(run, value)))
