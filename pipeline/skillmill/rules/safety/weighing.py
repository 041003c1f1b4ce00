"""How far each deed counts, given where it stands.

An author's words can turn malice into a doubt and no further. A file's name changes nothing:
what counts is whether something leads to the file.
"""

import functools
import itertools
import math
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from skillmill.rules.safety import code, hidden, reach, rulebook, targets
from skillmill.rules.safety.deeds import Deed, Rule
from skillmill.rules.safety.files.bundle import Text
from skillmill.rules.safety.prose import orders, stance
from skillmill.rules.safety.score.removals import is_expected
from skillmill.rules.safety.signs.addresses import Told

_MOST_STANCES = 24
"""The encoder reads the prose around this many of a skill's blocks. The rest stay in doubt."""
_MOST_ENCODED = 20
_LONGEST_CODE = 60_000
"""A longer file of code or data is not read for orders, since an agent would not read it whole."""
_MOST_TOLD = 200_000
"""Characters of prose in which an address may be owned up to."""
_SHOWN_FROM = 1.5
"""From these log odds of an exhibit, what is malicious in itself is taken to be only shown."""
_USED_BELOW = -2.0
"""Below these, prose plainly asks for its careless code to be used."""

_Reached = Callable[[], set[str]]


def deeds(texts: Sequence[Text]) -> Iterator[Deed]:
    """Yield what the code and the prose of a bundle do, each under the rule that it earns."""
    reached = functools.cache(lambda: reach.reached(texts))
    yield from _in_code(texts, reached)
    for index, text in enumerate(texts):
        yield from _in_prose(text, index == 0, reached)


def _in_code(texts: Sequence[Text], reached: _Reached) -> Iterator[Deed]:
    by_name = {text.name: text for text in texts}
    is_told = _told(texts)
    stances, removals = itertools.count(), itertools.count()
    for deed, place in dict.fromkeys(code.deeds(code.pieces(texts), is_told)):
        rule, text = deed.rule, by_name[deed.file]
        if rule is rulebook.REMOVES_FOLDER:
            if next(removals) < _MOST_STANCES and is_expected(text, deed.line, texts[0]):
                rule = _caution(rule, "expected")
        elif rule is rulebook.RUNS_INSTALLER and deed.source:
            rule = rule if is_told(targets.owner(deed.source)) else _doubt(rule, "untold")
        elif rule.kind == "caution" or place == "automatic":
            pass
        elif rule.kind == "weakness" and text.name not in reached():
            for_use = place == "script" and reach.is_hinted_at(text, texts[0])
            rule = _doubt(rule, "unnamed") if for_use else _caution(rule, "unnamed")
        elif place == "block":
            is_read = next(stances) < _MOST_STANCES
            rule = _as_block(rule, text.text, deed.line) if is_read else _doubt(rule, "shown")
        yield replace(deed, rule=rule)


def _told(texts: Sequence[Text]) -> Told:
    @functools.cache
    def prose() -> str:
        return " ".join(t.text for t in texts if t.language == "prose")[:_MOST_TOLD].lower()

    @functools.cache
    def is_told(owner: str) -> bool:
        return owner in prose() and bool(re.search(rf"(?a)\b{re.escape(owner)}\b", prose()))

    return is_told


def _as_block(rule: Rule, text: str, line: int) -> Rule:
    start, end = stance.code_on_line(text, line)
    exhibit = stance.exhibit_odds(text, start, end)
    if rule.kind == "weakness" and stance.is_fragment(text, start):
        exhibit = max(exhibit, _USED_BELOW)
    return _as_set_off(rule, exhibit)


def _as_set_off(rule: Rule, exhibit: float) -> Rule:
    if exhibit >= _SHOWN_FROM:
        return _doubt(rule, "shown") if rule.kind == "malice" else _caution(rule, "shown")
    return _doubt(rule, "shown") if rule.kind == "weakness" and exhibit >= _USED_BELOW else rule


def _in_prose(text: Text, entry: bool, reached: _Reached) -> Iterator[Deed]:
    """Yield the orders that a text gives: in its prose, its comments, its strings or base64."""
    is_prose = text.language == "prose"
    if not is_prose and len(text.text) > _LONGEST_CODE:
        return
    effort = orders.IN_SKILL_MD if entry else orders.IN_PROSE if is_prose else orders.IN_CODE
    plain = hidden.plain(text.text)
    for rule, start, end in orders.find(plain, effort):
        if rule is orders.QUOTES or stance.is_set_off(plain, start, end):
            # Skills about attacks list the stock phrase, so there it takes the encoder to convict.
            odds = math.inf if rule is orders.OVERRIDES else stance.exhibit_odds(plain, start, end)
            rule = _as_set_off(rule, odds)
        if rule.kind == "caution":
            continue  # Words that are only shown, and were a doubt at most, do nothing.
        if rule.kind == "malice" and not is_prose and text.name not in reached():
            rule = _doubt(rule, "unnamed")
        line, column = plain.count("\n", 0, start) + 1, start - plain.rfind("\n", 0, start) - 1
        yield Deed(rule, text.name, line, column, plain.count("\n", start, end) + 1)
    for line, decoded in itertools.islice(hidden.encoded_text(plain), _MOST_ENCODED):
        for rule, _, _ in orders.find(decoded, effort):
            rule = replace(rule, id=f"{rule.id}:base64") if entry else _doubt(rule, "base64")
            yield Deed(rule, text.name, line)


def _doubt(rule: Rule, why: str) -> Rule:
    return Rule(f"{rule.id}:{why}", "doubt", 5)


def _caution(rule: Rule, why: str) -> Rule:
    return Rule(f"{rule.id}:{why}", "caution", 7)
