"""Beam's options, checked, and with defaults that steer round its runners' traps."""

import contextlib
import io
from collections.abc import Sequence
from typing import Any

from apache_beam.options.pipeline_options import DirectOptions, PipelineOptions, StandardOptions
from apache_beam.runners import create_runner
from apache_beam.runners.portability.fn_api_runner import FnApiRunner

from skillmill.errors import UsageError

# DirectRunner would try to download Prism, so every name for it means FnApiRunner.
_LOCAL = ("", "direct", "switchingdirect", "fnapi")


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


_DASK = "apache_beam.runners.dask.dask_runner.DaskRunner"


def _options(beam_args: Sequence[str]) -> PipelineOptions:
    complaint = io.StringIO()
    try:
        with contextlib.redirect_stderr(complaint):
            # Plain functions travel by name, so the user's main module need not be pickled.
            return PipelineOptions(list(beam_args), save_main_session=False)
    except SystemExit:
        cause = complaint.getvalue().rpartition("error:")[2]
        raise UsageError(f"bad Beam option: {cause.strip()}") from None
