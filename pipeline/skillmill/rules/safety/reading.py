"""Decodes a skill's files, and decides which of the unreadable ones could hide code."""

import codecs
import io
import re
import zipfile
from pathlib import PurePosixPath

from skillmill.core.records import File

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_CONTROL = bytes(set(range(32)) - set(b"\t\n\v\f\r\x1b"))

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
_ZIPPED_DOCUMENTS = _suffixes("docx dotx xlsx xltx pptx potx odt ods odp epub key pages numbers")


def _suffix(path: str) -> str:
    return PurePosixPath(path).suffix.lower()


def decode(path: str, data: bytes) -> str | None:
    """Return the text of a file, or None if it is binary."""
    if _suffix(path) in (".pkl", ".pickle"):
        return None
    # An agent reads Markdown whatever is in it, so stray bytes must not get it past the rules.
    known_text = _suffix(path) in (".md", ".txt") and not data.startswith(_BINARY_MAGIC)
    for mark, encoding in _MARKS:
        if data.startswith(mark):
            try:
                return data.decode(encoding)
            except UnicodeDecodeError:
                return data.decode(encoding, "replace") if known_text else None
    head = data[:4096]
    controls = len(head) - len(head.translate(None, _CONTROL))
    if controls * 50 > len(head):
        if not known_text:
            return None
        if head.count(0) * 4 > len(head):
            little = head[1::2].count(0) > head[::2].count(0)
            return data.decode("utf-16-le" if little else "utf-16-be", "replace")
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError:
        if not known_text and (0 in head or data.startswith(_MEDIA_MAGIC + _ARCHIVE_MAGIC)):
            return None
        return _decode_legacy(data)
    return None if data.startswith(b"%PDF") and not known_text else text


def _decode_legacy(data: bytes) -> str:
    """Read damaged UTF-8, or a national encoding. ASCII, and so all code, survives a bad guess."""
    damaged = data.decode("utf-8-sig", "replace")
    if damaged.count("\ufffd") * 4 < len(re.findall(r"[^\0-\x7f]", damaged)):
        return damaged
    if re.search(rb"[\x80-\xff]{4}", data):
        for encoding, script in (("cp932", "[ぁ-ん]{2}"), ("gb18030", "[一-鿿]{2}")):
            try:
                text = data.decode(encoding)
            except UnicodeDecodeError:
                continue
            if re.search(script, text):
                return text
    return data.decode("cp1252", "replace")


def could_hide_code(file: File, data: bytes | None) -> bool:
    """Whether an unread file is, or may hold, a program. Its bytes count before its name."""
    suffix = _suffix(file.path)
    named_as_code = suffix in SCRIPTS or suffix in _PROGRAMS
    marked_as_code = not suffix and (file.mode == 0o100755 or _in_script_folder(file.path))
    if data is None:
        return named_as_code or (marked_as_code and file.mode not in (0o120000, 0o160000))
    if data.startswith(_ARCHIVE_MAGIC) or data[257:262] == b"ustar":
        return suffix not in _ZIPPED_DOCUMENTS or _holds_code(data)
    if data.startswith(_PROGRAM_MAGIC) or named_as_code:
        return True
    return marked_as_code and not data.startswith(_MEDIA_MAGIC)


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
