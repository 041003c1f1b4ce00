"""What the processes of a build have to say, left in its work folder.

Workers share nothing but the warehouse, so this is the one way that works on every runner.
"""

import json
import time
import uuid
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from skillmill.core.progress import Event
from skillmill.core.records import digest
from skillmill.warehouse import storage
from skillmill.warehouse.layout import Layout

_READERS = 16


def post(layout: Layout, events: Sequence[Event]) -> None:
    name = f"{time.time_ns()}-{uuid.uuid4().hex}"
    storage.write(layout.work("mail", name), json.dumps(events).encode())


def take(layout: Layout) -> list[Event]:
    """Return what was posted, oldest first, and remove it."""
    files = _files(layout, "mail")
    events = [Event(*fields) for data in _read(files) for fields in json.loads(data)]
    storage.delete(files)
    return events


def keep_warning(layout: Layout, code: str, detail: str) -> None:
    """Keep a row of `warnings`. The same warning twice is one row."""
    row = {"code": code, "detail": detail}
    storage.write(layout.work("warnings", digest(code, detail)), json.dumps(row).encode())


def warnings(layout: Layout) -> list[dict[str, str]]:
    rows = map(json.loads, _read(_files(layout, "warnings")))
    return sorted(rows, key=lambda row: (row["code"], row["detail"]))


def _files(layout: Layout, folder: str) -> list[str]:
    return [layout.work(folder, name) for name in storage.names(layout.work(folder))]


def _read(files: Sequence[str]) -> list[bytes]:
    with ThreadPoolExecutor(_READERS) as threads:
        return list(threads.map(storage.read, files))
