"""The two shapes that a stage is made of: each batch alone, or all batches together.

Both have one output, no side input and no metrics, which is the part of Beam that every runner
gets right. There is always at least one batch, so that an empty input still reaches the end.
"""

import functools
from collections.abc import Callable, Iterable, Iterator
from concurrent import futures
from typing import Any

import apache_beam as beam
import polars as pl
import pyarrow as pa
from apache_beam.transforms.window import GlobalWindows

from skillmill.core import progress
from skillmill.core.errors import RunError
from skillmill.engine import pool
from skillmill.engine.run import Run, Step, on_arrow, pack, unpack, unpack_arrow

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


class ConcurrentFn(beam.DoFn):
    """Apply `function(run, element)` on threads, in the process pool, or in line.

    Results come out in the order that they finish, with a bounded number under way.
    """

    def __init__(
        self,
        run: Run,
        stage: str,
        function: Callable[[Run, Any], Any],
        *,
        processes: int = 1,
        threads: int = 1,
    ) -> None:
        self._run, self._stage, self._function = run, stage, function
        self._processes, self._threads = processes, threads

    def start_bundle(self) -> None:
        self._pending: set[futures.Future[Any]] = set()
        self._executor: futures.Executor | None = None
        if self._threads > 1:
            self._executor = futures.ThreadPoolExecutor(self._threads)
        elif self._processes > 1:
            self._executor = pool.processes(self._processes)

    def process(self, element: Any) -> Iterator[Any]:
        progress.enter(self._stage)
        if self._executor is None:
            yield pool.call(self._function, self._run, element)
            return
        self._pending.add(self._executor.submit(pool.call, self._function, self._run, element))
        yield from self._drain(leave=2 * max(self._threads, self._processes))

    def finish_bundle(self) -> Iterator[Any]:
        for result in self._drain(leave=0):
            yield GlobalWindows.windowed_value(result)
        if self._threads > 1 and self._executor:
            self._executor.shutdown()

    def _drain(self, leave: int) -> Iterator[Any]:
        try:
            while len(self._pending) > leave:
                progress.enter(self._stage)
                done, self._pending = futures.wait(self._pending, None, futures.FIRST_COMPLETED)
                yield from (future.result() for future in done)
        except futures.BrokenExecutor as error:
            raise RunError(
                f"a worker process died in the {self._stage} stage, perhaps for want of memory: "
                "build again, with fewer --workers"
            ) from error
        except BaseException:
            for future in self._pending:
                future.cancel()
            raise
