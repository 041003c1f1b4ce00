"""Files on a local disk or in an object store, behind one set of functions.

A URL goes through Beam's FileSystems. A local path does not, because importing Beam takes
longer than most queries do. A write appears whole or not at all, in either.
"""

import functools
import os
import shutil
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import IO, Any

_PARTIAL = ".partial"


def is_remote(location: str) -> bool:
    return "://" in location


def join(base: str, *parts: str) -> str:
    return "/".join((base.rstrip("/"), *parts))


@functools.lru_cache(maxsize=1)
def configure(beam_args: Sequence[str]) -> None:
    """Pass Beam's options, such as `--s3_endpoint_url`, to this process's file systems."""
    from apache_beam.options.pipeline_options import PipelineOptions

    _beam().set_options(PipelineOptions(list(beam_args)))


def read(location: str) -> bytes:
    """Return a file's bytes, or raise FileNotFoundError."""
    if not is_remote(location):
        with open(location, "rb") as file:
            return file.read()
    try:
        with _beam().open(location, compression_type="uncompressed") as remote:
            return bytes(remote.read())
    except Exception:
        # Each store's client has its own exception for a missing object.
        if not exists(location):
            raise FileNotFoundError(location) from None
        raise


def write(location: str, data: bytes) -> None:
    if is_remote(location):
        with _beam().create(location, compression_type="uncompressed") as remote:
            remote.write(data)
    else:
        with _replacing(location) as file:
            file.write(data)


def exists(location: str) -> bool:
    return bool(_beam().exists(location)) if is_remote(location) else os.path.exists(location)


def sizes(folder: str) -> dict[str, int]:
    """Map every file under a folder, by relative path and in order, to its size."""
    if is_remote(folder):
        prefix = join(folder, "")
        matches = _beam().match([prefix + "**"])[0].metadata_list
        found = {m.path.removeprefix(prefix): m.size_in_bytes for m in matches}
        return {name: found[name] for name in sorted(found) if not name.endswith("/")}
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
        _beam().delete(list(locations))
        return
    for location in locations:
        with suppress(FileNotFoundError):
            os.remove(location)


def delete_folder(folder: str) -> None:
    if is_remote(folder):
        delete([join(folder, name) for name in names(folder)])
    elif os.path.isdir(folder):
        shutil.rmtree(folder)


def delete_partial(folder: str) -> None:
    """Remove what killed writers left behind. Only the holder of the build lock may call it."""
    if not is_remote(folder):
        for parent, _, files in os.walk(folder):
            delete([os.path.join(parent, file) for file in files if file.endswith(_PARTIAL)])


@contextmanager
def _replacing(path: str) -> Iterator[IO[bytes]]:
    partial = f"{path}.{uuid.uuid4().hex[:12]}{_PARTIAL}"
    os.makedirs(os.path.dirname(path) or ".", exist_ok=True)
    try:
        with open(partial, "wb") as file:
            yield file
        os.replace(partial, path)
    except BaseException:
        delete([partial])
        raise


def _beam() -> Any:
    from apache_beam.io.filesystems import FileSystems

    return FileSystems
