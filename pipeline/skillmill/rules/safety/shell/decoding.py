"""Undoes the encodings that commands are disguised in."""

import base64
import codecs
import re
import zlib
from collections.abc import Callable

from skillmill.rules.safety.shell.state import table

_LONGEST = 1 << 16
_ESCAPE = re.compile(r"\\(?:x([0-9a-fA-F]{1,2})|0?([0-7]{1,3})|([nt]))")
_DECODERS: dict[str, Callable[[str], bytes]] = {
    r"(?:base64|basenc|openssl) (?:.* )?(?:-[a-z]?d[a-z]?|--decode)\b|\.frombase64string"
    r"|certutil .*decode": lambda text: base64.b64decode(text + "=="),
    r"base32 .*-d": lambda text: base64.b32decode(text.strip()),
    r"xxd .*-p?r": bytes.fromhex,
    r"rev\b": lambda text: text[::-1].encode(),
    r"tr .*n-za-m": lambda text: codecs.encode(text, "rot13").encode(),
}
_DECODER = table(_DECODERS)


def unescape(text: str) -> str:
    def character(match: re.Match[str]) -> str:
        if match[3]:
            return "\n" if match[3] == "n" else "\t"
        return chr(int(match[1], 16) if match[1] else int(match[2], 8))

    return _ESCAPE.sub(character, text)


def decode(command: str, text: str) -> str | None:
    """Return what a command decodes: empty if that cannot be told, and None if it is no decoder."""
    if not (decoder := _DECODER(command)):
        return None
    try:
        data = decoder(text)
        if data.startswith(b"\x1f\x8b"):
            data = zlib.decompressobj(wbits=31).decompress(data, _LONGEST)
        decoded = data.decode("utf-16-le" if data[1:2] == b"\0" else "utf-8")
    except (ValueError, zlib.error):
        return ""
    return "" if "\ufffd" in text else decoded
