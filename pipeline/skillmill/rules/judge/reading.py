"""What the LLM is shown of a skill: all that can be run, and some of what is there to be read."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from skillmill.core.skill import Skill
from skillmill.core.tokens import estimate_tokens
from skillmill.models.llm.messages import inert
from skillmill.rules.judge.references import references
from skillmill.rules.judge.scans import Evidence
from skillmill.rules.safety.credentials import POSSIBLE, redact
from skillmill.rules.safety.files.bundle import open_bundle, stored_files

_TOKENS_IN_DOUBT = 50_000
"""For a skill with a doubt that only the reading of all its files can clear."""
_SHORTEST_OPENING_TOKENS = 100
_LINES_AROUND = 5
_FILES_LISTED = 8
_LISTING = "(bundled too, and not shown whole)"


@dataclass(frozen=True)
class Reading:
    sections: list[tuple[str, str]]
    """What is sent, under its heading and in order. The SKILL.md is first."""
    texts: dict[str, str]
    """The whole of each text that any of is sent, by name, to find a quotation's line in."""
    unsent: list[str]
    """The files of which some text is left out."""
    doubts_in_view: list[Evidence]
    """Those of the scan's doubts that are about nothing but text which is sent."""


def read(skill: Skill, findings: Sequence[Evidence], prose_tokens: int) -> Reading:
    """Choose what to send. References get what the SKILL.md leaves of `prose_tokens`."""
    doubts = [finding for finding in findings if finding.risk == "suspect"]
    # The scan quotes only a rule's first few doubts, so one that recurs may lie in any file.
    recurring = {rule for rule, count in Counter(d.rule for d in doubts).items() if count > 1}
    main, *_ = every = open_bundle(stored_files(skill)).texts
    doubted = {doubt.file for doubt in doubts}
    optional = dict.fromkeys(text for text in references(every) if text.file not in doubted)
    room = max(prose_tokens, _TOKENS_IN_DOUBT if recurring else 0) - estimate_tokens(main.text)

    sections, texts, copies, cut = [], {}, [], []
    whole: dict[str, str] = {}
    for text in (*(text for text in every if text not in optional), *optional):
        if text.text in whole:
            copies.append(f"{text.name}, the same as {whole[text.text]}")
            continue
        size = estimate_tokens(text.text) if text in optional else None
        if size is None or size <= room:
            texts[text.name], whole[text.text] = shown(text.text), text.name
            sections.append((text.name, texts[text.name]))
        else:
            cut.append(text)
            share = room / size if room >= _SHORTEST_OPENING_TOKENS else 0
            flagged = {finding.line for finding in findings if finding.file == text.name}
            if share or flagged:
                texts[text.name] = shown(text.text)
                excerpt = _excerpt(texts[text.name], share, flagged)
                sections.append((f"{text.name} (in part)", excerpt))
        room -= size or 0

    sizes = [f"{text.name}, {len(text.text):,} characters" for text in cut]
    if listed := [*_first_few(sizes), *_first_few(copies)]:
        sections.insert(1, (_LISTING, shown("\n".join(listed))))
    unmasked = (doubt for doubt in doubts if not doubt.rule.startswith(POSSIBLE))
    in_view = [doubt for doubt in unmasked if not (cut and doubt.rule in recurring)]
    return Reading(sections, texts, sorted({text.file for text in cut}), in_view)


def shown(text: str) -> str:
    return inert(redact(text))


def _excerpt(text: str, share: float, flagged: Iterable[int]) -> str:
    """A share of the text from its start, and the lines around those that the scan flagged."""
    lines, pieces = text.split("\n"), [text[: int(len(text) * share)]]
    for number in sorted(flagged):
        pieces.append("\n".join(lines[max(number - 1 - _LINES_AROUND, 0) : number + _LINES_AROUND]))
    return "".join(f"{piece}\n[...]\n" for piece in pieces)


def _first_few(lines: Sequence[str]) -> list[str]:
    more = len(lines) - _FILES_LISTED
    return [*lines[:_FILES_LISTED], f"and {more:,} more"] if more > 0 else list(lines)
