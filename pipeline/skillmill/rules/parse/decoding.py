"""From a SKILL.md's bytes to text with Unix line ends, noting what had to be mended."""

from skillmill.core.text import identify, unix_line_ends
from skillmill.rules.parse.codes import Reason, Rejection, Repair


def decode(data: bytes, repairs: set[Repair]) -> str:
    found = identify(data)
    if found is None:
        _refuse_nul(data)
        detail = "the file is not UTF-8, and its encoding cannot be told"
        raise Rejection(Reason.UNKNOWN_ENCODING, detail)
    text = str(found).lstrip("\ufeff")
    _refuse_nul(text.encode())
    if found.encoding != "utf_8":
        repairs.add(Repair.ENCODING)
    if found.bom:
        repairs.add(Repair.BYTE_ORDER_MARK)
    if "\r" in text:
        repairs.add(Repair.LINE_ENDS)
    return unix_line_ends(text)


def _refuse_nul(data: bytes) -> None:
    if (at := data.find(0)) >= 0:
        line = data.count(b"\n", 0, at) + 1
        raise Rejection(Reason.BINARY_FILE, f"NUL byte on line {line}: a binary or damaged file")
