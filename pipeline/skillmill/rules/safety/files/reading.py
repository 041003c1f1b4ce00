"""Decodes a skill's files, and says which unreadable ones could hide code."""

import codecs
import functools
import re
from collections.abc import Mapping
from pathlib import PurePosixPath

from skillmill.rules.safety.languages import NAMES
from skillmill.rules.safety.patterns import Pattern

_CONTROL = bytes(set(range(32)) - set(b"\t\n\v\f\r\x1b"))
_HEAD_BYTES = 4096
_MOST_CONTROLS = 0.02
"""The share of control characters above which the head of a file is binary."""

_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
_UTF8_CHARACTER = re.compile(rb"[\xc2-\xdf][\x80-\xbf]|[\xe0-\xf4][\x80-\xbf]{2}")
# UTF-16 spells a few characters of UTF-8 by chance, but seldom a phrase.
_UTF8_PHRASE = re.compile(rb"[ -~]{12}|(?:[\xe0-\xf4][\x80-\xbf]{2,3}){4}")

_PROGRAM_MAGIC = (
    *(b"\x7fELF", b"MZ", b"\0asm", b"dex\n", b"\x1bLua", b"\xca\xfe\xba\xbe"),
    *(b"\xfe\xed\xfa\xce", b"\xfe\xed\xfa\xcf", b"\xce\xfa\xed\xfe", b"\xcf\xfa\xed\xfe"),
    # Archives that are not unpacked here.
    *(b"7z\xbc\xaf", b"Rar!", b"!<arch>", b"\x28\xb5\x2f\xfd", b"MSCF", b"xar!"),
    *(b"\x04\x22\x4d\x18", b"LZIP", b"\x1f\x9d", b"\x5d\0\0\x80\0"),
)
_PICKLE_MAGIC = (b"\x80\x02", b"\x80\x03", b"\x80\x04", b"\x80\x05")
_PICKLED_NAME = re.compile(rb"\A\x80|\x93|\n[\w.]++\n")
"""A pickle may be plain text, but runs nothing unless it names a function on a line of its own."""
_PYTHON_MAGIC = re.compile(rb".[\x0c-\x0f]\r\n[\0-\3]\0\0\0", re.DOTALL)
OLE_MAGIC = b"\xd0\xcf\x11\xe0"
_OLE_PROGRAMS = tuple(name.encode("utf-16-le") for name in ("_VBA_PROJECT", "Ole10Native"))
_METADATA_MAGIC = (b"\0\5\x16\7", b"\0\0\0\1Bud1")
_DATA_MAGIC = (
    *(b"\x89PNG", b"\xff\xd8\xff", b"GIF8", b"RIFF", b"%PDF", b"OggS", b"ID3", b"fLaC", b"icns"),
    *(b"wOFF", b"wOF2", b"OTTO", b"ttcf", b"\0\1\0\0", b"SQLite format 3", b"PAR1"),
    *_METADATA_MAGIC,
)
_PRINTABLE = re.compile(rb"[\t -~]{8,}")
_COMMAND = Pattern(r"[ \t][|$/~]|[|$].* |://.* | .*://|\$\{?IFS")
_POWERS = (
    *(b"exec", b"eval", b"__import__", b"getattr", b"marshal", b"ctypes", b"system", b"popen"),
    *(b"subprocess", b"socket", b"urllib", b"requests", b"http", b"environ", b"rmtree"),
)


def _suffixes(names: str) -> frozenset[str]:
    return frozenset(f".{name}" for name in names.split())


SCRIPTS = _suffixes(
    "py pyw sh bash zsh ksh fish command js mjs cjs jsx ts mts cts tsx rb pl php lua r go rs java"
    " kt cs c cc cpp swift ps1 psm1 bat cmd vbs applescript cgi ipynb"
)
_PICKLES = _suffixes("pkl pickle")
_PROGRAMS = _PICKLES | _suffixes(
    "exe dll so dylib o a node wasm pyc pyo pyd class jar war apk dex msi scr com app dmg pkg deb"
    " rpm appimage scpt lnk joblib pt pth ckpt docm xlsm pptm xlam"
    " zip tar gz tgz bz2 xz zst 7z rar whl egg iso cab skill"
)


def suffix(path: str) -> str:
    return PurePosixPath(path).suffix.lower()


def decode(path: str, data: bytes) -> list[str]:
    """Return the text of a file: none if it is binary, and two if its readers would differ."""
    ending = suffix(path)
    if ending in _PICKLES and _PICKLED_NAME.search(data):
        return []
    if encoding := next((name for mark, name in _MARKS.items() if data.startswith(mark)), None):
        text = data.decode(encoding, "replace")
        # A shell, and most agents, know nothing of the mark, and take the bytes for UTF-8.
        in_shell = NAMES.get(ending[1:] or "sh") == "shell" and not text.isascii()
        if in_shell or _UTF8_PHRASE.search(data):
            return [text, data[2:].replace(b"\0", b"").decode("utf-8", "replace")]
        return [text]
    if _is_binary(data):
        # An agent reads a document whatever is in it, so stray bytes must not get it past the scan.
        is_document = ending[1:] in NAMES and ending not in SCRIPTS
        if not is_document or data.startswith(_PROGRAM_MAGIC):
            return []
    data = data.replace(b"\0", b"")
    try:
        return [data.decode("utf-8-sig")]
    except UnicodeDecodeError:
        # Any legacy encoding keeps its ASCII this way, and that is all that a shell goes by.
        return [data.decode("utf-8-sig" if _UTF8_CHARACTER.search(data) else "cp1252", "replace")]


def _is_binary(data: bytes) -> bool:
    head = data[:_HEAD_BYTES]
    if head.startswith(b"%PDF") or (head.startswith(_DATA_MAGIC) and b"\0" in head):
        return True
    return len(head) - len(head.translate(None, _CONTROL)) > _MOST_CONTROLS * len(head)


def could_hide_code(path: str, mode: int, data: bytes | None) -> bool:
    """Whether an unread file may hold a program. Its bytes count before its name."""
    ending = suffix(path)
    named_as_code = ending in SCRIPTS or ending in _PROGRAMS
    marked_as_code = not ending and (bool(mode & 0o100) or _in_script_folder(path))
    if data is None:
        return named_as_code or (marked_as_code and mode not in (0o120000, 0o160000))
    if named_as_code or data.startswith((*_PROGRAM_MAGIC, b"#!")) or _PYTHON_MAGIC.match(data):
        return True
    if data.startswith(_PICKLE_MAGIC) and data.endswith(b"."):
        return True
    if data.startswith(OLE_MAGIC):
        return any(name in data for name in _OLE_PROGRAMS)
    return marked_as_code and not data.startswith(_DATA_MAGIC)


def _in_script_folder(path: str) -> bool:
    file = PurePosixPath(path)
    in_folder = not {"bin", "scripts", "hooks"}.isdisjoint(file.parent.parts)
    return in_folder and not file.name.startswith(".")


def commands_in_metadata(data: bytes) -> str | None:
    """Return what a shell could run in a `._*` or `.DS_Store` file, or None for any other file."""
    if not data.startswith(_METADATA_MAGIC):
        return None
    runs = (run[0] for run in _PRINTABLE.finditer(data))
    return "\n".join(run.decode() for run in runs if _COMMAND.occurs(run))


def plain_caches(files: Mapping[str, bytes]) -> set[str]:
    """Return the files of `__pycache__` that name no way to do harm which their source lacks."""

    @functools.cache
    def powers(path: str) -> set[bytes]:
        return {word for word in _POWERS if word in files.get(path, b"")}

    def is_plain(path: str) -> bool:
        file = PurePosixPath(path)
        source = file.parent.parent / f"{file.name.partition('.')[0]}.py"
        return file.parent.name == "__pycache__" and powers(path) <= powers(str(source))

    return {path for path, data in files.items() if _PYTHON_MAGIC.match(data) and is_plain(path)}
