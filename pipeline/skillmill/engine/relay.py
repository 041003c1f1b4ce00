"""Carrying notes, warnings and progress from every process of a build to the one that began it."""

import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from skillmill.core import progress
from skillmill.core.progress import Event
from skillmill.core.ticking import every
from skillmill.warehouse import mailbox, storage
from skillmill.warehouse.layout import Layout


class _Receiver:
    """The starter's end. A task may be repeated, so what a worker says again is not shown again."""

    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._shown: set[Event] = set()
        self._lock = threading.Lock()
        self.open = True

    def __call__(self, event: Event) -> None:
        if event.kind != "warning" or not self.open:
            progress.show(event)
        elif self._show_once(event):
            mailbox.keep_warning(self._layout, event.code, event.text)

    def flush(self) -> None:
        # What cannot be read now is still there next time.
        with self._lock, suppress(OSError):
            for event in mailbox.take(self._layout) if self.open else ():
                if event.kind in ("note", "warning"):
                    self._show_once(event)
                else:
                    progress.show(event)

    def _show_once(self, event: Event) -> bool:
        if new := event not in self._shown:
            self._shown.add(event)
            progress.show(event)
        return new


class _Sender:
    """A worker's end. Words go at once, and counts are added up for a moment first."""

    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._announced: dict[str, Event] = {}
        self._counts: Counter[Event] = Counter()
        self._lock = threading.Lock()

    def __call__(self, event: Event) -> None:
        if event.kind in ("queue", "advance"):
            self._count(event)
            return
        if event.kind == "warning":
            mailbox.keep_warning(self._layout, event.code, event.text)
        if event.kind in ("start", "expect"):
            if self._announced.get(event.text) == event:
                return
            self._announced[event.text] = event
        self._post([event])

    def flush(self) -> None:
        with self._lock:
            counts, self._counts = self._counts, Counter()
            if counts:
                self._post([event._replace(amount=amount) for event, amount in counts.items()])

    def _count(self, event: Event) -> None:
        with self._lock:
            if not self._counts:
                timer = threading.Timer(_seconds(self._layout), self.flush)
                timer.daemon = True
                timer.start()
            self._counts[event._replace(amount=0)] += event.amount

    def _post(self, events: list[Event]) -> None:
        try:
            mailbox.post(self._layout, events)
        except OSError:
            # This process's own log is the next best place, and no cause to stop the work.
            for event in events:
                progress.show(event)


_ends: dict[Layout, _Receiver | _Sender] = {}


@contextmanager
def listening(layout: Layout) -> Iterator[None]:
    """Show here what any process of this build says, and keep its warnings for the release."""
    receiver = _ends[layout] = _Receiver(layout)
    progress.route(receiver)
    try:
        with every(_seconds(layout), receiver.flush):
            yield
    finally:
        receiver.flush()
        receiver.open = False
        progress.route(None)


def attach(layout: Layout) -> None:
    """Route what this thread says to the build's starter. Outside a build it is shown here."""
    if layout.owner and layout not in _ends:
        _ends.setdefault(layout, _Sender(layout))
    progress.route(_ends.get(layout))


def flush(layout: Layout) -> None:
    """Send the counts that this process holds back. Call it when a task or a bundle ends."""
    if isinstance(end := _ends.get(layout), _Sender):
        end.flush()


def _seconds(layout: Layout) -> float:
    """Each look at an object store is a request that is paid for."""
    return 2 if storage.is_remote(layout.root) else 0.5
