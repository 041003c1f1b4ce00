"""The steps that a build is made of, and what their functions may take and give.

Data lies in named streams, each cut into the run's partitions. `rows` is the stream that the stages
hand on. Any other lasts until the last step of its stage that takes it.

A function has one of two forms:

    def rank(run, rows): ...                returns the same rows, changed
    def pair(run, *, keys, texts): ...      takes the streams that it names, and yields `Sent`s

Taking a stream does not use it up, but sending one replaces the stream of that name. A function
must send each of its streams every time, if only empty, since that is how columns are known.
"""

import inspect
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import polars as pl

from skillmill.core.errors import RunError
from skillmill.engine.rows import HOME, SCHEMA, batches
from skillmill.engine.run import Run

Function = Callable[..., Any]

FIRST = pl.lit(0)
"""The partition in which a `Gather` runs."""


class Sent(NamedTuple):
    stream: str
    frame: pl.DataFrame
    to: pl.Expr | Literal["here", "all"] = "here"
    """A number for each row, whose remainder names its partition. What stays `here` is there for
    the step's next function; the rest arrives with the next step."""


Sending = Iterator[Sent]


@dataclass(frozen=True, init=False)
class Step:
    label: str
    """The stage, a colon, and what the step does."""
    functions: tuple[Function, ...]
    pooled: bool
    """False for work that is too cheap for the process pool, or that uses every core anyway."""

    def __init__(self, label: str, *functions: Function, pooled: bool = True) -> None:
        vars(self).update(label=label, functions=functions, pooled=pooled)

    @property
    def takes(self) -> set[str]:
        return {name for function in self.functions for name in streams_of(function)}


class Each(Step):
    """Takes every batch of one stream by itself, as soon as it is there."""


class Shuffle(Step):
    """Waits for all that was sent, and then takes every partition by itself."""


class Gather(Step):
    """Like a `Shuffle`, but runs in the first partition alone."""


def streams_of(function: Function) -> list[str]:
    parameters = inspect.signature(function).parameters.values()
    # A keyword that `functools.partial` has bound has a default, and is no stream.
    return [one.name for one in parameters if one.default is one.empty][1:]


def returns_rows(function: Function) -> bool:
    rows = inspect.signature(function).parameters.get("rows")
    return rows is not None and rows.kind != rows.KEYWORD_ONLY


def in_batches(run: Run, *, rows: pl.DataFrame) -> Sending:
    """Cut a partition's rows up for `Each` steps, and for the next stage."""
    return (Sent("rows", batch) for batch in batches(rows))


def to_homes(run: Run, *, rows: pl.DataFrame) -> Sending:
    """Move the rows whose `home` has changed."""
    yield Sent("rows", rows, HOME)


def conserving(function: Function, run: Run, rows: pl.DataFrame) -> pl.DataFrame:
    """Apply a function, and fail unless every row that went in came out, kept or dropped."""
    if rows.is_empty():
        return rows
    result: pl.DataFrame = function(run, rows)
    if not result["skill_id"].sort().equals(rows["skill_id"].sort()):
        name = getattr(function, "func", function).__name__
        raise RunError(f"{name} took {len(rows)} rows but did not return the same ones")
    return result.select(SCHEMA.names()).cast(SCHEMA)
