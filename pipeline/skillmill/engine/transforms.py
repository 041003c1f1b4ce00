"""Tasks as Beam transforms, over a collection of parcels.

Each has one output and no side input, which is the part of Beam that every runner gets right.
There is always at least one batch, so that an empty input still reaches the end.
"""

import functools
from collections.abc import Callable, Iterator, Sequence
from concurrent import futures
from typing import Any

import apache_beam as beam
from apache_beam.metrics import Metrics
from apache_beam.transforms.window import GlobalWindows

from skillmill.core import progress
from skillmill.core.errors import RunError
from skillmill.engine import pool, tasks
from skillmill.engine.run import Run
from skillmill.engine.tasks import Task

_MOST_SEEDS = 64


def begin(run: Run, pipeline: Any) -> Any:
    """Make the input of a first step that takes no stream."""
    # Dask cuts every later collection into as many parts as this one has.
    seeds = [tasks.presence(0)] * min(run.partitions, _MOST_SEEDS)
    return pipeline | "Begin" >> beam.Create(seeds, reshuffle=False)


def apply(run: Run, plan: Sequence[Task], parcels: Any) -> Any:
    for before, task in zip([None, *plan], plan, strict=False):
        parcels = parcels | Apply(run, task, spread=bool(before and before.feeds))
    return parcels


class Apply(beam.PTransform):
    """Perform a task on every batch, or on every partition.

    With `spread`, the batches are first dealt out, or a runner would leave them all to the worker
    that made them.
    """

    def __init__(self, run: Run, task: Task, *, spread: bool = False) -> None:
        super().__init__(f"{task.number}. {task.label.partition(': ')[2]}")
        self._run, self._task, self._spread = run, task, spread

    def expand(self, parcels: Any) -> Any:
        if self._task.stream is None:
            parcels = parcels | beam.ParDo(_ByPartition(self._run.partitions)) | beam.GroupByKey()
        elif self._spread:
            parcels = parcels | beam.ParDo(_InTurn()) | beam.GroupByKey()
            parcels = parcels | "Ungroup" >> beam.FlatMap(lambda group: group[1])
        return parcels | beam.ParDo(_Perform(self._run, self._task)) | beam.FlatMap(iter)


class _ByPartition(beam.DoFn):
    """Also tells every partition that it exists, and the first how many rows have passed."""

    def __init__(self, partitions: int) -> None:
        self._partitions = partitions

    def start_bundle(self) -> None:
        self._rows = 0

    def process(self, parcel: Any) -> Iterator[Any]:
        self._rows += parcel.rows * (parcel.stream == "rows")
        yield parcel.partition, parcel

    def finish_bundle(self) -> Iterator[Any]:
        for partition in range(self._partitions):
            parcel = tasks.presence(partition, 0 if partition else self._rows)
            yield GlobalWindows.windowed_value((partition, parcel))


class _InTurn(beam.DoFn):
    def start_bundle(self) -> None:
        self._count = 0

    def process(self, parcel: Any) -> Iterator[Any]:
        self._count += 1
        yield 1009 * parcel.partition + self._count, parcel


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


class _Perform(ConcurrentFn):
    """Takes a parcel or a partition's parcels, and gives lists of them."""

    def __init__(self, run: Run, task: Task) -> None:
        pooled = task.pooled and (task.stream is not None or run.partitions > 1)
        stage, perform = task.label.partition(": ")[0], functools.partial(tasks.perform, task)
        super().__init__(run, stage, perform, processes=run.workers if pooled else 1)
        self._task = task

    def process(self, element: Any) -> Iterator[Any]:
        task = self._task
        given = list(element[1]) if task.stream is None else [element]
        if not tasks.concerns(task, given[0]):
            yield tasks.passing(task, given)
            return
        rows = sum(parcel.rows for parcel in given if parcel.stream in task.steps[0].takes)
        Metrics.counter("skillmill", task.label).inc(rows)
        yield from super().process(given)
