"""A writer's hold on a warehouse: claim it, clear what a killed build left, publish a release."""

import json
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

from skillmill.core.errors import RunError, UsageError
from skillmill.warehouse import lock, storage
from skillmill.warehouse.layout import FORMAT_VERSION, MANIFEST, Layout
from skillmill.warehouse.releases import read_marker

_MARKER = json.dumps({"format_version": FORMAT_VERSION}).encode()


def locate(location: str | os.PathLike[str]) -> Layout:
    root = os.fspath(location)
    if not root:
        raise UsageError("the warehouse's path is empty")
    local = not storage.is_remote(root)
    return Layout(os.path.abspath(os.path.expanduser(root)) if local else root.rstrip("/"))


@contextmanager
def claimed(layout: Layout, owner: str) -> Iterator[str]:
    """Hold a warehouse, made if need be, and yield the name that its next release will have."""
    with ExitStack() as stack:
        try:
            mark(layout)
            stack.enter_context(lock.held(layout, owner))
            if _clear(layout, abandoned=True):
                storage.delete_partial(layout.private())
            release = _next_release(layout)
            storage.write(layout.private("work", "release-name"), release.encode())
        except (OSError, ValueError, KeyError) as error:
            raise UsageError(f"cannot write to the warehouse {layout.root}: {error}") from error
        try:
            yield release
        finally:
            # What cannot be cleared now will be by the next build, and must not hide the cause.
            with suppress(OSError, RunError):
                lock.confirm(layout, owner)
                _clear(layout)


def publish(layout: Layout, release: str, manifest: bytes, owner: str) -> None:
    """Make the draft a release. Readers see none of it until its manifest is in place."""
    lock.confirm(layout, owner)
    # From here on, a skillmill that knows only an older format must not write in this warehouse.
    storage.write(layout.marker, _MARKER)
    storage.write(layout.draft(release, MANIFEST), manifest)
    if storage.is_remote(layout.root):
        return
    for folder in (layout.draft(release), layout.build(release)):
        for name in storage.names(folder):
            with open(storage.join(folder, name), "rb+") as file:
                os.fsync(file.fileno())
    os.makedirs(layout.release(), exist_ok=True)
    os.rename(layout.draft(release), layout.release(release))


def mark(layout: Layout) -> None:
    """Refuse a folder whose contents a build could mistake for its own, or a newer format."""
    if not storage.exists(layout.marker):
        for folder in (layout.private(), layout.release()):
            # A build that started at the same moment may have written the marker meanwhile.
            if storage.names(folder) and not storage.exists(layout.marker):
                raise UsageError(
                    f"{folder} exists, and skillmill did not write it: choose another folder or, "
                    f"if this is a warehouse, write {_MARKER.decode()} in {layout.marker}"
                )
        if storage.exists(storage.join(layout.root, MANIFEST)):
            raise UsageError(f"{layout.root} looks like a release, which a build never changes")
        storage.write(layout.marker, _MARKER)
    read_marker(layout)


def _clear(layout: Layout, *, abandoned: bool = False) -> bool:
    """Remove the scratch space and any release that was begun but not finished."""
    try:
        begun = storage.read(layout.private("work", "release-name")).decode("ascii", "replace")
    except FileNotFoundError:
        begun = ""
    if begun.isdecimal() and not storage.exists(layout.release(begun, MANIFEST)):
        storage.delete_folder(layout.draft(begun))
        storage.delete_folder(layout.build(begun))
        if abandoned and storage.is_remote(layout.root):
            # Its workers may live on, and there they write in place: no other build gets its name.
            storage.write(layout.build(begun, "abandoned"), b"")
    storage.delete_folder(layout.private("work"))
    return bool(begun)


def _next_release(layout: Layout) -> str:
    return f"{1 + max(map(int, layout.begun()), default=0):04}"
