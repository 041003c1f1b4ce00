"""One writer to a warehouse at a time. Readers take no lock."""

import json
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress

import filelock

from skillmill.core.errors import UsageError
from skillmill.warehouse import storage
from skillmill.warehouse.layout import Layout

LEASE_SECONDS = 120


def held(layout: Layout) -> AbstractContextManager[None]:
    return _lease(layout) if storage.is_remote(layout.root) else _file_lock(layout)


@contextmanager
def _file_lock(layout: Layout) -> Iterator[None]:
    """The operating system lets go of this one however the process ends."""
    lock = filelock.FileLock(layout.private("lock"))
    try:
        lock.acquire(blocking=False)
    except filelock.Timeout:
        raise UsageError(f"another build is running in {layout.root}: wait for it") from None
    try:
        yield
    finally:
        lock.release()


@contextmanager
def _lease(layout: Layout) -> Iterator[None]:
    """An object store has no locks, so the holder renews a lease that lapses if it is killed.

    Beam's file systems cannot write conditionally: two builds that start within one round trip
    of each other can both get it.
    """
    location, owner = layout.private("lock"), uuid.uuid4().hex

    def check() -> None:
        with suppress(FileNotFoundError):
            lease = json.loads(storage.read(location))
            if lease["owner"] != owner and (left := lease["expires"] - time.time()) > 0:
                raise UsageError(
                    f"another build is running in {layout.root}: wait for it, "
                    f"or for {left:.0f} s if it was killed"
                )

    def renew() -> None:
        lease = {"owner": owner, "expires": time.time() + LEASE_SECONDS}
        storage.write(location, json.dumps(lease).encode())

    def keep() -> None:
        while not finished.wait(LEASE_SECONDS / 6):
            with suppress(OSError):
                renew()

    check()
    renew()
    check()
    finished = threading.Event()
    keeper = threading.Thread(target=keep, daemon=True)
    keeper.start()
    try:
        yield
    finally:
        finished.set()
        keeper.join()
        storage.delete([location])
