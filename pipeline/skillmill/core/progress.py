"""Notes, warnings and progress on standard error, and time per stage.

Any process may call these. In one that works for a build, `engine.relay` routes them to the
process that started it. Progress is silent unless the command line asks for it.
"""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import pairwise
from typing import TYPE_CHECKING, Literal, NamedTuple

from skillmill.core.text import one_line

if TYPE_CHECKING:
    from skillmill.core.meters import Meters


class Event(NamedTuple):
    kind: Literal["note", "warning", "queue", "start", "expect", "advance"]
    text: str
    """The message, or the step's label."""
    amount: int = 0
    code: str = ""


Route = Callable[[Event], None]

_meters: "Meters | None" = None
_timeline: list[tuple[str, float]] = []
# One worker may serve two builds on two threads. A thread that a step starts follows the latest.
_route: ContextVar[Route | None] = ContextVar("route", default=None)
_latest_route: Route | None = None


@contextmanager
def shown() -> Iterator[None]:
    """Draw bars on a terminal. A log gets a line as each step starts, and some while it runs."""
    from skillmill.core import meters

    global _meters
    with meters.drawn(_print) as _meters:
        try:
            yield
        finally:
            _meters = None


def queue(label: str, more: int) -> None:
    """Add work to a step's total. The step is not shown until it starts."""
    _send(Event("queue", label, more))


def expect(label: str, total: int | None = None) -> None:
    """Say that a step starts, and how much work it has in all. Any worker may say it again.

    Without a total the step has the work that was queued for it, or else an unknown amount.
    """
    _send(Event("start", label) if total is None else Event("expect", label, total))


def advance(label: str, done: int = 1) -> None:
    _send(Event("advance", label, done))


def note(message: str) -> None:
    """Tell the user something that they should know, such as a cost."""
    _send(Event("note", one_line(message)))


def warn(code: str, detail: str) -> None:
    """Warn the user. In a build this is also a row of `warnings`, and docs list each code."""
    _send(Event("warning", one_line(detail), code=code))


def route(to: Route | None) -> None:
    """From now on hand every event to a function, or with None show it here."""
    global _latest_route
    _latest_route = to
    _route.set(to)


def show(event: Event) -> None:
    """Show an event in this process, whatever the route."""
    if event.kind == "note":
        _print(event.text)
    elif event.kind == "warning":
        _print(f"warning: {event.text}")
    elif meters := _meters:
        if event.kind == "queue":
            meters.queue(event.text, event.amount)
        elif event.kind == "advance":
            meters.advance(event.text, event.amount)
        else:
            meters.expect(event.text, event.amount if event.kind == "expect" else None)


def enter(stage: str) -> None:
    """Mark that this process works on `stage` from now on."""
    if not _timeline or _timeline[-1][0] != stage:
        _timeline.append((stage, time.time()))


def take_timeline() -> list[tuple[str, float, float]]:
    """Return each stretch of work since the last call: its stage, start and end."""
    marks = [*_timeline, ("", time.time())]
    _timeline.clear()
    return [(stage, start, end) for (stage, start), (_, end) in pairwise(marks)]


def _send(event: Event) -> None:
    (_route.get() or _latest_route or show)(event)


def _print(line: str) -> None:
    # One write, so that the lines of two threads stay apart.
    sys.stderr.write(f"{one_line(line)}\n")
