"""Running a pipeline to its end, round its runners' traps, with failures as our own errors."""

import contextlib
import dataclasses
import functools
import io
import logging
import pickle
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

import apache_beam as beam
from apache_beam.options.pipeline_options import DirectOptions, PipelineOptions, StandardOptions
from apache_beam.runners import create_runner
from apache_beam.runners.portability.fn_api_runner import FnApiRunner

from skillmill.core import progress
from skillmill.core.errors import RunError, SkillmillError, UsageError
from skillmill.engine import pool, runners
from skillmill.engine.run import Run, numbered
from skillmill.engine.transforms import ConcurrentFn
from skillmill.warehouse import storage

# DirectRunner would try to download Prism, so every name for it means FnApiRunner.
_LOCAL = ("", "direct", "switchingdirect", "fnapi")
_DASK = "apache_beam.runners.dask.dask_runner.DaskRunner"
T = TypeVar("T")
R = TypeVar("R")


def check(beam_args: Sequence[str]) -> None:
    """Refuse bad options now. Beam would exit on each only when it first looked at its group."""
    complaint = io.StringIO()
    try:
        with contextlib.redirect_stderr(complaint):
            _, options = configure(beam_args)
            if beam_args:
                options.get_all_options()
    except SystemExit:
        cause = complaint.getvalue().rpartition("error:")[2]
        raise UsageError(f"bad Beam option: {cause.strip()}") from None


def runner_name(beam_args: Sequence[str]) -> str:
    """Return the runner's short name in lower case, such as `dataflow`, or `local`."""
    given = _options(beam_args).view_as(StandardOptions).runner or ""
    name = given.rpartition(".")[2].lower().removesuffix("runner")
    return "local" if name in _LOCAL else name


def configure(beam_args: Sequence[str]) -> tuple[Any, PipelineOptions]:
    """Return the runner and options of a pipeline, or refuse them."""
    args, name = list(beam_args), runner_name(beam_args)
    direct = _options(args).view_as(DirectOptions)
    if direct.direct_running_mode == "multi_threading" or (
        direct.direct_running_mode == "in_memory" and direct.direct_num_workers != 1
    ):
        raise UsageError("Beam's multi_threading workers lose rows silently: use --workers instead")
    if name == "local":
        return FnApiRunner(), _options(args)
    if name == "dask" and not any(arg.startswith(("--dask_part", "--dask_npart")) for arg in args):
        # An element is a whole batch; Dask's default would put 128 of them in one task.
        args.append("--dask_partition_size=1")
    given = _options(args).view_as(StandardOptions).runner
    try:
        runner = create_runner(_DASK if name == "dask" else given)
    except (ImportError, ValueError) as error:
        raise UsageError(f"cannot use the runner {given}: {error}") from error
    return runner, _options(args)


@contextlib.contextmanager
def plain_labels() -> Iterator[None]:
    """Stop Beam from adding IPython's prompt number to labels.

    To do that it imports its DataFrame API, which fails without pandas and with pandas 3, and
    takes every pipeline in a notebook down with it.
    """
    original = beam.pipeline.alter_label_if_ipython
    beam.pipeline.alter_label_if_ipython = lambda transform, value: None
    try:
        yield
    finally:
        beam.pipeline.alter_label_if_ipython = original


def _options(beam_args: Sequence[str]) -> PipelineOptions:
    # Plain functions travel by name, so the user's main module need not be pickled.
    return PipelineOptions(list(beam_args), save_main_session=False)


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
