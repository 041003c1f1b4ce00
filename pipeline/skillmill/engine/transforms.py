"""The two shapes that a stage is made of: each batch alone, or all batches together.

Both have one output, no side input and no metrics, which is the part of Beam that every runner
gets right. There is always at least one batch, so that an empty input still reaches the end.
"""

import functools
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import apache_beam as beam
import polars as pl
import pyarrow as pa

from skillmill import progress
from skillmill.engine import pool
from skillmill.engine.concurrent import ConcurrentFn
from skillmill.engine.tasks import on_arrow, pack, unpack, unpack_arrow
from skillmill.rows import Step
from skillmill.run import Run

Regroup = Callable[[Run, pl.DataFrame], Iterable[pl.DataFrame]]

_CROWDED = 50_000
"""Past this many rows, the idle pool's memory is worth more than the seconds to start it again."""


class EachBatch(beam.PTransform):
    """Apply a step to every Arrow batch: in the process pool, unless it is too cheap for that.

    `counted` says that its rows are skills, which a progress bar can count.
    """

    def __init__(
        self,
        run: Run,
        stage: str,
        label: str,
        step: Step,
        *,
        pooled: bool = True,
        counted: bool = True,
    ) -> None:
        super().__init__(label)
        self._fn = ConcurrentFn(
            run, stage, functools.partial(on_arrow, step), processes=run.workers if pooled else 1
        )
        self._label, self._total = f"{stage}: {label}", run.found
        self._counted = counted

    def expand(self, batches: Any) -> Any:
        done = batches | beam.ParDo(self._fn)
        return done | beam.Map(_count, self._label, self._total) if self._counted else done


class Together(beam.PTransform):
    """Bring all batches to one worker, apply a function, and spread the batches that it yields."""

    def __init__(self, run: Run, stage: str, label: str, function: Regroup) -> None:
        super().__init__(label)
        self._arguments = run, stage, f"{stage}: {label}", function

    def expand(self, batches: Any) -> Any:
        return (
            batches
            | "Pack" >> beam.Map(_pack)
            | "Gather" >> beam.GroupByKey()
            | "Apply" >> beam.FlatMap(_apply, *self._arguments)
            | "Spread" >> beam.GroupByKey()
            | "Unpack" >> beam.FlatMap(_unpack)
        )


def _count(batch: Any, label: str, total: int) -> Any:
    progress.expect(label, total)
    progress.advance(label, batch.num_rows)
    return batch


def _pack(batch: Any) -> tuple[int, bytes]:
    return 0, pack(pl.DataFrame(batch))


def _apply(
    group: tuple[int, Iterable[bytes]], run: Run, stage: str, label: str, function: Regroup
) -> Iterator[tuple[int, bytes]]:
    progress.enter(stage)
    progress.expect(label, 1)
    if run.found > _CROWDED:
        pool.stop()
    # The frame is passed on without a name here, so that the function can free it.
    batches = pool.call(function, run, pl.concat(map(unpack, group[1]), rechunk=True))
    yield from enumerate(map(pack, batches))
    pa.default_memory_pool().release_unused()
    progress.advance(label)


def _unpack(group: tuple[int, Iterable[bytes]]) -> Iterator[pa.Table]:
    return map(unpack_arrow, group[1])
