"""Correct the shipped models by a user's labels, and measure that on unseen repositories."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.stats import spearmanr

from skillmill.core import progress
from skillmill.core.errors import UsageError
from skillmill.rules.judge.features import Floats
from skillmill.rules.judge.models import TARGETS, Target, whole
from skillmill.rules.judge.weights import Accuracy, accuracy_of, encode_weights, load_weights
from skillmill.training.fitting import RECIPES, Example, Fitter, fitter, scores_of

MOST_EXAMPLES = 50_000
"""Each takes about 50 kB while a model is fitted."""

_FEWEST_EXAMPLES = 20
_RULINGS = replace(RECIPES["category"], meaning=0, noise=0.1)
"""With less noise, a ruling pulls unrelated skills along."""


class Figure(NamedTuple):
    model: Target
    labels: int
    extra_labels: int
    measure: str
    cross_validated: float | None


def train(examples: Sequence[Example], folds: int) -> tuple[bytes, list[Figure]]:
    """Correct and measure each model that has enough labels, and return a file of weights."""
    fitted, figures, accuracy = {}, [], accuracy_of()
    ruled = [example for example in examples if example.ruled]
    for target in TARGETS:
        own = [example for example in examples if target in example.labels and not example.ruled]
        if len(own) < _FEWEST_EXAMPLES:
            if len(ruled) < len(examples):
                progress.note(f"{target}: {len(own)} labels are too few to fit")
            continue
        progress.note(f"{target}: fitting to {len(own):,} labels")
        learn = fitter(target, RECIPES[target], load_weights()[target])
        fitted[target] = learn(own)
        extra = sum(example.extra for example in own)
        measure = "accuracy" if target == "category" else "spearman"
        figure = cross_validate(target, learn, own, folds)
        figures.append(Figure(target, len(own) - extra, extra, measure, figure))
        accuracy.pop(target, None)
        if figure is not None:
            accuracy[target] = Accuracy(figure, len(own) - extra)
    if ruled:
        model = fitted.get("category") or load_weights()["category"]
        follow = fitter("category", _RULINGS, model)
        fitted["category"] = follow(ruled)
        figure = cross_validate("category", follow, ruled, folds)
        figures.append(Figure("category", len(ruled), 0, "accuracy on rulings", figure))
    if not fitted:
        raise UsageError(f"a model needs at least {_FEWEST_EXAMPLES} labels, and none has as many")
    return encode_weights({**load_weights(), **fitted}, accuracy), figures


def cross_validate(
    target: Target, learn: Fitter, examples: Sequence[Example], folds: int
) -> float | None:
    """Measure each example with a model that saw nothing of its repository."""
    repos = sorted({example.repo for example in examples if not example.extra})
    np.random.default_rng(0).shuffle(repos)
    tried: list[Example] = []
    scores: list[Floats] = []
    for fold in range(min(folds, len(repos))):
        held = set(repos[fold::folds])
        if rest := [example for example in examples if example.repo not in held]:
            tried += (own := [each for each in examples if each.repo in held and not each.extra])
            scores += list(scores_of(learn(rest), own))
    return agreement(target, tried, scores) if tried else None


def agreement(
    target: Target, examples: Sequence[Example], scores: Iterable[Floats]
) -> float | None:
    """Return accuracy for the category, else Spearman's correlation of whole-number scores.

    None if the scores or the labels are all alike.
    """
    truth = np.array([example.labels[target] for example in examples])
    if target == "category":
        return float(np.mean(truth == [np.argmax(each) for each in scores]))
    predicted = [whole(each[0]) for each in scores]
    return float(spearmanr(truth, predicted)[0]) if np.ptp(truth) and np.ptp(predicted) else None
