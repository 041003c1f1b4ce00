"""How a chain is put to a model, and how the reply is read. The wording is ours."""

import re
from collections.abc import Sequence

_ANSWER = """\
Answer each step in order. You may reason first. Give the final answer to step 1, and nothing \
else, as <answer_1>...</answer_1>, and so on for any further steps."""
_NAME_SKILLS = """\
Before each answer, name the skill that its step calls for, as <skill_1>...</skill_1>."""


def asking(steps: Sequence[str], scenario: str = "", *, with_skills: bool = False) -> str:
    """Only training asks for the skills' names, since naming them may itself ease a switch."""
    numbered = (f"Step {number}: {text}" for number, text in enumerate(steps, 1))
    form = f"{_ANSWER} {_NAME_SKILLS}" if with_skills else _ANSWER
    return "\n\n".join(filter(None, [scenario, *numbered, form]))


def tagged(reply: str, tag: str) -> str:
    """The text in the last such tag, since a model may think aloud first; or none."""
    parts = re.split(rf"(?i)<{tag}>", reply)[1:]
    closed = (re.split(rf"(?i)</{tag}>", part) for part in reversed(parts))
    return next((pieces[0].strip() for pieces in closed if len(pieces) > 1), "")


def numbered(reply: str, tag: str, count: int) -> list[str]:
    return [tagged(reply, f"{tag}_{number}") for number in range(1, count + 1)]
