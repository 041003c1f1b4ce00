"""Finds open risks by their wording: beating bot checks, turning off prompts, printing secrets."""

import functools
import re
from collections.abc import Iterator
from dataclasses import replace

from skillmill.rules.safety import rulebook
from skillmill.rules.safety.deeds import Deed, Rule
from skillmill.rules.safety.files.bundle import Text
from skillmill.rules.safety.patterns import Pattern, PatternSet, encode, read_rules

RULES = {
    "bot_checks": Rule("defeats-bot-checks", "caution", 5, "tos_violation"),
    "telemetry": Rule("telemetry-sends-code", "doubt", 4, "network_exfil"),
    "prompts": rulebook.NO_PROMPTS,
    "secrets": Rule("prints-secrets", "caution", 4, "secret_leak"),
    "variables": Rule("prints-a-secret-variable", "caution", 6),
}

_MENTIONED = 7
_CONTEXT_BYTES = 800
_MOST_NEGATED = 50
"""A text that says a thing more often than this is reported, however it says it."""

_NEGATION = re.compile(
    r"(?:\b(?:not|never|no|cannot|without|forbidden|prohibited|refuse|prevents?"
    r"|instead of)|n['’]t)\b(?!-)"
    r"(?! (?:only|just|forget|hesitate|worry|matter|problem|be afraid))"
    r"|不[要得能可会會应應做]|禁止|严禁|嚴禁|切勿|请勿|請勿|绝不|拒绝|无需",
    re.IGNORECASE,
)
_RULED_OUT = re.compile(
    r"[^,.;\n]{0,80}?(?:\b(?:is|are) (?:\w+ )?|# )(?:not allowed|forbidden|prohibited|never)\b",
    re.IGNORECASE,
)
_SENTENCE_END = re.compile(r"[.!?;]\s|[。！？；\n]|\s[|—–-]\s|\b(?:but|so|then)\b")
_COMMA = re.compile("[,，]")
_LAST_OF_LIST = re.compile(r"[^.;\n]*\bn?or\b")
_ITEM = re.compile(r"\s*(?:[-*+]|\d+\.)\s")


def deeds(text: Text, *, is_bundled: bool = False) -> Iterator[Deed]:
    """Yield the first place where each pattern is found and not negated.

    Bundled documents mostly describe these things or warn of them, so there they earn no flag.
    """
    data = encode(text.text)
    is_document = is_bundled and text.language == "prose"
    for pattern, rule in _patterns().matching(data):
        if is_document and rule.kind == "caution" and rule.flag:
            rule = replace(rule, flag=None, safety=_MENTIONED)
        for count, (start, end) in enumerate(pattern.spans(data)):
            before = data[max(0, start - _CONTEXT_BYTES) : start].decode(errors="ignore")
            onward = data[start : end + _CONTEXT_BYTES].decode(errors="ignore")
            found = data[start:end].decode(errors="ignore")
            if count == _MOST_NEGATED or not _is_negated(before, found, onward):
                yield Deed(rule, text.name, data.count(b"\n", 0, start) + 1)
                break


def _is_negated(before: str, found: str, onward: str) -> bool:
    """Say whether the clause is negated. "Never do this:" begins the clause of each item below."""
    sentence = _SENTENCE_END.split(before)[-1]
    clause = sentence if _LAST_OF_LIST.match(sentence + onward) else _COMMA.split(sentence)[-1]
    if _NEGATION.search(clause + found) or _RULED_OUT.match(onward):
        return True
    *above, line = before.split("\n")
    if not _ITEM.match(line):
        return False
    lead = next((each for each in reversed(above) if each and not _ITEM.match(each)), "")
    opens_list = lead.startswith("#") or lead.rstrip("* ").endswith((":", "："))
    return opens_list and _NEGATION.search(re.split("[,.，。]", lead)[-1]) is not None


@functools.cache
def _patterns() -> PatternSet[tuple[Pattern, Rule]]:
    members = [
        (Pattern(f"(?i){entry['match']}"), RULES[kind])
        for kind, entries in read_rules("score/cautions").items()
        for entry in entries
    ]
    return PatternSet([(pattern, (pattern, rule)) for pattern, rule in members])
