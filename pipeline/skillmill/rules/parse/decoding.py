"""From a file's bytes to text with Unix line ends, never with a guess that could be mojibake."""

import codecs
import re

from skillmill.rules.parse.codes import Reason, Rejection, Repair

# UTF-32 comes first because its little-endian mark starts with that of UTF-16. A fence is as
# sure a sign as a mark.
_WIDE = [
    (start.encode(encoding), encoding)
    for encoding in ("utf-32-le", "utf-32-be", "utf-16-le", "utf-16-be")
    for start in ("\ufeff", "---")
]
_STRAY_BYTES = re.compile("[\udc80-\udcff]+")
# What Central European letters turn into when they are read as Windows-1252.
_SYMBOL_IN_WORD = re.compile(r"[A-Za-z][¡£¥±³¶¹¼¾¿][a-z]")


def decode(data: bytes, repairs: set[Repair]) -> str:
    encoding = next((name for start, name in _WIDE if data.startswith(start)), None)
    if encoding:
        try:
            text = data.decode(encoding)
        except UnicodeDecodeError as error:
            detail = f"damaged {encoding.upper()} encoding at byte {error.start}"
            raise Rejection(Reason.UNKNOWN_ENCODING, detail) from None
        repairs.add(Repair.ENCODING)
        _refuse_nul(text.encode())
    else:
        _refuse_nul(data)
        try:
            text = data.decode()
        except UnicodeDecodeError as error:
            text = _western(data, error.start)
            repairs.add(Repair.ENCODING)
    if text.startswith("\ufeff"):
        text = text.lstrip("\ufeff")
        repairs.add(Repair.BYTE_ORDER_MARK)
    if "\r" in text:
        # Converting a Windows file to Windows line ends again doubles the carriage return.
        text = text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
        repairs.add(Repair.LINE_ENDS)
    return text


def _refuse_nul(data: bytes) -> None:
    if (at := data.find(0)) >= 0:
        line = data.count(b"\n", 0, at) + 1
        raise Rejection(Reason.BINARY_FILE, f"NUL byte on line {line}: a binary or damaged file")


def _western(data: bytes, first_bad: int) -> str:
    """Read the bytes that are not UTF-8 as Windows-1252, if they look like Western text.

    There, accents and typographic marks stand alone among ASCII letters. In GBK, Shift JIS or
    a Cyrillic code page such bytes come in runs, and so they do in a UTF-8 character cut short.
    """
    line = data.count(b"\n", 0, first_bad) + 1
    refusal = Rejection(
        Reason.UNKNOWN_ENCODING, f"line {line} is not UTF-8, and its encoding cannot be told"
    )
    # A decoder that expects more input holds back a character cut off by the end of the file.
    text = codecs.getincrementaldecoder("utf-8")("surrogateescape").decode(data)
    runs = [len(run) for run in _STRAY_BYTES.findall(text)]
    if max(runs, default=0) > 3 or 2 * runs.count(1) < len(runs) or 5 * sum(runs) > len(data):
        raise refusal
    if runs:
        text = data.decode("utf-8", "surrogateescape")
    try:
        text = _STRAY_BYTES.sub(
            lambda run: run[0].encode("utf-8", "surrogateescape").decode("cp1252"), text
        )
    except UnicodeDecodeError:
        raise refusal from None
    if _SYMBOL_IN_WORD.search(text):
        raise refusal
    return text
