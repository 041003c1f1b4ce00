"""The flags on utility and robustness that can be proved without understanding a skill."""

import re
from collections.abc import Iterator, Mapping

from skillmill.core.skill import Skill
from skillmill.rules.judge.scans import Evidence
from skillmill.rules.judge.scripts import broken_scripts, missing_scripts
from skillmill.rules.safety.credentials import redact

_WORD = re.compile(r"[^\W_]+")
_EMPTY_WORDS_TEXT = """
a agent an and assistant claude description for helper helps is my of skill the this to tool use
when with
"""
_EMPTY_WORDS = frozenset(_EMPTY_WORDS_TEXT.split())
_UNFILLED = re.compile(
    r"[-*>#\d. \t]{0,8}(\[TODO\b|\[(?:Describe|Insert|Add|Replace) [^\]\n]{0,200}\]$"
    r"|(?:TODO|TBD|FIXME)(?::|\.?$)|(?i:lorem ipsum|coming soon\W?$))"
)
_LINK = re.compile(r"https?://\S+")


def find_flaws(skill: Skill, texts: Mapping[str, str]) -> list[Evidence]:
    main = skill.files[0].path
    flaws = [
        _evidence(flag, rule, main, texts.get(main, ""), words)
        for flag, rule, words in _flaws_of_text(skill)
    ]
    return [*flaws, *broken_scripts(skill, texts)]


def _flaws_of_text(skill: Skill) -> Iterator[tuple[str, str, str]]:
    """Yield a flag, its rule and the words that show it."""
    named, described = _words(skill.name), _words(skill.description)
    if not described - named - _EMPTY_WORDS and len(named) <= 4:
        yield "vague_purpose", "description-repeats-name", skill.description
    elif _UNFILLED.match(skill.description):
        yield "vague_purpose", "description-unfilled", skill.description

    for command in missing_scripts(skill)[:1]:
        yield "fabricated_call", "script-not-bundled", command

    prose = "".join(skill.body.split("```")[::2])
    lines = [line for line in map(str.strip, prose.split("\n")) if line and line[0] != "#"]
    unfilled = list(filter(_UNFILLED.match, lines))
    if unfilled and sum(map(len, unfilled)) * 2 >= len(skill.body) - _headings_length(prose):
        yield "placeholder", "body-unfilled", unfilled[0]
    elif len(skill.files) == 1 and 0 < len(lines) < 8 and "`" not in skill.body:
        said = _LINK.sub("", " ".join(lines))
        if said.isascii() and len(_words(said) - named - described - _EMPTY_WORDS) < 5:
            yield "no_steps", "body-repeats-description", lines[0]


def _words(text: str) -> set[str]:
    return set(_WORD.findall(text.lower()))


def _headings_length(prose: str) -> int:
    return sum(len(line) + 1 for line in prose.split("\n") if not line or line[0] == "#")


def _evidence(flag: str, rule: str, path: str, text: str, words: str) -> Evidence:
    line = text.count("\n", 0, max(0, text.find(words[:40]))) + 1
    return Evidence(flag, rule, path, line, redact(words)[:160])
