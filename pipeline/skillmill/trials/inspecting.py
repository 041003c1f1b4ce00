"""Inspect as a library: it draws nothing, listens on no socket, and fails in one line."""

import contextlib
import io
from typing import Any

import inspect_ai
from inspect_ai.model import Model

from skillmill.core.errors import RunError


def silenced() -> contextlib.AbstractContextManager[object]:
    """Inspect prints notices on standard output, which is for results."""
    return contextlib.redirect_stdout(io.StringIO())


def evaluate(
    task: inspect_ai.Task, model: Model | None, logs: str, workers: int, **options: Any
) -> str:
    """Run every sample, whatever becomes of the others, and locate the log."""
    with silenced():
        done = inspect_ai.eval(
            task,
            model,
            display="none",
            ctl_server=False,
            fail_on_error=False,
            log_dir=logs,
            log_format="eval",
            log_header_only=True,
            log_realtime=False,
            # Given `max_sandboxes` too, Inspect sleeps up to a second before every sample.
            max_samples=workers,
            max_subprocesses=workers,
            **options,
        )
    if not done or done[0].status == "cancelled":
        raise KeyboardInterrupt
    if done[0].error:
        raise RunError(f"Inspect stopped: {done[0].error.message}")
    return done[0].location
