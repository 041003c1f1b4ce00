"""The DoFn under every step: it applies a plain function, several elements at a time."""

from collections.abc import Callable, Iterator
from concurrent import futures
from typing import Any

import apache_beam as beam
from apache_beam.transforms.window import GlobalWindows

from skillmill import progress
from skillmill.engine import pool
from skillmill.errors import RunError
from skillmill.run import Run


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
