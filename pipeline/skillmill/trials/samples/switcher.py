"""`scripted/switching`: knows the answers of `sample:switching`, but slips after some switches."""

import functools
import re

from skillmill.trials.chains import fusing, prompts
from skillmill.trials.chains.questions import LONGEST, Question, file_named, read_questions

_SLIPS = {
    ("planning", "table lookup"),
    ("planning", "reading records"),
    ("arithmetic", "scheduling"),
}
"""It is wrong whenever this label follows this domain, which is an entropy of 1.1 / 0.6."""


def reply(prompt: str) -> str:
    questions = list(filter(None, prompts.numbered(prompt, "question", LONGEST)))
    if prompt.startswith(fusing.CHECK):
        return _tags("verdict", ["ok"] * len(questions))
    if prompt.startswith(fusing.FUSE):
        later = (f"Your last answer opens this envelope. {text}" for text in questions[1:])
        scenario = "<scenario>A treasure hunt leads through sealed envelopes.</scenario>"
        return scenario + _tags("step", [questions[0], *later])
    answers, before = [], ""
    for text in re.findall(r"(?m)^Step \d+: (.*)", prompt):
        known = next((one for one in _sample() if one.question in text), None)
        right = known and (before, known.label) not in _SLIPS
        answers.append(known.answer if known and right else "I cannot tell")
        before = known.domain if known else ""
    return _tags("answer", answers)


def _tags(tag: str, texts: list[str]) -> str:
    return "\n".join(f"<{tag}_{n}>{text}</{tag}_{n}>" for n, text in enumerate(texts, 1))


@functools.cache
def _sample() -> list[Question]:
    return read_questions(file_named("sample:switching"))
