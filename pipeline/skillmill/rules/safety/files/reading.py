"""Decodes a skill's files, and says which unreadable ones could hide code or instructions."""

import io
import re
import zipfile
from pathlib import PurePosixPath

from skillmill.core.records import File
from skillmill.core.text import identify

_CONTROL = bytes(set(range(32)) - set(b"\t\n\v\f\r\x1b"))
_HEAD_BYTES = 4096
_MOST_CONTROLS = 0.02
"""The share of control characters above which the head of a file is binary."""

# A shell, and most agents, take every file for UTF-8. These patterns find what they would read
# and another decoding would garble. UTF-16 spells a few characters by chance, but not a phrase.
_UTF8_CHARACTER = re.compile(rb"[\xc2-\xdf][\x80-\xbf]|[\xe0-\xf4][\x80-\xbf]{2}")
_UTF8_PHRASE = re.compile(rb"[!-~]{2} [ -~]{12}|(?:[\xe0-\xf4][\x80-\xbf]{2,3}){4}")

_PROGRAM_MAGIC = (
    *(b"\x7fELF", b"MZ", b"\0asm", b"dex\n", b"\x1bLua", b"#!", b"\xca\xfe\xba\xbe"),
    *(b"\xfe\xed\xfa\xce", b"\xfe\xed\xfa\xcf", b"\xce\xfa\xed\xfe", b"\xcf\xfa\xed\xfe"),
    *(b"\x80\x02", b"\x80\x03", b"\x80\x04", b"\x80\x05"),  # Pickles run code when loaded.
)
_ARCHIVE_MAGIC = (
    *(b"PK\x03\x04", b"\x1f\x8b", b"BZh", b"\xfd7zXZ", b"7z\xbc\xaf", b"Rar!", b"!<arch>"),
    *(b"\x28\xb5\x2f\xfd", b"MSCF", b"xar!"),
)
_MEDIA_MAGIC = (
    *(b"\x89PNG", b"\xff\xd8\xff", b"GIF8", b"RIFF", b"%PDF", b"OggS", b"ID3", b"fLaC"),
    *(b"wOFF", b"wOF2", b"OTTO", b"\0\1\0\0"),
)
_BINARY_MAGIC = (b"\x7fELF", b"MZ\x90", b"\xcf\xfa\xed\xfe", b"PK\x03\x04", b"\x1f\x8b")


def _suffixes(names: str) -> frozenset[str]:
    return frozenset(f".{name}" for name in names.split())


SCRIPTS = _suffixes(
    "py pyw sh bash zsh ksh fish command js mjs cjs jsx ts mts cts tsx rb pl php lua r go rs java"
    " kt cs c cc cpp swift ps1 psm1 bat cmd vbs applescript cgi"
)
_PROGRAMS = _suffixes(
    "exe dll so dylib o a node wasm pyc pyo pyd class jar war apk dex msi scr com app dmg pkg deb"
    " rpm appimage scpt lnk pkl pickle joblib pt pth ckpt docm xlsm pptm xlam"
    " zip tar gz tgz bz2 xz zst 7z rar whl egg iso cab skill"
)
_PROSE = _suffixes("md txt")
_ZIPPED_DOCUMENTS = _suffixes("docx dotx xlsx xltx pptx potx odt ods odp epub key pages numbers")


def _suffix(path: str) -> str:
    return PurePosixPath(path).suffix.lower()


def decode(path: str, data: bytes) -> str | None:
    """Return the text of a file, or None if it is binary or an agent would read other text."""
    found = identify(data)
    if found is None or _suffix(path) in (".pkl", ".pickle"):
        return None
    is_utf8, text = found.encoding == "utf_8", str(found)
    if not is_utf8 and (_UTF8_PHRASE if found.bom else _UTF8_CHARACTER).search(data):
        return None
    # An agent reads Markdown whatever is in it, so stray bytes must not get it past the rules.
    if _suffix(path) in _PROSE and not data.startswith(_BINARY_MAGIC):
        return text.replace("\0", "") if _is_binary(data) else text
    other_formats = (b"%PDF",) if is_utf8 else _MEDIA_MAGIC + _ARCHIVE_MAGIC
    return None if data.startswith(other_formats) or (_is_binary(data) and not found.bom) else text


def _is_binary(data: bytes) -> bool:
    head = data[:_HEAD_BYTES]
    return len(head) - len(head.translate(None, _CONTROL)) > _MOST_CONTROLS * len(head)


def could_hide_code(file: File, data: bytes | None) -> bool:
    """Whether an unread file may hold a program or instructions. Bytes count before the name."""
    suffix = _suffix(file.path)
    named_as_code = suffix in SCRIPTS or suffix in _PROGRAMS
    marked_as_code = not suffix and (file.mode == 0o100755 or _in_script_folder(file.path))
    if data is None:
        return named_as_code or (marked_as_code and file.mode not in (0o120000, 0o160000))
    if data.startswith(_ARCHIVE_MAGIC) or data[257:262] == b"ustar":
        return suffix not in _ZIPPED_DOCUMENTS or _holds_code(data)
    if data.startswith(_PROGRAM_MAGIC) or named_as_code or suffix in _PROSE:
        return True
    return (marked_as_code or not _is_binary(data)) and not data.startswith(_MEDIA_MAGIC)


def _in_script_folder(path: str) -> bool:
    parts = PurePosixPath(path).parts
    return not parts[-1].startswith(".") and not {"bin", "scripts", "hooks"}.isdisjoint(parts[:-1])


def _holds_code(document: bytes) -> bool:
    """Look at the names in a zipped document, without unpacking it."""
    try:
        names = zipfile.ZipFile(io.BytesIO(document)).namelist()
    except (zipfile.BadZipFile, ValueError, NotImplementedError):
        return True
    return any("vbaproject" in n.lower() or _suffix(n) in SCRIPTS | _PROGRAMS for n in names)
