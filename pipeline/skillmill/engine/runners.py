"""Running a pipeline to its end, round its runners' traps, with failures as our own errors."""

import contextlib
import io
import logging
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from typing import Any

import apache_beam as beam
from apache_beam.options.pipeline_options import DirectOptions, PipelineOptions, StandardOptions
from apache_beam.runners import create_runner
from apache_beam.runners.portability.fn_api_runner import FnApiRunner
from apache_beam.runners.runner import PipelineState

from skillmill.core import progress
from skillmill.core.errors import RunError, SkillmillError, UsageError
from skillmill.engine.run import Run
from skillmill.warehouse import lock

# DirectRunner would try to download Prism, so every name for it means FnApiRunner.
_LOCAL = ("", "direct", "switchingdirect", "fnapi")
_DASK = "apache_beam.runners.dask.dask_runner.DaskRunner"
_POLL_SECONDS = 1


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
    runner, options = configure(run.beam_args)
    try:
        pipeline = beam.Pipeline(runner, options)
    except ValueError as error:
        raise UsageError(f"bad Beam options: {error}") from error
    wire(pipeline)
    local = runner_name(run.beam_args) == "local"
    try:
        if local:
            with _quiet():
                pipeline.run().wait_until_finish()
        else:
            with _running(run, pipeline) as result:
                result.wait_until_finish()
                if result.state != PipelineState.DONE:
                    raise RunError(f"the pipeline ended as {result.state}")
    except SkillmillError as error:
        raise type(error)(str(error).partition(" [while running ")[0]) from error
    except Exception as error:
        # Beam turns Ctrl-C inside a step into a RuntimeError.
        if str(error).startswith("KeyboardInterrupt"):
            raise KeyboardInterrupt from None
        if local:
            raise
        raise RunError(f"the pipeline failed: {error}") from error


@contextmanager
def _running(run: Run, pipeline: Any) -> Iterator[Any]:
    """Start a job on a cluster. If the block fails, the job has ended before that is passed on."""
    try:
        result = pipeline.run()
    except KeyboardInterrupt:
        # The runner may have taken the job, and there is nothing to cancel it by.
        lock.stop_workers(run.layout)
        raise
    try:
        yield result
    except BaseException as error:
        _cancel(run, result, asked=isinstance(error, KeyboardInterrupt))
        raise
    finally:
        # DaskRunner opens a client for each pipeline, and never closes it.
        if client := getattr(result, "client", None):
            client.close()


def _cancel(run: Run, result: Any, *, asked: bool) -> None:
    if asked:
        progress.note("cancelling the job and waiting for its end; Ctrl-C again leaves at once")
    # A store that is down must not keep the job from being cancelled.
    with contextlib.suppress(OSError):
        lock.stop_workers(run.layout)
    try:
        if not _has_ended(result):
            result.cancel()
        while not _has_ended(result):
            time.sleep(_POLL_SECONDS)
    except (Exception, KeyboardInterrupt) as error:
        cause = f" ({error})" if str(error) else ""
        progress.note(f"the job may still be running{cause}: look with the runner's own tools")
    else:
        with contextlib.suppress(OSError):
            lock.workers_stopped(run.layout)


def _has_ended(result: Any) -> bool:
    if not (client := getattr(result, "client", None)):
        return bool(PipelineState.is_terminal(result.state))
    # Dask's scheduler forgets a cancelled task at once, while a worker's thread goes on with it.
    if result.state != PipelineState.CANCELLED:
        return False
    held = client.run(lambda dask_worker: _tasks(dask_worker.state))
    return {*chain(*held.values())} <= {*chain(*client.processing().values())}


def _tasks(worker: Any) -> list[object]:
    return [task.key for task in (*worker.executing, *worker.ready)]


@contextmanager
def _quiet() -> Iterator[None]:
    """Keep the local runner from logging the traceback of an error that it also raises."""
    logger = logging.getLogger("apache_beam")
    level = logger.level
    logger.setLevel(logging.CRITICAL)
    try:
        yield
    finally:
        logger.setLevel(level)
