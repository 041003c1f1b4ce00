"""Two texts line by line, with the words that changed marked."""

import re
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from itertools import accumulate, islice, zip_longest
from typing import Literal, NamedTuple

from markupsafe import Markup

from skillmill.review.site.passages import Span, marked
from skillmill.review.site.text import visible

MOST_LINES = 1_000
_LONGEST_TEXT = 5_000
"""Lines. Matching takes quadratic time at worst, so the rest is not compared."""
_LONGEST_LINE = 1_500
_WORD = re.compile(r"\s*(?:[A-Za-z0-9]+|\S)|\s+")


class Row(NamedTuple):
    kind: Literal["same", "theirs", "ours", "gap", "cut"]
    html: Markup = Markup()


def diff(theirs: Sequence[str], ours: Sequence[str]) -> list[Row]:
    """Both are redacted already. Texts that read the same give no row."""
    rows = list(islice(_rows(theirs[:_LONGEST_TEXT], ours[:_LONGEST_TEXT]), MOST_LINES + 1))
    cut = len(rows) > MOST_LINES or theirs[_LONGEST_TEXT:] != ours[_LONGEST_TEXT:]
    return [*rows[:MOST_LINES], Row("cut")] if cut else rows


def _rows(theirs: Sequence[str], ours: Sequence[str]) -> Iterator[Row]:
    for number, hunk in enumerate(SequenceMatcher(None, theirs, ours).get_grouped_opcodes(2)):
        if number:
            yield Row("gap")
        for change, a, b, c, d in hunk:
            old, new = theirs[a:b], ours[c:d]
            if change == "equal":
                yield from (Row("same", visible(line)) for line in new)
                continue
            changes = [_changed_words(*pair) for pair in zip_longest(old, new, fillvalue="")]
            for line, (gone, _) in zip(old, changes, strict=False):
                yield Row("theirs", marked(line, gone))
            for line, (_, come) in zip(new, changes, strict=False):
                yield Row("ours", marked(line, come))


def _changed_words(old: str, new: str) -> tuple[list[Span], list[Span]]:
    """Return what went and what came, unless the lines are too long or have little in common."""
    if not (old and new) or max(len(old), len(new)) > _LONGEST_LINE:
        return [], []
    words = _WORD.findall(old), _WORD.findall(new)
    matcher = SequenceMatcher(None, *words)
    if matcher.quick_ratio() < 0.5:
        return [], []
    before, after = ([0, *accumulate(map(len, each))] for each in words)
    changes = [change[1:] for change in matcher.get_opcodes() if change[0] != "equal"]
    gone = [(before[a], before[b]) for a, b, _, _ in changes]
    return gone, [(after[c], after[d]) for _, _, c, d in changes]
