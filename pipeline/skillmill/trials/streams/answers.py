"""ContinualSkillBench's three scorers of short answers: `exact_match`, `numeric` and `f1`."""

import json
import re
import string
from collections import Counter
from typing import NamedTuple

from skillmill.trials.streams.steps import Step
from skillmill.trials.verdicts import Verdict, shortened

_KEYS = ("answer", "final_answer", "short_answer", "response", "submission", "solution")
_NO_PUNCTUATION = str.maketrans("", "", string.punctuation)
_ARTICLES = ("a", "an", "the")
_QUOTED = 2000


class Mark(NamedTuple):
    verdict: Verdict
    feedback: str
    """What the agent is told, besides its score."""


def marked(reward: float, feedback: str, failure: str = "wrong_values") -> Mark:
    explained = Verdict(reward, failure, shortened(feedback))
    return Mark(Verdict(1, None, None) if reward == 1 else explained, feedback)


def mark_answer(step: Step, output: str) -> Mark:
    """The feedback gives the right answer, but only to an agent that gave one."""
    try:
        found = json.loads(output)
        values = (str(found[key]).strip() for key in _KEYS if found.get(key) is not None)
        given = next(filter(None, values)).encode(errors="replace").decode()
    except (ValueError, RecursionError, AttributeError, StopIteration):
        return marked(0, f"{step.output} is not a JSON object with an `answer`.", "format")
    feedback = f"Your answer: {given[:_QUOTED]}\nExpected: {step.answer}"
    return marked(score_answer(step, given), feedback)


def score_answer(step: Step, given: str) -> float:
    if step.scorer == "f1":
        return round(_f1(given, step.answer), 4)
    if step.scorer == "numeric":
        return float(_is_close(given, step.answer, step.numeric_tolerance))
    return float(_is_same(given, step.answer))


def _is_same(*texts: str) -> bool:
    given, gold = (re.sub(r"[,.;:]", " ", text.lower()).split() for text in texts)
    return given == gold


def _is_close(given: str, gold: str, tolerance: float) -> bool:
    try:
        found, wanted = (float(re.sub(r"[,$%]", "", text)) for text in (given, gold))
    except ValueError:
        return _is_same(given, gold)
    return abs(wanted - found) / max(abs(wanted), 1e-12) <= tolerance


def _f1(*texts: str) -> float:
    words = (text.lower().translate(_NO_PUNCTUATION).split() for text in texts)
    given, gold = (Counter(word for word in each if word not in _ARTICLES) for each in words)
    both = given.total() + gold.total()
    return 2 * (given & gold).total() / both if both else 1.0
