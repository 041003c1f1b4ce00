"""Running a pipeline to its end, with failures as skillmill's own errors."""

import dataclasses
import functools
import logging
import pickle
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import apache_beam as beam

from skillmill.core import progress
from skillmill.core.errors import RunError, SkillmillError, UsageError
from skillmill.engine import pool, runners
from skillmill.engine.run import Run, numbered
from skillmill.engine.transforms import ConcurrentFn
from skillmill.warehouse import storage

T = TypeVar("T")
R = TypeVar("R")


def execute(run: Run, wire: Callable[[Any], object]) -> None:
    """Make a pipeline on the run's runner, let `wire` add transforms to it, and wait for it."""
    runner, options = runners.configure(run.beam_args)
    try:
        pipeline = beam.Pipeline(runner, options)
    except ValueError as error:
        raise UsageError(f"bad Beam options: {error}") from error
    wire(pipeline)
    local = runners.runner_name(run.beam_args) == "local"
    try:
        with _quiet(local):
            result = pipeline.run()
            try:
                result.wait_until_finish()
            finally:
                _disconnect(result)
    except SkillmillError as error:
        raise type(error)(str(error).partition(" [while running ")[0]) from error
    except Exception as error:
        # Beam turns Ctrl-C inside a step into a RuntimeError.
        if str(error).startswith("KeyboardInterrupt"):
            raise KeyboardInterrupt from None
        if local:
            raise
        raise RunError(f"the pipeline failed: {error}") from error


def map_items(
    run: Run,
    label: str,
    function: Callable[[Run, T], R],
    items: Iterable[T],
    *,
    threads: int | None = None,
    local: bool = False,
) -> list[R]:
    """Return `function(run, item)` for each item, in order, from a pipeline of its own.

    With `threads`, that many items are under way on each worker; otherwise they go to the
    process pool. `local` keeps the work on this machine, whatever the runner.
    """
    work = list(enumerate(items))
    if not work:
        return []
    progress.expect(label, len(work))
    target = run.layout.work(f"{uuid.uuid4().hex}.pickle")
    apply = ConcurrentFn(
        run,
        "crawl",
        functools.partial(numbered, function),
        processes=1 if threads or len(work) == 1 else run.workers,
        threads=threads or 1,
    )

    def wire(pipeline: Any) -> None:
        _ = (
            pipeline
            | "Items" >> beam.Create([pickle.dumps(item) for item in work])
            | "Apply" >> beam.ParDo(apply)
            | "Count" >> beam.Map(_counted, label)
            | "Gather" >> beam.GroupByKey()
            | "Save" >> beam.Map(_save, run, target)
        )

    execute(dataclasses.replace(run, beam_args=_on_this_machine(run)) if local else run, wire)
    results = dict(pickle.loads(result) for result in pickle.loads(storage.read(target)))
    storage.delete([target])
    if len(results) != len(work):
        raise RunError(f"{label}: the runner returned {len(results)} of {len(work)} results")
    return [results[position] for position, _ in work]


def _on_this_machine(run: Run) -> tuple[str, ...]:
    return (*run.beam_args, "--runner=FnApiRunner")


def _counted(result: bytes, label: str) -> tuple[int, bytes]:
    progress.advance(label)
    return 0, result


def _save(group: tuple[int, Iterable[bytes]], run: Run, target: str) -> None:
    pool.call(lambda _, data: storage.write(target, data), run, pickle.dumps(list(group[1])))


def _disconnect(result: Any) -> None:
    """Close the client that DaskRunner opens for each pipeline and never closes."""
    if client := getattr(result, "client", None):
        client.close()


@contextmanager
def _quiet(local: bool) -> Iterator[None]:
    """Keep the local runner from logging the traceback of an error that it also raises."""
    logger = logging.getLogger("apache_beam")
    level = logger.level
    if local:
        logger.setLevel(logging.CRITICAL)
    try:
        yield
    finally:
        logger.setLevel(level)
