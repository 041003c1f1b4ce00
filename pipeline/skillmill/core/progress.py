"""Progress on standard error, and time per stage. Silent unless the command line asks for it."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import pairwise
from typing import TYPE_CHECKING

from skillmill.core.text import one_line

if TYPE_CHECKING:
    from rich.progress import Progress, TaskID


@dataclass
class _Display:
    bars: "Progress"
    tasks: dict[str, "TaskID"] = field(default_factory=dict)


_display: _Display | None = None
_timeline: list[tuple[str, float]] = []


@contextmanager
def shown() -> Iterator[None]:
    """Draw bars on a terminal. A log gets one line as each step starts."""
    from rich import progress as ui
    from rich.console import Console

    global _display
    console = Console(stderr=True)
    columns = (
        ui.TextColumn("{task.description}", markup=False),
        ui.BarColumn(),
        ui.MofNCompleteColumn(),
        ui.TimeElapsedColumn(),
    )
    with ui.Progress(
        *columns, console=console, disable=not console.is_terminal, redirect_stdout=False
    ) as bars:
        _display = _Display(bars)
        try:
            yield
        finally:
            _display = None


def expect(label: str, total: int) -> None:
    """Say how much work a step has ahead of it."""
    if _display:
        _display.bars.update(_task(_display, label), total=total)


def advance(label: str, done: int = 1) -> None:
    if _display:
        _display.bars.advance(_task(_display, label), done)


def note(message: str) -> None:
    """Tell the user something that they should know, such as a warning or a cost."""
    print(one_line(message), file=sys.stderr)


def enter(stage: str) -> None:
    """Mark that this process works on `stage` from now on."""
    if not _timeline or _timeline[-1][0] != stage:
        _timeline.append((stage, time.time()))


def take_timeline() -> list[tuple[str, float, float]]:
    """Return each stretch of work since the last call: its stage, start and end."""
    marks = [*_timeline, ("", time.time())]
    _timeline.clear()
    return [(stage, start, end) for (stage, start), (_, end) in pairwise(marks)]


def _task(display: _Display, label: str) -> "TaskID":
    if label not in display.tasks:
        display.tasks[label] = display.bars.add_task(label, total=None)
        if display.bars.disable:
            note(f"{label} ...")
    return display.tasks[label]
