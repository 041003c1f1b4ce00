"""Lays a licence's reference text over a file, to show what was added, changed or left out."""

import bisect
import functools
import math
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

_WORD = re.compile(r"[^\W_]+")
_SENTENCE = re.compile(r"(?<=[.:])\s+")
_GRANT = re.compile(
    r"^\W*permission (?:is|to)|hereby\s+grant|are\s+permitted|may\s+reproduce|is\s+free\s+to", re.I
)
# Words whose coming or going changes no right, such as another noun for what is licensed.
_IMMATERIAL = re.compile(
    r"\w|\d+|the|an|this|these|those|its|and|or|of|is|are|https?|hereby|associated|documentation"
    r"|files?|software|skills?|works?|materials?|code|project|content|following|licen[cs]e"
)
_ANCHOR = 4
"""Words in a row that must agree for the two texts to be in step again."""
_TITLE = 13
_LONGEST_NOUN = 4
_LEAST_OVERLAP = 0.4
_LEAST_COVERAGE = 0.5
_MAX_GAP = 300
_MAX_ATTEMPTS = 40


@dataclass(frozen=True, slots=True)
class Words:
    text: str
    words: list[str]
    spans: list[tuple[int, int]]

    def between(self, start: int, end: int) -> str:
        """Return everything after word `start - 1` and before word `end`."""
        left = self.spans[start - 1][1] if start else 0
        return self.text[left : self.spans[end][0] if end < len(self.spans) else None]


@dataclass(frozen=True, slots=True)
class Reference:
    license: str | None
    """None for boilerplate that accompanies a licence and is not one."""
    words: list[str]
    granting: list[bool]
    """For each word, whether it is in a sentence that grants the rights."""
    anchors: dict[tuple[str, ...], list[int]]


@dataclass(frozen=True, slots=True)
class Edit:
    start: int
    end: int
    added: list[str]
    """The words put in, less those that were only moved or that change nothing."""
    alters_grant: bool


@dataclass(frozen=True, slots=True)
class Match:
    reference: Reference
    start: int
    end: int
    agreed: int
    edits: list[Edit]

    @property
    def coverage(self) -> float:
        return self.agreed / len(self.reference.words)

    @property
    def score(self) -> float:
        """Prefers the longer reference, and of two that agree as far, the one that ends there."""
        added = sum(len(edit.added) for edit in self.edits)
        return self.agreed * math.pow(self.coverage, 0.25) - added


def split(text: str) -> Words:
    found = list(_WORD.finditer(text))
    return Words(text, [word[0].lower() for word in found], [word.span() for word in found])


@functools.lru_cache(maxsize=256)
def reference(license: str | None, text: str) -> Reference:
    words: list[str] = []
    granting: list[bool] = []
    for sentence in _SENTENCE.split(text):
        found = _WORD.findall(sentence.lower())
        words += found
        granting += [bool(_GRANT.search(sentence))] * len(found)
    anchors: dict[tuple[str, ...], list[int]] = {}
    for at in range(len(words) - _ANCHOR + 1):
        anchors.setdefault(tuple(words[at : at + _ANCHOR]), []).append(at)
    return Reference(license, words, granting, anchors)


def overlap(text: Words, wanted: Reference) -> float:
    """Return the share of a reference's phrases that a text holds, in any order."""
    phrases = zip(*(text.words[offset:] for offset in range(_ANCHOR)), strict=False)
    return len(wanted.anchors.keys() & phrases) / max(len(wanted.anchors), 1)


def matches(text: Words, wanted: Reference) -> Iterator[Match]:
    """Yield each stretch of a text that follows at least half of a reference, in its order."""
    if overlap(text, wanted) < _LEAST_OVERLAP:
        return
    start = failures = 0
    while start < len(text.words) and failures < _MAX_ATTEMPTS:
        places = wanted.anchors.get(tuple(text.words[start : start + _ANCHOR]))
        if places and places[0] <= len(wanted.words) // 4:
            match = _follow(text.words, start, wanted, places[0])
            if match.coverage >= _LEAST_COVERAGE:
                yield match
                start = match.end
                continue
            failures += 1
        start += 1


def _follow(words: list[str], start: int, wanted: Reference, first: int) -> Match:
    here, there, agreed = start, first, 0
    edits = [_edit(words, start, start, wanted, 0, first)]
    while here < len(words) and there < len(wanted.words):
        if words[here] == wanted.words[there]:
            here, there, agreed = here + 1, there + 1, agreed + 1
        elif step := _next_anchor(words, here, wanted, there):
            if agreed < _TITLE and step[0] - here > _ANCHOR:
                # What agreed so far was a title or a chance phrase. The text starts later.
                break
            edits.append(_edit(words, here, step[0], wanted, there, step[1]))
            here, there = step
        else:
            break
    edits.append(_edit(words, here, here, wanted, there, len(wanted.words)))
    return Match(wanted, start, here, agreed, [e for e in edits if e.added or e.alters_grant])


def _next_anchor(
    words: list[str], here: int, wanted: Reference, there: int
) -> tuple[int, int] | None:
    """Find where the texts are next in step, skipping as few words of both as can be."""
    best, least = None, _MAX_GAP
    for skipped in range(min(_MAX_GAP, len(words) - here)):
        if skipped >= least:
            break
        places = wanted.anchors.get(tuple(words[here + skipped : here + skipped + _ANCHOR]), [])
        index = bisect.bisect_left(places, there)
        if index < len(places) and skipped + places[index] - there < least:
            best, least = (here + skipped, places[index]), skipped + places[index] - there
    return best


def _edit(words: list[str], start: int, end: int, wanted: Reference, left: int, right: int) -> Edit:
    new, old = Counter(words[start:end]), Counter(wanted.words[left:right])
    added = [word for word in (new - old).elements() if not _IMMATERIAL.fullmatch(word)]
    lost = {word for word in old - new if not _IMMATERIAL.fullmatch(word)}
    grant = wanted.granting
    # Another noun in the place of "Software" changes no right. Its words are still read.
    replaced = bool({"software", "documentation"} & (old - new).keys())
    renamed = replaced and not lost and len(added) <= _LONGEST_NOUN
    cuts_grant = any(grant[at] and wanted.words[at] in lost for at in range(left, right))
    within_grant = 0 < left < len(grant) and grant[left - 1] and grant[left]
    return Edit(start, end, added, cuts_grant or (bool(added) and within_grant and not renamed))
