"""One writer to a warehouse at a time. Readers take no lock.

A folder has a file lock, which ends with its process. An object store has a lease, which lapses
unless its owner renews it, and is only ever written on condition that it has not changed.
"""

import json
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import Any

import filelock

from skillmill.core.errors import RunError, UsageError
from skillmill.core.ticking import every
from skillmill.warehouse import storage
from skillmill.warehouse.layout import Layout

LEASE_SECONDS = 120
_FURTHEST_EXPIRY = 3600
_FREE = {"owner": None, "expires": 0}
_STOP = "stop"


def held(layout: Layout, owner: str) -> AbstractContextManager[object]:
    if storage.is_remote(layout.root):
        return _leased(layout, owner)
    lock = filelock.FileLock(layout.private("lock"))
    try:
        return lock.acquire(blocking=False)
    except filelock.Timeout:
        raise UsageError(f"another build is running in {layout.root}: wait for it") from None


def confirm(layout: Layout, owner: str) -> None:
    """Raise RunError unless `owner` still has the warehouse, and will for half a lease more."""
    if layout.owner and storage.exists(layout.work(_STOP)):
        raise RunError("the build was stopped")
    if storage.is_remote(layout.root):
        lease, _ = _read(layout)
        if lease["owner"] != owner or lease["expires"] < time.time() + LEASE_SECONDS / 2:
            _write(layout, owner, LEASE_SECONDS)


def stop_workers(layout: Layout) -> None:
    """Make `confirm` fail for this build, so that it neither works, publishes nor clears up."""
    storage.write(layout.work(_STOP), b"")


def workers_stopped(layout: Layout) -> None:
    """Say that no worker is left, so that the build may clear up."""
    storage.delete([layout.work(_STOP)])


@contextmanager
def _leased(layout: Layout, owner: str) -> Iterator[None]:
    def renew() -> None:
        with suppress(OSError, RunError):
            _write(layout, owner, LEASE_SECONDS)

    _write(layout, owner, LEASE_SECONDS, taking=True)
    try:
        with every(LEASE_SECONDS / 6, renew):
            yield
    finally:
        # obstore has no conditional delete, so the lease is left in place, lapsed and unowned.
        with suppress(OSError, RunError):
            _write(layout, owner, None)


def _write(layout: Layout, owner: str, seconds: float | None, *, taking: bool = False) -> None:
    """Make the lease last for some seconds, or give it up. Only `taking` may replace another's."""
    for _ in range(8):
        lease, version = _read(layout)
        if lease["owner"] != owner and not taking:
            raise RunError(f"this build's lease on {layout.root} lapsed, and another took over")
        if lease["owner"] != owner and (left := lease["expires"] - time.time()) > 0:
            raise UsageError(
                f"another build is running in {layout.root}: wait for it, "
                f"or for {left:.0f} s if it was killed"
            )
        new = {"owner": owner, "expires": time.time() + seconds} if seconds else _FREE
        if storage.remote().write_if(layout.private("lock"), json.dumps(new).encode(), version):
            return
    raise OSError(f"{layout.private('lock')}: the store refuses every conditional write")


def _read(layout: Layout) -> tuple[Any, Any]:
    try:
        data, version = storage.remote().read(layout.private("lock"))
    except FileNotFoundError:
        return _FREE, None
    # A damaged lease is a lapsed one: if it has an owner, that build stops at its next batch.
    with suppress(ValueError, TypeError, KeyError):
        lease = json.loads(data)
        if lease["owner"] and lease["expires"] < time.time() + _FURTHEST_EXPIRY:
            return lease, version
    return _FREE, version
