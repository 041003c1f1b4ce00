"""Where a warehouse's rulings are kept, and changing that file without losing another's change."""

import os
import random
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import filelock

from skillmill.core import progress
from skillmill.core.errors import UsageError
from skillmill.core.ruling_yaml import parse_rulings
from skillmill.core.rulings import Ruling
from skillmill.core.text import require_text
from skillmill.warehouse import storage
from skillmill.warehouse.layout import Layout
from skillmill.warehouse.releases import read_record

_PATIENCE_SECONDS = 60


def named_file(layout: Layout, setting: str | None = None) -> str | None:
    """Return the file that the setting names, else the one that it named for the last build.

    None stands for the warehouse's own, which an empty setting goes back to.
    """
    if setting is None:
        return _last_record(layout).get("rulings")
    if not setting or storage.is_remote(setting):
        return setting or None
    return os.path.abspath(os.path.expanduser(setting))


def find_file(layout: Layout, setting: str | None = None) -> str:
    return named_file(layout, setting) or layout.rulings


def read(file: str) -> tuple[Ruling, ...]:
    """A file that is not there yet has none."""
    return parse_rulings(_text(file, _bytes(file)), file)


def refuse_lost(layout: Layout, file: str) -> None:
    """A file that was moved, or a misspelt name, must not quietly bring dropped skills back."""
    if not storage.exists(file) and (last := _last_record(layout)).get("had_rulings"):
        earlier = last["rulings"] or layout.rulings
        origin = "" if earlier == file else f", from {earlier}"
        raise UsageError(
            f"the rulings file {file} is not there, and the last build had rulings{origin}: "
            "give their file with --rulings, or make an empty one to go on without them"
        )


def read_for_build(layout: Layout, named: str | None) -> tuple[Ruling, ...]:
    """Read the rulings in force, and warn of a file that is not what its user may think."""
    refuse_lost(layout, named or layout.rulings)
    if named is None or named == layout.rulings:
        return read(layout.rulings)
    if not storage.exists(named):
        progress.warn("rulings_missing", f"the rulings file {named} is not there yet")
    if set(read(layout.rulings)) - set(rulings := read(named)):
        progress.warn(
            "rulings_not_read", f"the rulings in {layout.rulings} are not read, only {named}"
        )
    return rulings


def edit(file: str, change: Callable[[str], str]) -> None:
    """Replace the file's text. `change` is called again if another writer got there first."""

    def changed(data: bytes) -> bytes:
        text = change(_text(file, data))
        return (text.replace("\n", "\r\n") if b"\r\n" in data else text).encode()

    try:
        (_edit_object if storage.is_remote(file) else _edit_local)(file, changed)
    except OSError as error:
        raise UsageError(f"cannot write the rulings {file}: {error.strerror or error}") from None


def _last_record(layout: Layout) -> dict[str, Any]:
    records = (read_record(layout.build(name)) for name in reversed(layout.releases()))
    return next(filter(None, records), {})


def _edit_local(file: str, change: Callable[[bytes], bytes]) -> None:
    target = os.path.realpath(file)
    # A soft lock leaves nothing behind in a git checkout.
    with filelock.SoftFileLock(f"{target}.lock", timeout=_PATIENCE_SECONDS):
        storage.write(target, change(_bytes(file)))


def _edit_object(url: str, change: Callable[[bytes], bytes]) -> None:
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while time.monotonic() < deadline:
        data, version = b"", None
        with suppress(FileNotFoundError):
            data, version = storage.remote().read(url)
        if storage.remote().write_if(url, change(data), version):
            return
        time.sleep(random.random() / 10)
    raise OSError("the store refuses every conditional write")


def _bytes(file: str) -> bytes:
    try:
        return storage.read(file)
    except FileNotFoundError:
        return b""
    except OSError as error:
        raise UsageError(f"cannot read the rulings {file}: {error.strerror or error}") from None


def _text(file: str, data: bytes) -> str:
    return require_text(data, f"the rulings file {file}") if data else ""
