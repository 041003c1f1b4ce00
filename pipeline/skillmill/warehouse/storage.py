"""Files on a local disk or in an object store, behind one set of functions.

A write appears whole or not at all, in either, and a failure is an OSError. `skillmill sql`
starts through here, so a local path imports next to nothing.
"""

import os
from collections.abc import Sequence
from contextlib import suppress
from types import ModuleType

_PARTIAL = ".partial"


def is_remote(location: str) -> bool:
    return "://" in location


def join(base: str, *parts: str) -> str:
    return "/".join((base.rstrip("/"), *parts))


def read(location: str) -> bytes:
    if is_remote(location):
        return bytes(remote().read(location)[0])
    with open(location, "rb") as file:
        return file.read()


def read_range(location: str, start: int, end: int) -> bytes:
    """Return as much of a range as the file has."""
    if is_remote(location):
        return bytes(remote().read_range(location, start, end))
    with open(location, "rb") as file:
        file.seek(start)
        return file.read(end - start)


def write(location: str, data: bytes) -> None:
    if is_remote(location):
        remote().write(location, data)
        return
    partial = f"{location}.{os.urandom(6).hex()}{_PARTIAL}"
    try:
        if not os.path.isdir(folder := os.path.dirname(location) or "."):
            os.makedirs(folder, exist_ok=True)
        with open(partial, "wb") as file:
            file.write(data)
        os.replace(partial, location)
    except BaseException as error:
        with suppress(OSError):
            os.remove(partial)
        if isinstance(error, OSError):
            raise OSError(error.errno, error.strerror, location) from error
        raise


def exists(location: str) -> bool:
    return bool(remote().exists(location)) if is_remote(location) else os.path.exists(location)


def sizes(folder: str) -> dict[str, int]:
    """Map every file under a folder, by relative path and in order, to its size."""
    if is_remote(folder):
        return dict(remote().sizes(join(folder, "")))
    return {name: os.path.getsize(join(folder, name)) for name in names(folder)}


def names(folder: str) -> list[str]:
    """List every file under a folder by relative path, in order. A missing folder has none."""
    if is_remote(folder):
        return list(sizes(folder))
    start = len(join(folder, ""))
    return sorted(
        os.path.join(parent, file)[start:].replace(os.sep, "/")
        for parent, _, files in os.walk(folder)
        for file in files
        if not file.endswith(_PARTIAL)
    )


def delete(locations: Sequence[str]) -> None:
    if locations and is_remote(locations[0]):
        remote().delete(locations)
        return
    for location in locations:
        with suppress(FileNotFoundError):
            os.remove(location)


def delete_folder(folder: str) -> None:
    import shutil

    if is_remote(folder):
        delete([join(folder, name) for name in names(folder)])
    elif os.path.isdir(folder):
        shutil.rmtree(folder)


def delete_partial(folder: str) -> None:
    """Remove what killed writers left behind. Only the holder of the build lock may call it."""
    if not is_remote(folder):
        for parent, _, files in os.walk(folder):
            delete([os.path.join(parent, file) for file in files if file.endswith(_PARTIAL)])


def remote() -> ModuleType:
    """Return `object_stores`, which is imported only for a URL."""
    from skillmill.warehouse import object_stores

    return object_stores
