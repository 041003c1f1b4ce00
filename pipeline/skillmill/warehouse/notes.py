"""Small files that one build leaves for the next, each a zstd frame with its checksum.

A note can be worked out again, so one that is damaged counts as absent.
"""

from contextlib import suppress

import zstandard

from skillmill.warehouse import storage

_SUFFIX = ".zst"


def read(location: str) -> bytes | None:
    with suppress(FileNotFoundError, zstandard.ZstdError, MemoryError):
        return zstandard.decompress(storage.read(location + _SUFFIX))
    with suppress(FileNotFoundError):
        return storage.read(location)  # as format version 1 wrote it
    return None


def write(location: str, data: bytes) -> None:
    storage.write(location + _SUFFIX, zstandard.ZstdCompressor(write_checksum=True).compress(data))
    if storage.exists(location):
        storage.delete([location])


def delete(location: str) -> None:
    storage.delete([location, location + _SUFFIX])


def locations(folder: str) -> list[str]:
    names = {name.removesuffix(_SUFFIX) for name in storage.names(folder)}
    return [storage.join(folder, name) for name in sorted(names)]
