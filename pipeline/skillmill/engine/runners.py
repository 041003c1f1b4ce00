"""Beam's options, checked, and with defaults that steer round its runners' traps."""

import contextlib
import io
from collections.abc import Iterator, Sequence
from typing import Any

import apache_beam as beam
from apache_beam.options.pipeline_options import DirectOptions, PipelineOptions, StandardOptions
from apache_beam.runners import create_runner
from apache_beam.runners.portability.fn_api_runner import FnApiRunner

from skillmill.core.errors import UsageError

# DirectRunner would try to download Prism, so every name for it means FnApiRunner.
_LOCAL = ("", "direct", "switchingdirect", "fnapi")
_DASK = "apache_beam.runners.dask.dask_runner.DaskRunner"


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
