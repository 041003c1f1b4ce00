"""A stranger's text on its way into a page: no credential shown, and no character hidden."""

import re

from markupsafe import Markup, escape

from skillmill.rules.safety.credentials import redact
from skillmill.rules.safety.hidden import spelled

_INVISIBLE = re.compile(
    "[\0-\x08\x0b-\x1f\x7f-\x9f\xad\u034f\u061c\u115f\u1160\u17b4\u17b5\u180b-\u180f\u200b-\u200f"
    "\u2028-\u202e\u2060-\u206f\u3164\ud800-\udfff\ufe00-\ufe0f\ufeff\uffa0\ufff0-\ufffb"
    "\U0001bca0-\U0001bca3\U0001d173-\U0001d17a\U000e0000-\U000e0fff]+"
)
_SPELLING = re.compile("\ufe0f?[\u200c\u200d]?")
_CODES_SHOWN = 3


def plain(text: str) -> str:
    """For a title or an attribute, where there can be no markup. It is not yet escaped."""
    pieces = _split(redact(text))
    return "".join(f"⟨{piece}⟩" if at % 2 else piece for at, piece in enumerate(pieces))


def visible(text: str) -> Markup:
    """Escape text, with a label in the place of each run of invisible characters.

    Redact a text whole before cutting it into pieces for this.
    """
    label = Markup('<span class="invisible">%s</span>')
    pieces = enumerate(_split(text))
    return Markup().join(label % piece if at % 2 else escape(piece) for at, piece in pieces)


def _split(text: str) -> list[str]:
    """Return what can be seen and the names of what cannot, in turn."""
    pieces, start = [], 0
    for run in _INVISIBLE.finditer(text):
        before, after = text[run.start() - 1 : run.start()], text[run.end() : run.end() + 1]
        # After an emoji or a letter of another script, a selector and a joiner are its spelling.
        if not (_SPELLING.fullmatch(run[0]) and (not before.isascii() or after == "\u20e3")):
            pieces += [text[start : run.start()], _named(run[0])]
            start = run.end()
    return [*pieces, text[start:]]


def _named(run: str) -> str:
    message = _INVISIBLE.sub("", spelled(run)).strip()
    if message:
        return f"hidden: {redact(message)}"
    codes = " ".join(f"U+{ord(character):04X}" for character in run[:_CODES_SHOWN])
    return f"{codes} and {len(run) - _CODES_SHOWN:,} more" if run[_CODES_SHOWN:] else codes
