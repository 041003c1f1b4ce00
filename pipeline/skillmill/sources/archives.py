"""Archives as trees. Nothing is unpacked to a disk, so no name can lead anywhere on one."""

import errno
import io
import posixpath
import re
import stat
import struct
import tarfile
import zipfile
import zlib
from collections.abc import Collection, Iterator
from contextlib import suppress

from skillmill.core.archives import Budget, walk
from skillmill.sources import limits, trees
from skillmill.sources.exclusions import is_clutter, is_private, private_mark
from skillmill.sources.records import CrawlError

_SUFFIXES = (".skill", ".zip", ".tar", ".tar.gz", ".tgz")
_UTF8_NAME = 0x800
_GZIP = b"\x1f\x8b"
_DAMAGE = (
    zipfile.BadZipFile,
    tarfile.TarError,
    zlib.error,
    EOFError,
    ValueError,
    OverflowError,
    RuntimeError,
    LookupError,
    OSError,
    struct.error,
)

_Member = tuple[str, int, bytes | None]


class MemoryTree:
    def __init__(self) -> None:
        self.modes: dict[str, int] = {}
        self._data: dict[str, bytes | None] = {}

    def add(self, path: str, mode: int, data: bytes | None) -> None:
        self.modes[path], self._data[path] = mode, data

    def prepare(self, paths: Collection[str]) -> None:
        """Everything is at hand."""

    def size(self, path: str) -> int:
        return len(self._data[path] or b"")

    def read(self, path: str) -> bytes:
        if (data := self._data[path]) is None:
            raise OSError(errno.ENOENT, "the download has no such regular file")
        return data


def is_archive(name: str) -> bool:
    return name.lower().endswith(_SUFFIXES)


def size_if_it_has_skills(data: bytes) -> int | None:
    """Return what a ZIP would unpack to, from its list of names alone."""
    try:
        members = zipfile.ZipFile(io.BytesIO(data)).infolist()
    except _DAMAGE:
        raise CrawlError("malformed", "it is not a readable ZIP") from None
    names = (member.filename.replace("\\", "/") for member in members)
    has_skills = data.startswith(b"PK") and any(map(trees.is_skill_file, names))
    return sum(member.file_size for member in members) if has_skills else None


def holds_private_file(name: str, data: bytes) -> bool:
    """Whether an archive, or one within it, has a private file or a checkout's `.git` folder."""
    for path, _, content in walk(name, data, Budget()):
        if _is_private_member(path) or ((mark := private_mark(path)) and mark.search(content)):
            return True
    # One that is encrypted or too large to unpack still lists its names.
    try:
        if data.startswith(b"PK"):
            names = zipfile.ZipFile(io.BytesIO(data)).namelist()
        else:
            names = [path for path, _, _ in _tar(data)]
    except (*_DAMAGE, CrawlError):
        return False
    return any(_is_private_member(path.replace("\\", "/")) for path in names)


def _is_private_member(path: str) -> bool:
    return is_private(path) or "/.git/" in f"/{path}"


def gunzip(data: bytes, limit: int) -> bytes:
    """Unpack data if it is gzip, going by its first bytes, since names and headers mislead."""
    if not data.startswith(_GZIP):
        return data
    unpacked = bytearray()
    try:
        while data.startswith(_GZIP):
            member = zlib.decompressobj(wbits=31)
            unpacked += member.decompress(data, limit + 1 - len(unpacked))
            if len(unpacked) > limit:
                raise CrawlError("too_large", f"it unpacks to more than {limits.mib(limit)}")
            if not member.eof:
                raise zlib.error
            data = member.unused_data
    except zlib.error:
        raise CrawlError("malformed", "its gzip data is damaged or cut short") from None
    return bytes(unpacked)


def safe_path(name: str) -> str:
    """Normalise the name of a file in a download, or refuse the whole download."""
    path = name.replace("\\", "/")
    if re.match("/|[A-Za-z]:/", path) or ".." in path.split("/"):
        raise CrawlError("refused", f"the name {name[:200]!r} leads out of its folder")
    return posixpath.normpath(path)


def unpack(data: bytes) -> MemoryTree:
    """Read a ZIP or a tar, less the one folder that may wrap it and whose name holds a version."""
    try:
        members = list(_zip(data) if data.startswith(b"PK") else _tar(data))
    except _DAMAGE:
        raise CrawlError("malformed", "it is not a readable ZIP or tar archive") from None
    members = [member for member in members if not member[0].startswith("__MACOSX/")]
    tops = {path[: path.find("/") + 1] for path, _, _ in members}
    wrapper = tops.pop() if len(tops) == 1 else ""
    tree = MemoryTree()
    for path, mode, content in members:
        if mode == trees.LINK and not is_clutter(path):
            target = (content or b"").decode(errors="replace")
            safe_path(posixpath.normpath(posixpath.join(posixpath.dirname(path), target)))
        tree.add(path.removeprefix(wrapper), mode, content)
    if ".gitmodules" in tree.modes and tree.size(".gitmodules"):
        taken = {folder for path in tree.modes for folder in trees.above(f"{path}/")}
        for path in trees.submodule_paths(tree.read(".gitmodules"))[: limits.ARCHIVE_FILES]:
            if f"{path}/" not in taken:
                tree.add(path, trees.SUBMODULE, None)
    return tree


def _zip(data: bytes) -> Iterator[_Member]:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        members = archive.infolist()
        _check_size(len(members), sum(member.file_size for member in members))
        for member in members:
            path, mode = safe_path(_name(member)), member.external_attr >> 16
            # Other methods are unpacked without regard to the size that was declared.
            if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                raise CrawlError("malformed", "the ZIP is compressed with other than deflate")
            if not member.filename.endswith(("/", "\\")):
                with archive.open(member) as file:
                    content = file.read(member.file_size)
                yield path, trees.LINK if stat.S_ISLNK(mode) else _mode(mode), content


def _name(member: zipfile.ZipInfo) -> str:
    """macOS writes names in UTF-8 without saying so."""
    if not member.flag_bits & _UTF8_NAME:
        with suppress(UnicodeError):
            return member.filename.encode("cp437").decode()
    return member.filename


def _tar(data: bytes) -> Iterator[_Member]:
    stream = io.BytesIO(gunzip(data, limits.UNPACKED_BYTES))
    with tarfile.open(fileobj=stream, mode="r:", encoding="utf-8") as archive:
        total = 0
        for count, member in enumerate(archive, 1):
            total += abs(member.size)
            _check_size(count, total)
            path = safe_path(member.name)
            if member.issym() or member.islnk():
                # A hard link names its target from the top of the archive.
                up = "../" * path.count("/") if member.islnk() else ""
                yield path, trees.LINK, (up + member.linkname).encode(errors="surrogateescape")
            elif not member.isdir():
                file = archive.extractfile(member)
                yield path, _mode(member.mode), file.read() if file else None


def _mode(permissions: int) -> int:
    return trees.EXECUTABLE if permissions & stat.S_IXUSR else trees.REGULAR


def _check_size(count: int, total: int) -> None:
    if count > limits.ARCHIVE_FILES:
        raise CrawlError("too_large", f"it holds more than {limits.ARCHIVE_FILES:,} files")
    if total > limits.UNPACKED_BYTES:
        raise CrawlError(
            "too_large", f"it unpacks to more than {limits.mib(limits.UNPACKED_BYTES)}"
        )
