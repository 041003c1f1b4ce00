"""TOML files that people write, with each mistake named by its line."""

import re
import tomllib
from collections.abc import Callable
from typing import Any

from skillmill.core.errors import UsageError
from skillmill.core.text import read_file, unfenced

MOST_CHARACTERS = 2**22

_AT = re.compile(r" \(at (?:line (\d+), column \d+|end of document)\)$")
# Text copied from a web page has other spaces where TOML needs plain ones.
_GAP = re.compile(r"(?m)(?:^|[=,\[{])[^\S\n]+|(?<![^\S\n])[^\S\n]+(?=[#=\]}]|$)")
_ADVICE = {
    "[“”‘’„«»]": "use straight quotes",
    r'"[^"]*\\': "write a path with /, or put it in single quotes",
    r"^\s*[\w-]+\s*:": "write key = value",
    r"=\s*(?:True|TRUE|False|FALSE)\b": "write true or false in lower case",
    r"=\s*(?!true|false)[^\s\d\"'\[{+-]": "put text in quotes",
}


def read_toml(path: str, what: str) -> tuple[dict[str, Any], Callable[[str], str]]:
    """Return a file's value, and a function that gives the file and line of a top-level key."""
    text = read_file(path, what)
    if len(text) > MOST_CHARACTERS:
        raise UsageError(f"{what} {path} has more than {MOST_CHARACTERS:,} characters")
    text = _GAP.sub(lambda gap: re.sub(r"\s", " ", gap[0]), unfenced(text))
    lines = text.rstrip().split("\n")
    try:
        value = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        at = _AT.search(str(error))
        number = min(int(at[1]), len(lines)) if at and at[1] else len(lines)
        cause = _AT.sub("", str(error)).replace("Cannot overwrite a value", "a key is given twice")
        advice = (f"; {say}" for sign, say in _ADVICE.items() if re.search(sign, lines[number - 1]))
        cause = cause[0].lower() + cause[1:] + next(advice, "")
        raise UsageError(f"{path}, line {number}: {cause}") from None
    except (ValueError, RecursionError):
        raise UsageError(f"{path} has a number too long, or lists nested too deep") from None

    def place_of(key: str) -> str:
        start = re.compile(rf"""[\s\["']*{re.escape(key)}["']?\s*[=.\]]""")
        found = (f"{path}, line {n}" for n, line in enumerate(lines, 1) if start.match(line))
        return next(found, path)

    if nul := next((key for key in value if "\\x00" in repr(value[key])), None):
        raise UsageError(f"{place_of(nul)}: {nul} holds a NUL character")
    return value, place_of
