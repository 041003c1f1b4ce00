"""Steps as Beam transforms: each batch alone, or all batches together.

Both have one output, no side input and no metrics, which is the part of Beam that every runner
gets right. There is always at least one batch, so that an empty input still reaches the end.
"""

import io
from collections.abc import Callable, Iterable, Iterator
from concurrent import futures
from typing import Any

import apache_beam as beam
import polars as pl
import pyarrow as pa
from apache_beam.transforms.window import GlobalWindows

from skillmill.core import progress
from skillmill.core.errors import RunError
from skillmill.engine import pool, relay
from skillmill.engine.run import Each, Gather, Run

_CROWDED = 50_000
"""Past this many rows, the idle pool's memory is worth more than the seconds to start it again."""


class Apply(beam.PTransform):
    """Apply one step of a run to Arrow batches."""

    def __init__(self, run: Run, step: Each | Gather) -> None:
        self._stage, _, action = step.label.partition(": ")
        super().__init__(action)
        self._run, self._step = run, step

    def expand(self, batches: Any) -> Any:
        run, step = self._run, self._step
        if isinstance(step, Each):
            processes = run.workers if step.pooled else 1
            apply = ConcurrentFn(run, self._stage, step.apply, processes=processes)
            return batches | beam.ParDo(apply) | beam.Map(_count, run, step.label)
        return (
            batches
            | "Pack" >> beam.Map(lambda batch: (0, _pack(pl.DataFrame(batch))))
            | "Gather" >> beam.GroupByKey()
            | "Apply" >> beam.FlatMap(_apply, run, self._stage, step)
            | "Spread" >> beam.GroupByKey()
            | "Unpack" >> beam.FlatMap(lambda group: map(_unpack, group[1]))
        )


def create(begin: Any, frames: Iterable[pl.DataFrame]) -> Any:
    """Start a pipeline with these batches."""
    return begin | beam.Create(list(map(_pack, frames))) | beam.Map(_unpack)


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


def _count(batch: pa.Table, run: Run, label: str) -> pa.Table:
    if "skill_id" in batch.column_names:
        pool.join(run)
        progress.expect(label, run.found)
        progress.advance(label, batch.num_rows)
        relay.flush(run.layout)
    return batch


def _apply(
    group: tuple[int, Iterable[bytes]], run: Run, stage: str, step: Gather
) -> Iterator[tuple[int, bytes]]:
    pool.join(run)
    progress.enter(stage)
    progress.expect(step.label, 1)
    if run.found > _CROWDED:
        pool.stop()
    # The frame is passed on without a name here, so that the function can free it.
    batches = pool.call(
        step.function, run, pl.concat(map(pl.read_ipc_stream, group[1]), rechunk=True)
    )
    yield from enumerate(map(_pack, batches))
    pa.default_memory_pool().release_unused()
    progress.advance(step.label)
    relay.flush(run.layout)


def _pack(frame: pl.DataFrame) -> bytes:
    """Compress a batch for a shuffle, all of which the local runner keeps in memory."""
    sink = io.BytesIO()
    frame.write_ipc_stream(sink, compression="zstd", compat_level=pl.CompatLevel.oldest())
    return sink.getvalue()


def _unpack(data: bytes) -> pa.Table:
    return pl.read_ipc_stream(data).to_arrow()
