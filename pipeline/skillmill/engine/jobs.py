"""Many jobs at once on this machine. Pool processes import this, so it imports no Beam."""

from collections.abc import Callable, Iterable, Sequence
from concurrent import futures
from dataclasses import dataclass
from functools import partial
from typing import Generic, TypeVar

from skillmill.core import progress
from skillmill.core.errors import RunError
from skillmill.engine import pool
from skillmill.engine.run import Run
from skillmill.warehouse.layout import Layout

T = TypeVar("T")
R = TypeVar("R")


@dataclass(frozen=True)
class Work(Generic[T, R]):
    label: str
    function: Callable[[Layout, T], R]
    takes: type[T]
    gives: type[R]
    threads: int | None
    """How many jobs one process has under way. With None, `here` uses the process pool."""


def here(run: Run, work: Work[T, R], jobs: Sequence[T]) -> list[R]:
    """Return each job's result, in order. Nothing of a job leaves this machine, or is stored."""
    if work.threads or run.workers == 1 or len(jobs) < 2:
        return in_this_process(run, work, jobs)
    try:
        return _results(pool.processes(run.workers), run.workers, run, work, jobs)
    except futures.BrokenExecutor as error:
        raise RunError(
            f'a worker process died in "{work.label}", perhaps for want of memory: '
            "build again, with fewer --workers"
        ) from error


def in_this_process(run: Run, work: Work[T, R], jobs: Iterable[T]) -> list[R]:
    if not work.threads:
        return [pool.call(partial(_counted, work), run, job) for job in jobs]
    threads = futures.ThreadPoolExecutor(work.threads)
    try:
        return _results(threads, work.threads, run, work, jobs)
    except Exception:
        # A task that has failed must not go on writing. Ctrl-C does not wait for that.
        threads.shutdown(cancel_futures=True)
        raise
    finally:
        threads.shutdown(wait=False, cancel_futures=True)


def _results(
    executor: futures.Executor, width: int, run: Run, work: Work[T, R], jobs: Iterable[T]
) -> list[R]:
    """Unlike `Executor.map`, take jobs only as they are needed, and fail at the first failure."""
    results: dict[int, R] = {}
    pending: dict[futures.Future[R], int] = {}

    def collect(leave: int) -> None:
        while len(pending) > leave:
            for future in futures.wait(pending, None, futures.FIRST_COMPLETED).done:
                results[pending.pop(future)] = future.result()

    for place, job in enumerate(jobs):
        pending[executor.submit(pool.call, partial(_counted, work), run, job)] = place
        collect(leave=2 * width)
    collect(leave=0)
    return [results[place] for place in range(len(results))]


def _counted(work: Work[T, R], run: Run, job: T) -> R:
    result = work.function(run.layout, job)
    progress.advance(work.label)
    return result
