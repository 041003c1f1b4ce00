"""Whether a user would expect a skill to remove a folder from their home."""

import re

from skillmill.rules.safety.files.bundle import Text
from skillmill.rules.safety.prose import stance

_NAME = re.compile(r"""(?m)^name: *["']?([\w-]{3,64})""")
_HIDDEN = re.compile(r"""[/"']\.([\w./-]++)""")
_WORD = re.compile(r"[^\W_]{3,}")
_ASKS = re.compile(r"(?i)\b(?:ask|confirm|consent|approv|agree)|确认|確認")


def is_expected(text: Text, line: int, entry: Text) -> bool:
    """Say whether the folder is named after the skill, or the prose beside it says to ask."""
    code = text.text
    if text.language == "prose":
        start, end = stance.code_on_line(code, line)
        if _ASKS.search(stance.surroundings(code, start, end)):
            return True
        code = code[start:end]
    if not (name := _NAME.search(entry.text[:1000].lower())):
        return False
    # A tool keeps its files in a hidden folder, and a skill is often named after its tool.
    hidden = _WORD.findall(" ".join(_HIDDEN.findall(code.lower())))
    return f"/{name[1]}" in code.lower() or not set(_WORD.findall(name[1])).isdisjoint(hidden)
