"""The shape of a skill's body: how long it is, how it is laid out, and in what language."""

import re
from typing import Literal, NamedTuple

from skillmill.core.languages import language_of
from skillmill.core.tokens import estimate_tokens

SizeClass = Literal["compact", "standard", "detailed", "comprehensive"]

# Each class starts at this many tokens. The Agent Skills specification advises under 5,000.
_SIZE_CLASSES: tuple[tuple[int, SizeClass], ...] = (
    (5000, "comprehensive"),
    (2000, "detailed"),
    (800, "standard"),
    (0, "compact"),
)

_FENCE = re.compile(r"\n[ \t>]*+(?:(?:[-*]|\d++\.) )?(`{3,}+|~{3,}+)([^\n]*)")
_STEP = re.compile(
    r"\n {0,3}(?:#{1,6} +)?(?:\*\*)?"
    r"(?:\d{1,3}(?:[.)][ *]|、)|(?i:step|étape|schritt|paso|шаг|步[骤驟]|ステップ) ?\d"
    r"|第[\d一二三四五六七八九十]{1,3}步)"
)


class Profile(NamedTuple):
    tokens: int
    size_class: SizeClass
    steps: int
    examples: int
    language: str


def profile(body: str) -> Profile:
    tokens = estimate_tokens(body)
    prose, code_blocks = _without_code(body)
    return Profile(
        tokens=tokens,
        size_class=next(name for least, name in _SIZE_CLASSES if tokens >= least),
        steps=len(_STEP.findall(prose)),
        examples=code_blocks,
        language=language_of(prose),
    )


def _without_code(body: str) -> tuple[str, int]:
    """Cut out fenced code blocks, and count them. Only a fence as long, and bare, closes one."""
    text = "\n" + body
    kept, start, blocks, opener = [], 0, 0, ""
    for line in _FENCE.finditer(text):
        fence, info = line.groups()
        if not opener and "`" not in info:
            kept.append(text[start : line.start()])
            blocks, opener = blocks + 1, fence
        elif opener and fence.startswith(opener) and not info.strip():
            start, opener = line.end(), ""
    if not opener:
        kept.append(text[start:])
    return "".join(kept), blocks
