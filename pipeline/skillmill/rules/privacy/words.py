"""The lists of `words.toml`, and how to find the words to look up in them."""

import functools
import re
import tomllib
from pathlib import Path

_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
PASSAGE = 3000
"""For how many bytes either way a text is taken to be about the same thing."""


@functools.cache
def listed(*names: str) -> frozenset[str]:
    lists = tomllib.loads(Path(__file__).with_name("words.toml").read_text("utf-8"))
    return frozenset(word for name in names for word in lists[name].split())


def line_before(text: bytes, at: int, most: int) -> bytes:
    return text[max(0, at - most) : at].rpartition(b"\n")[2].rpartition(b"\r")[2]


def words_of(name: str) -> list[str]:
    return [word.lower() for word in _WORD.findall(name)]


def is_made_of(word: str, words: frozenset[str]) -> bool:
    """Whether a word is a run of these, as `yourname` is. An empty one is."""
    ends = [0]
    for end in range(1, len(word) + 1):
        if any(word[start:end] in words for start in ends):
            ends.append(end)
    return ends[-1] == len(word)


def is_plain_word(word: str, text: bytes, at: int) -> bool:
    """Whether the passage uses it in lower case between spaces, as it would not use a name."""
    return text.find(f" {word} ".encode(), max(0, at - PASSAGE), at + PASSAGE) >= 0


def is_blank(name: str) -> bool:
    """Whether a name only shows where one goes: `your.name`, `testuser2`, `xxxx`."""
    words, blanks = words_of(name), listed("blanks")
    return (
        any(word in blanks or re.search(r"(.)\1\1|^your|user$|name$", word) for word in words)
        or (bool(words) and is_made_of("".join(words), listed("blanks", "roles")))
        or "12345" in name
    )


def is_program(name: str) -> bool:
    """Whether a name is that of a bot, or of the account that an agent runs under."""
    return bool(re.search(r"bot$|claw|^molt", name.lower()))
