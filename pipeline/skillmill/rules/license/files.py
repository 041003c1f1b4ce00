"""Reads a licence file: which licences it holds, and what it says besides.

Every word is accounted for. It belongs to a known text, or it is judged as an addition.
"""

import functools
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Literal

from skillmill.core.text import decode as decode_text
from skillmill.rules.license import alignment, catalog, expressions, wording
from skillmill.rules.license.alignment import Match, Reference, Words
from skillmill.rules.license.fields import MAX_CHARS, Reading, read_declaration
from skillmill.rules.license.grants import read_choice, read_note
from skillmill.rules.license.passages import passages
from skillmill.rules.license.restrictions import restrictions
from skillmill.rules.license.spellings import take_mentions

MAX_BYTES = 100_000

Scan = Callable[[str, bool], Iterable[tuple[str, str]]]
"""From a text, and whether near matches are wanted, to ScanCode's licences and reference texts."""

_COMMON = ("MIT", "MIT-0", "BSD-2-Clause", "BSD-3-Clause", "ISC", "0BSD", "Unlicense", "OFL-1.1")
_FONT_PREAMBLE = (
    "This Font Software is licensed under the SIL Open Font License, Version 1.1. "
    "This license is copied below, and is also available with a FAQ at:"
)
"""The OFL's own template starts so, but SPDX's text leaves it out."""
_SHORTEST_LICENSE = 25
"""The fewest words in a licence. Anything shorter is a mention, or at best a declaration."""
_NEARLY_WHOLE = 0.85
_LONGEST_NAME = 6
"""How many words may be filled into a licence, as a holder's name is, before it is another text."""
_LICENSE_TALK = re.compile(
    r"permission (?:is|to)|redistributions? (?:and|of|in)|hereby|royalty.free|licensed under"
    r"|free software|public licen[cs]e|creative commons|\bgranted (?:to|under|by)",
    re.I,
)
_ABOUT_OTHERS = re.compile(
    r"third.party|\b(?:includes|contains|bundles|uses|depends on|portions? of)\b", re.I
)


def decode(data: bytes) -> str | None:
    """Return a file's text, or None if it is binary or in an unknown encoding."""
    text = decode_text(data)
    return None if text is None or re.search("[\x00-\x08\x0e-\x19]", text) else text


def read_file(data: bytes, scan: Scan) -> Reading:
    """Identify a file, with no more of ScanCode than it needs."""
    if len(data) > MAX_BYTES:
        return Reading(doubt=f"is larger than {MAX_BYTES:,} bytes")
    decoded = decode(data)
    if decoded is None or not decoded.strip():
        return Reading(doubt="is binary" if decoded is None else "is empty")
    text = alignment.split(wording.plain(decoded).replace("\r\n", "\n"))
    known = list(_common_references())
    reading, rest = _read(text, known)
    for approximate in (False, True):
        if not _needs_scan(reading, rest, approximate):
            break
        found = (alignment.reference(*pair) for pair in scan(text.text, approximate))
        known += [one for one in found if len(one.words) >= _SHORTEST_LICENSE]
        reading, rest = _read(text, known)
    return reading


def _needs_scan(reading: Reading, rest: str, approximate: bool) -> bool:
    """Whether a known licence may still lie in what is unexplained. Near matching is slow."""
    lines = (line for line in rest.splitlines() if not wording.is_copyright(line.strip()))
    if sum(len(line.split()) for line in lines) < _SHORTEST_LICENSE:
        return reading.doubt is not None and reading.license is not None and not approximate
    closed = reading.license == catalog.PROPRIETARY and "all rights reserved" in rest.lower()
    return bool(_LICENSE_TALK.search(rest)) or not (closed or approximate)


def _read(text: Words, known: Sequence[Reference]) -> tuple[Reading, str]:
    """Return what a text says, given these references, and the part that none explains."""
    found = _best_matches(text, known)
    held = expressions.all_of(match.reference.license for match in found)
    if held is None:
        return _read_unmatched(text.text), text.text

    ends, starts = [0, *(m.end for m in found)], [*(m.start for m in found), len(text.words)]
    around = [text.between(end, start) for end, start in zip(ends, starts, strict=True)]
    within = [text.between(edit.start, edit.end) for match in found for edit in match.edits]
    rest = "\n\n".join(around + within)
    mentioned, restriction, condition = _read_additions(rest)
    # A title such as "GNU GPL" names the licence below it, not a second one.
    families = {_family(license_id) for license_id in expressions.ids(held)}
    others = [license_id for license_id in mentioned if _family(license_id) not in families]

    doubts = [_alteration(text, match) for match in found]
    doubts.append(condition and f"adds {condition}")
    preamble = _ABOUT_OTHERS.split(around[0], maxsplit=1)
    if len(preamble) > 1 and not _declares(preamble[0]):
        doubts.append("gives a licence for third-party parts, and none for the rest")
    license = expressions.all_of([held, *others, restriction and catalog.PROPRIETARY])
    return Reading(license, next(filter(None, doubts), None), restriction), rest


def _best_matches(text: Words, known: Sequence[Reference]) -> list[Match]:
    """Choose matches that do not overlap, in the order of the text."""
    chosen: list[Match] = []
    found = [match for one in known for match in alignment.matches(text, one) if _counts(match)]
    for match in sorted(found, key=lambda match: -match.score):
        if all(match.end <= other.start or other.end <= match.start for other in chosen):
            chosen.append(match)
    return sorted(chosen, key=lambda match: match.start)


def _counts(match: Match) -> bool:
    """A shortened licence is still that licence if its grant is whole."""
    if match.coverage >= _NEARLY_WHOLE or match.reference.license is None:
        return True
    return any(match.reference.granting) and not any(edit.alters_grant for edit in match.edits)


def _alteration(text: Words, match: Match) -> str | None:
    for edit in match.edits if match.reference.license else ():
        written = text.between(edit.start, edit.end)
        if edit.alters_grant or (len(edit.added) > _LONGEST_NAME and not _is_credit(written)):
            context = text.between(max(edit.start - 3, 0), min(edit.end + 3, len(text.words)))
            return f"alters {match.reference.license} at {wording.quote(context)}"
    return None


def _is_credit(text: str) -> bool:
    lines = [line.strip() for line in text.splitlines() if re.search(r"\w", line)]
    return all(map(wording.is_copyright, lines))


def _read_additions(text: str) -> tuple[list[str], str | None, str | None]:
    """Return the licences that some prose mentions, its first restriction and first condition."""
    mentioned, restriction, condition = [], None, None
    for sentence in wording.sentences(text):
        names, words = take_mentions(sentence)
        mentioned += names
        if not restriction and wording.restricts(words):
            restriction = wording.quote(sentence)
        elif not condition and wording.may_restrict(words):
            condition = wording.quote(sentence)
    return mentioned, restriction, condition


def _read_unmatched(text: str) -> Reading:
    """Read a file that holds no licence's text: a declaration, or terms of the author's own."""
    declared = read_declaration("\n".join(_lines_joined(text)))
    if wording.is_bare_copyright(text) and not take_mentions(text)[0]:
        return replace(declared, form="copyright")
    if len(text) <= MAX_CHARS and not (note := read_note(text)).doubt and _only_offers(text, note):
        return note
    if len(text) <= MAX_CHARS and (choice := read_choice(text)):
        return choice
    if not declared.doubt:
        is_page = declared.restriction and _is_page(text, declared.restriction)
        return replace(declared, form="page") if is_page else declared
    title = read_declaration(text.strip().splitlines()[0]) if text.strip() else Reading()
    mentioned, restriction, _ = _read_additions(text)
    if title.license not in (None, catalog.PROPRIETARY) and not title.doubt:
        license = [title.license, *mentioned, restriction and catalog.PROPRIETARY]
        doubt = "has a licence's title over a text that is not that licence"
        return Reading(expressions.all_of(license), doubt, restriction)
    if not restriction and not mentioned and re.search("all rights reserved", text, re.I):
        restriction = '"All rights reserved"'
    form: Literal["page", "terms"] = "page" if _is_page(text, restriction) else "terms"
    if restriction:
        return Reading(catalog.PROPRIETARY, restriction=restriction, form=form)
    doubt = "only mentions a licence" if mentioned else "holds no licence that can be identified"
    return Reading(doubt=doubt, form=form)


def _only_offers(text: str, note: Reading) -> bool:
    """Whether a note offers a choice of licences, and makes no grant in words of its own."""
    return " OR " in (note.license or "") and not re.search(r"(?i)\bgrant", text)


def _is_page(text: str, restriction: str | None) -> bool:
    """Whether a text has a subject of its own, and restricts nothing of the work that it is in."""
    titled = not restriction or text.lstrip().startswith("#")
    return titled and not any(restrictions(list(passages(text)), readme=False))


def _lines_joined(text: str) -> list[str]:
    """Undo line wrapping: a line that starts in lower case continues the one before."""
    return re.sub(r"(?<=\S)[ \t]*\n(?=[a-z])(?!http)", " ", text).splitlines()


def _declares(text: str) -> bool:
    readings = map(read_declaration, text.splitlines())
    return any(reading.license and not reading.doubt for reading in readings)


def _family(license_id: str) -> str:
    return re.sub(r"-\d.*", "", license_id)


@functools.cache
def _common_references() -> tuple[Reference, ...]:
    """The texts that nearly every licence file is a copy of, so that ScanCode need not load."""
    texts: list[tuple[str | None, str]] = [(id, catalog.standard_text(id) or "") for id in _COMMON]
    apache = catalog.standard_text("Apache-2.0") or ""
    appendix, blank, notice = map(apache.index, ("APPENDIX", "Copyright [yyyy]", "Licensed under"))
    texts += [
        ("Apache-2.0", apache[:appendix]),
        (None, apache[appendix:blank]),
        ("Apache-2.0", apache[notice:]),
        (None, _FONT_PREAMBLE),
    ]
    return tuple(alignment.reference(*pair) for pair in texts)
