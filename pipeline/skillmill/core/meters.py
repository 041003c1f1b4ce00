"""How far each step has come: bars on a terminal, and lines in a log."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from time import monotonic
from typing import TYPE_CHECKING

from skillmill.core.ticking import every

if TYPE_CHECKING:
    from rich.table import Table

LOG_SECONDS = 30
_MOST_BARS = 16
"""A build has more steps than a terminal has lines, and the latest must stay in view."""


@dataclass
class _Step:
    started: float
    moved: float
    total: int | None = None
    counted: int = 0
    logged: int = 0

    @property
    def done(self) -> int:
        """A runner may repeat a task, which is then counted twice."""
        return self.counted if self.total is None else min(self.counted, self.total)

    @property
    def finished(self) -> bool:
        return self.done == self.total

    @property
    def was_brief(self) -> bool:
        return self.finished and self.moved - self.started < 0.5

    @property
    def count(self) -> str:
        return f"{self.done:,}" if self.total is None else f"{self.done:,} of {self.total:,}"

    @property
    def time(self) -> str:
        if self.finished:
            return f"took {_duration(self.moved - self.started)}"
        elapsed = monotonic() - self.started
        if not self.done or self.total is None:
            return f"{_duration(elapsed)} so far"
        return f"about {_duration(elapsed * (self.total - self.done) / self.done)} left"


class Meters:
    """The steps that have started, in that order. Any thread may count."""

    def __init__(self, on_start: Callable[[str], object] = lambda label: None) -> None:
        self._on_start = on_start
        self._steps: dict[str, _Step] = {}
        self._queued: dict[str, int] = {}
        self._lock = threading.Lock()

    def queue(self, label: str, more: int) -> None:
        with self._lock:
            if step := self._steps.get(label):
                step.total = (step.total or 0) + more
            else:
                self._queued[label] = self._queued.get(label, 0) + more

    def expect(self, label: str, total: int | None) -> None:
        with self._lock:
            step = self._step(label)
            if total is not None:
                step.total = total

    def advance(self, label: str, done: int) -> None:
        with self._lock:
            step = self._step(label)
            step.counted += done
            step.moved = monotonic()

    def lines(self) -> list[str]:
        """Describe the steps under way that moved since the last call, or else the latest one."""
        with self._lock:
            running = [(label, step) for label, step in self._steps.items() if not step.finished]
            moved = [(label, step) for label, step in running if step.done > step.logged]
            for _, step in moved:
                step.logged = step.done
            return [f"{label}: {step.count}, {step.time}" for label, step in moved or running[-1:]]

    def bars(self) -> "Table":
        from rich.progress_bar import ProgressBar
        from rich.table import Column, Table
        from rich.text import Text

        label, count = Column(no_wrap=True), Column(justify="right", no_wrap=True)
        table = Table.grid(label, Column(max_width=30), count, Column(no_wrap=True), padding=(0, 1))
        with self._lock:
            shown = [(name, step) for name, step in self._steps.items() if not step.was_brief]
            for name, step in shown[-_MOST_BARS:]:
                bar = ProgressBar(step.total, step.done)
                table.add_row(Text(name), bar, step.count, step.time)
        return table

    def _step(self, label: str) -> _Step:
        if label not in self._steps:
            self._steps[label] = _Step(monotonic(), monotonic(), self._queued.pop(label, None))
            self._on_start(label)
        return self._steps[label]


@contextmanager
def drawn(log: Callable[[str], None]) -> Iterator[Meters]:
    from rich.console import Console

    console = Console(stderr=True)
    if console.is_interactive:
        from rich.live import Live

        meters = Meters()
        with Live(console=console, get_renderable=meters.bars, redirect_stdout=False):
            yield meters
    else:
        meters = Meters(lambda label: log(f"{label} ..."))
        with every(LOG_SECONDS, lambda: list(map(log, meters.lines()))):
            yield meters


def _duration(seconds: float) -> str:
    if seconds < 100:
        return f"{seconds:.0f} s"
    hours, minutes = divmod(round(seconds / 60), 60)
    return f"{hours} h {minutes} min" if hours else f"{minutes} min"
