"""Unpacks ZIP, tar, gzip, bzip2 and xz in memory, going by their bytes and within limits."""

import bz2
import io
import lzma
import re
import struct
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Any, NamedTuple

MOST_BYTES = 64 << 20
MOST_MEMBERS = 10_000
"""For all the archives of one skill together."""
DEEPEST = 4
"""Of archives within archives. A compressed tar counts once."""
HIGHEST_RATIO = 200
"""Of unpacked to packed size, for an archive that unpacks to more than `SMALL` bytes."""
SMALL = 1 << 20
LONGEST_NAME = 1024

_ZIP_STARTS = (b"PK\3\4", b"PK\5\6")
_ZIP_TAIL = 22 + 0xFFFF
_STREAMS: dict[bytes, Callable[[], Any]] = {
    b"\x1f\x8b\x08": lambda: zlib.decompressobj(wbits=31),
    b"\xfd7zXZ\0": lambda: lzma.LZMADecompressor(memlimit=80 << 20),  # `xz -9` needs 65 MiB.
    **{b"BZh%d1AY&SY" % level: bz2.BZ2Decompressor for level in range(1, 10)},
}
_STARTS = (*_ZIP_STARTS, *_STREAMS)
_CHUNK = 1 << 16
_NOT_PADDING = re.compile(rb"[^\0]")
_PAX_RECORD = re.compile(rb"(?m)^\d{1,9} (path|size|GNU\.sparse)[\w.]*+=(.*)")
_DAMAGE = (
    *(zipfile.BadZipFile, tarfile.TarError, zlib.error, lzma.LZMAError, struct.error),
    *(EOFError, LookupError, OSError, OverflowError, RuntimeError, ValueError),
)


class Refused(Exception):
    """The archive is damaged, encrypted or past a limit."""


class Member(NamedTuple):
    path: str
    mode: int
    data: bytes


@dataclass(slots=True)
class Budget:
    """What one skill may still unpack. An archive that is refused spends it too."""

    size: int = MOST_BYTES
    members: int = MOST_MEMBERS

    def allowance(self, packed: bytes) -> int:
        return min(self.size, max(SMALL, HIGHEST_RATIO * len(packed)))

    def count(self, members: int) -> None:
        self.members -= members
        if self.members < 0:
            raise Refused("too many members")


def is_archive(data: bytes) -> bool:
    return data.startswith(_STARTS) or _is_tar(data)


def ends_in_zip(data: bytes) -> bool:
    """A ZIP is read from its end, so it may follow a picture or a script."""
    return data.find(b"PK\5\6", -_ZIP_TAIL) >= 0 and b"PK\1\2" in data


def is_packed(data: bytes) -> bool:
    return is_archive(data) or ends_in_zip(data)


def walk(name: str, data: bytes, budget: Budget, depth: int = 0) -> Iterator[Member]:
    """Yield all that a file packs, at paths such as `a.zip/b.tar/c`. What is refused is skipped."""
    if depth < DEEPEST and is_packed(data):
        with suppress(Refused):
            for member in unpack(name, data, budget):
                path = name + "/" + member.path.replace("\\", "/").lstrip("/")
                yield member._replace(path=path)
                yield from walk(path, member.data, budget, depth + 1)


def unpack(name: str, data: bytes, budget: Budget) -> list[Member]:
    """Return the regular files of an archive, or raise `Refused`."""
    try:
        if new := next((new for start, new in _STREAMS.items() if data.startswith(start)), None):
            data = _decompress(data, new, budget)
            if not _is_tar(data):
                return [Member(PurePosixPath(name).stem, 0, data)]
        members = list(_tar(data, budget) if _is_tar(data) else _zip(data, budget))
    except _DAMAGE as error:
        raise Refused("damaged or encrypted") from error
    if any(len(path) > LONGEST_NAME or ".." in re.split(r"[/\\]", path) for path, _, _ in members):
        raise Refused("a name is too long, or leads out of the archive")
    return [member._replace(path=member.path.removeprefix("./")) for member in members]


def _decompress(data: bytes, new: Callable[[], Any], budget: Budget) -> bytes:
    pieces, position, left = [], 0, budget.allowance(data)
    while start := _NOT_PADDING.search(data, position):
        budget.count(1)
        stream, position = new(), start.start()
        while not stream.eof:
            if not (chunk := data[position : position + _CHUNK]):
                raise EOFError
            position += len(chunk)
            pieces.append(stream.decompress(chunk, max(left, 0) + 1))
            budget.size -= len(pieces[-1])
            if (left := left - len(pieces[-1])) < 0:
                raise Refused("too large")
        position -= len(stream.unused_data)
    return b"".join(pieces)


def _zip(data: bytes, budget: Budget) -> Iterator[Member]:
    # Counted first, since opening a ZIP reads its whole directory.
    budget.count(data.count(b"PK\1\2"))
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        entries = archive.infolist()
        if sum(entry.compress_size for entry in entries) > len(data):
            raise Refused("members overlap")
        if sum(entry.file_size for entry in entries) > budget.allowance(data):
            raise Refused("too large")
        for entry in entries:
            # The library unpacks other methods without regard to the size that is asked for.
            if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                raise Refused("compressed with other than deflate")
            # It also stops at the declared size, where `unzip` goes on: so ask for a byte more.
            entry.file_size += 1
            budget.size -= entry.file_size
            with archive.open(entry) as file:
                content = file.read(entry.file_size)
            if len(content) != entry.file_size - 1:
                raise Refused("a member is not of its declared size")
            if content:
                yield Member(entry.filename, entry.external_attr >> 16, content)


def _header(data: bytes, position: int) -> tarfile.TarInfo:
    return tarfile.TarInfo.frombuf(data[position : position + 512], "utf-8", "replace")


def _is_tar(data: bytes) -> bool:
    if data.find(b"\0", 0, 512) < 0:
        return False
    try:
        _header(data, 0)
    except tarfile.HeaderError:
        return data[257:263] in (b"ustar\0", b"ustar ")
    return True


def _tar(data: bytes, budget: Budget) -> Iterator[Member]:
    """Walk the headers. `tarfile.open` can hang on crafted ones, and stops at damage silently."""
    position = 0
    extended: dict[bytes, bytes] = {}
    while found := _NOT_PADDING.search(data, position):
        budget.count(1)
        position = found.start() // 512 * 512
        header = _header(data, position)
        size = 0 if header.isdir() or header.issym() or header.islnk() else header.size
        content = data[position + 512 : position + 512 + size]
        position += 512 + -(-size // 512) * 512
        if len(content) != size or header.issparse() or b"GNU.sparse" in extended:
            raise Refused("a member is cut short or sparse")
        if header.type == tarfile.GNUTYPE_LONGNAME:
            extended[b"path"] = content.rstrip(b"\0")
        elif header.type in (tarfile.XHDTYPE, tarfile.XGLTYPE):
            extended.update((record[1], record[2]) for record in _PAX_RECORD.finditer(content))
        elif header.type != tarfile.GNUTYPE_LONGLINK:
            if int(extended.get(b"size", size)) != size:
                raise Refused("a member has two sizes")
            if content:
                path = extended.get(b"path", b"").decode(errors="replace") or header.name
                yield Member(path, header.mode, content)
            extended = {}
