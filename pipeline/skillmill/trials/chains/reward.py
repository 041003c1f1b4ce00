"""Skill²-Bench's training reward."""

import functools
from collections.abc import Mapping, Sequence
from os import PathLike
from statistics import fmean
from typing import Any

from pydantic import ValidationError

from skillmill.core.errors import UsageError
from skillmill.core.text import read_file
from skillmill.models.encoders import Vectors, default_encoder
from skillmill.trials.chains.entropy import Scale
from skillmill.trials.chains.prompts import numbered
from skillmill.trials.chains.questions import Question

_ANSWERS, _SKILLS = 0.7, 0.3
_LABEL_TOKENS = 32


def chain_reward(
    completions: Sequence[str | Sequence[Mapping[str, Any]]],
    steps: Sequence[Sequence[Mapping[str, Any]]],
    *,
    scale: str | PathLike[str],
    **unused: Any,
) -> list[float]:
    """Reward replies to the chains of `skillmill eval chains`, each from 0 to 1.

    A reply earns 0.7 times its mean score over the steps. It earns up to 0.3 more as the skills
    that it names come near to the true ones in their entropy's rank among the chains.

    TRL's `GRPOTrainer` passes `completions`, as text or as messages, and the column `steps` of
    chains.jsonl. Bind `scale`, the path of the scale.json beside it, with `functools.partial`.
    """
    known = _read_scale(scale)
    rewards = []
    for completion, given in zip(completions, steps, strict=True):
        reply = completion if isinstance(completion, str) else completion[-1].get("content") or ""
        questions = [Question.model_validate(step) for step in given]
        answers = numbered(reply, "answer", len(questions))
        score = fmean(map(Question.score, questions, answers))
        rewards.append(_ANSWERS * score + _SKILLS * _nearness(reply, questions, known))
    return rewards


def _read_scale(file: str | PathLike[str]) -> Scale:
    try:
        return Scale.model_validate_json(read_file(file, "the scale"))
    except ValidationError:
        raise UsageError(f"{file} is not the scale.json that `eval chains` wrote") from None


def _nearness(reply: str, questions: Sequence[Question], scale: Scale) -> float:
    labels = [question.label for question in questions]
    if unknown := set(labels) - set(scale.labels):
        raise UsageError(f"the scale is of other chains: it lacks the label {min(unknown)}")
    named = numbered(reply, "skill", len(labels))
    if not all(named):
        return 0
    guessed = [_nearest(name, tuple(scale.labels)) for name in named]
    return 1 - abs(scale.quantile(scale.entropy(guessed)) - scale.quantile(scale.entropy(labels)))


def _nearest(name: str, labels: tuple[str, ...]) -> str:
    if name in labels:
        return name
    [vector] = default_encoder().encode([name], _LABEL_TOKENS)
    return labels[int((_vectors(labels) @ vector).argmax())]


@functools.cache
def _vectors(labels: tuple[str, ...]) -> Vectors:
    return default_encoder().encode(labels, _LABEL_TOKENS)
