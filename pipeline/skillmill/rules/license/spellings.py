"""Licence names as people write them, matched on whole words and never by substring."""

import functools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from skillmill.rules.license import catalog

# A version, the first half of "GPLv3" or "ShareAlike", a word, or the plus of `GPL-2.0+`.
_TOKEN = re.compile(
    r"\d+(?:\.\d+)*|(?:[al]?gpl|mpl)(?=v\d)|non(?=commercial)|no(?=deriv)|share(?=alike)"
    r"|[a-zà-ÿ]+|(?<=\d)\+(?!\s*(?!or\b|and\b|with\b|licen)\w)",
    re.I,
)
_PADDING = {"the", "license", "licence", "version", "v", "gnu", "international", "generic"}
_LONGEST_NAME = 14
_COPYLEFT = "LicenseRef-scancode-other-copyleft"

# What neither an SPDX id nor an SPDX name spells out. "BSD" and "Apache" alone are left out on
# purpose: some of their variants are not OSI-approved.
_INFORMAL = {
    "MIT": ("expat",),
    "Apache-2.0": ("apache software 2", "asl 2"),
    "BSD-2-Clause": ("2 clause bsd", "two clause bsd", "bsd 2", "simplified bsd"),
    "BSD-3-Clause": ("3 clause bsd", "three clause bsd", "bsd 3", "new bsd", "modified bsd"),
    "0BSD": ("zero clause bsd", "bsd 0 clause"),
    "MulanPSL-2.0": ("mulan psl 2",),
    "CC0-1.0": ("cc0", "cc0 1.0 universal"),
    "GPL-1.0-or-later": ("gpl", "general public"),
    "LGPL-2.0-or-later": ("lgpl", "lesser general public"),
    "AGPL-3.0-only": ("agpl", "affero general public"),
    _COPYLEFT: (
        "mpl",
        "mozilla public",
        "epl",
        "eupl",
        "cc by sa",
        "cecill",
        "cecill free software agreement",
    ),
    catalog.COMMONS_CLAUSE: ("commons clause", "commons clause condition 1"),
    catalog.PROPRIETARY: ("proprietary", "unlicensed", "commercial", "internal", "private"),
    "LicenseRef-scancode-public-domain": ("public domain",),
}

# The forms of the addresses that SPDX lists.
_ADDRESS = re.compile(
    r"<?https?://(?:www\.)?(?:(?:opensource|spdx|gnu)\.org/licenses?/(?:old-licenses/)?([\w.+-]+?)"
    r"|(apache)\.org/licenses/license(-[\d.]+?)|(unlicense)\.org|license\.coscl\.org\.cn/(\w+)"
    r"|(c)reative(c)ommons\.org/(?:licenses(/[a-z-]+/[\d.]+)|publicdomain/zero/1\.(0))"
    r"(?:/(?:legalcode|deed)[\w.-]*)?)(?:-license|-standalone)?(?:\.en)?(?:\.(?:html|txt|php))?/?>?",
    re.I,
)


@dataclass(frozen=True, slots=True)
class Name:
    id: str
    start: int
    end: int
    distinctive: bool
    """It means a licence wherever it stands, as "GPL" does and "Fair" or "JSON" does not."""


def find_names(text: str) -> Iterator[Name]:
    """Yield the licence names in a text from left to right, taking the longest at each place."""
    tokens = [token for token in _TOKEN.finditer(text) if token[0].lower() not in _PADDING]
    words = [_word(token[0]) for token in tokens]
    spellings, first_words = _spellings()
    at = 0
    while at < len(words):
        longest = min(_LONGEST_NAME, len(words) - at) if words[at] in first_words else 0
        for length in range(longest, 0, -1):
            spelling = tuple(words[at : at + length])
            if found := spellings.get(spelling):
                start, end = tokens[at].start(), tokens[at + length - 1].end()
                yield Name(found, start, end, _distinctive(spelling, found))
                at += length - 1
                break
        at += 1


def license_at(address: str) -> str | None:
    """Return the licence whose own address this is."""
    found = _ADDRESS.fullmatch(address)
    return _spellings()[0].get(_spelling("".join(found.groups("")))) if found else None


def take_mentions(text: str) -> tuple[list[str], str]:
    """Return the licences that some prose names beyond doubt, and the prose without the names."""
    names = [name for name in find_names(text) if name.distinctive]
    return [name.id for name in names], " ".join(around(text, names))


def around(text: str, names: Sequence[Name]) -> list[str]:
    """Return the text before, between and after the names found in it."""
    ends = [0, *(name.end for name in names)]
    starts = [*(name.start for name in names), len(text)]
    return [text[end:start] for end, start in zip(ends, starts, strict=True)]


def _distinctive(spelling: tuple[str, ...], license_id: str) -> bool:
    if license_id == catalog.PROPRIETARY:
        return False
    return len(spelling) > 1 or "GPL" in license_id or license_id in ("MIT", _COPYLEFT)


@functools.cache
def _spellings() -> tuple[dict[tuple[str, ...], str], set[str]]:
    known = catalog.licenses()
    written = [(found.name, found.id) for found in known.values() if found.name]
    # People leave out the "only" of "GNU General Public License v3.0 only".
    written += [(name.removesuffix(" only"), found) for name, found in written]
    written += [(name.removeprefix("Creative Commons "), found) for name, found in written]
    written += [(key, found.id) for key, found in known.items() if not key.startswith("licenseref")]
    written += [(name, found) for found, names in _INFORMAL.items() for name in names]
    spellings = {_spelling(name): found for name, found in written}
    return spellings, {spelling[0] for spelling in spellings if spelling}


def _spelling(name: str) -> tuple[str, ...]:
    words = map(_word, _TOKEN.findall(name))
    return tuple(word for word in words if word not in _PADDING)


def _word(token: str) -> str:
    return re.sub(r"(\.0)+$", "", token) if token[0].isdigit() else token.lower()
