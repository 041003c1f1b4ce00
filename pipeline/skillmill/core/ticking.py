"""Doing something now and then, beside the work in hand."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def every(seconds: float, action: Callable[[], object]) -> Iterator[None]:
    """Call `action` on a thread while the block runs. No call is under way once it has ended."""

    def repeat() -> None:
        while not finished.wait(seconds):
            action()

    finished = threading.Event()
    thread = threading.Thread(target=repeat, daemon=True)
    thread.start()
    try:
        yield
    finally:
        finished.set()
        thread.join()
