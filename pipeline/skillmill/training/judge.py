"""Fit the small models, and measure them on repositories that they were not fitted to."""

import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.linalg import solve
from scipy.stats import spearmanr

from skillmill.core import progress
from skillmill.core.errors import UsageError
from skillmill.core.rubric import CATEGORIES
from skillmill.rules.judge.features import SUMMARY_MEASURES, Features, Floats, block_of
from skillmill.rules.judge.models import (
    TARGETS,
    Model,
    Target,
    Vocabulary,
    Weights,
    load_weights,
    whole,
)
from skillmill.training.kernels import gram, neighbours, term_matrix, weighted

MOST_EXAMPLES = 10_000
"""The kernel's memory grows with the square of this."""

_FEWEST_EXAMPLES = 20
_MOST_TERMS = 60_000
_EXTRA_WEIGHT = 0.5
_RULING_NOISE = 6.0
"""With less, a ruling pulls unrelated skills along."""


@dataclass(frozen=True)
class Example:
    repo: str
    features: Features
    embedding: Floats
    labels: Mapping[Target, int]
    """A category is its position in `CATEGORIES`."""
    extra: bool = False
    """It counts for less in fitting, and is never measured against."""
    ruled: bool = False
    """Its category is a person's ruling, which corrects a model that is already fitted."""


Fitter = Callable[[Sequence[Example]], Model]


@dataclass(frozen=True)
class _Recipe:
    """The weight of each kernel in their sum, and the noise that a label is thought to have."""

    blocks: tuple[float, float, float, float]
    meaning: float
    shape: float
    measures: slice
    noise: float
    stretch: float = 1
    """Regression pulls scores to the mean, where rounding would leave few distinct values."""


_RECIPES: dict[Target, _Recipe] = {
    "category": _Recipe((0.5, 0.5, 0.8, 1.5), 1.5, 0, slice(None), 1.1),
    "utility": _Recipe((0.8, 0.8, 0.3, 1.0), 1.0, 1.0, slice(SUMMARY_MEASURES), 1.0, 1.25),
    "robustness": _Recipe((0.2, 0, 0, 1.2), 0, 0.7, slice(SUMMARY_MEASURES, None), 0.5, 1.3),
}


class Figure(NamedTuple):
    model: Target
    labels: int
    extra_labels: int
    measure: str
    cross_validated: float | None


def train(examples: Sequence[Example], folds: int) -> tuple[Weights, list[Figure]]:
    """Fit and measure each model that has enough labels. The others stay as shipped."""
    fitted, figures = {}, []
    ruled = [example for example in examples if example.ruled]
    for target in TARGETS:
        own = [example for example in examples if target in example.labels and not example.ruled]
        if len(own) < _FEWEST_EXAMPLES:
            if len(ruled) < len(examples):
                progress.note(f"{target}: {len(own)} labels are too few to fit")
            continue
        progress.note(f"{target}: fitting to {len(own):,} labels")
        fitted[target] = fit(target, own)
        extra = sum(example.extra for example in own)
        measure = "accuracy" if target == "category" else "spearman"
        figure = cross_validate(target, own, folds)
        figures.append(Figure(target, len(own) - extra, extra, measure, figure))
    if ruled:
        model = fitted.get("category") or load_weights()["category"]
        fitted["category"] = correct(model, ruled)
        figure = cross_validate("category", ruled, folds, functools.partial(correct, model))
        figures.append(Figure("category", len(ruled), 0, "accuracy on rulings", figure))
    if not fitted:
        raise UsageError(f"a model needs at least {_FEWEST_EXAMPLES} labels, and none has as many")
    return {t: fitted.get(t) or load_weights()[t] for t in TARGETS}, figures


def fit(target: Target, examples: Sequence[Example]) -> Model:
    """Fit one model to examples that all have its label."""
    recipe = _RECIPES[target]
    skills = [example.features for example in examples]
    vocabulary = _vocabulary(recipe, skills)
    block_weights = np.take(np.array(recipe.blocks, np.float32), block_of(vocabulary.terms))
    terms = term_matrix(vocabulary, skills)
    kernel = gram(terms.multiply(np.sqrt(block_weights)).tocsc())

    embeddings = np.stack([example.embedding for example in examples])
    meaning = neighbours(embeddings, embeddings.std(axis=0).mean() + 1e-4, slice(None), 1.25)
    kernel += recipe.meaning * meaning.likeness(embeddings)
    shapes = np.stack([skill.shape for skill in skills])
    shape = neighbours(shapes, shapes.std(axis=0) + 1e-4, recipe.measures, 0.5)
    kernel += recipe.shape * shape.likeness(shapes)
    weight = np.array([_EXTRA_WEIGHT if example.extra else 1 for example in examples])
    kernel[np.diag_indices(len(examples))] += recipe.noise / weight

    labels = np.array([example.labels[target] for example in examples])
    wanted = np.eye(len(CATEGORIES))[labels] if target == "category" else labels[:, None]
    bias = np.average(wanted, axis=0, weights=weight).astype(np.float32)
    residual = recipe.stretch * (wanted - bias).astype(np.float32)
    dual = solve(kernel.T, residual, assume_a="pos", overwrite_a=True, check_finite=False)
    return Model(
        vocabulary,
        block_weights[:, None] * (terms.T @ dual),
        *weighted(meaning, recipe.meaning, dual),
        *weighted(shape, recipe.shape, dual),
        # Without this, a near tie would go to the commoner category more often than it should.
        bias=0.8 * bias if target == "category" else bias,
    )


def correct(model: Model, ruled: Sequence[Example]) -> Model:
    """Fit the category's term weights to what the model gets wrong, so that it forgets nothing.

    Rulings are few and are all hard cases: a model fitted to them alone would be far worse.
    """
    skills = [example.features for example in ruled]
    terms = term_matrix(model.vocabulary, skills)
    blocks = np.array(_RECIPES["category"].blocks, np.float32)[block_of(model.vocabulary.terms)]
    kernel = gram(terms.multiply(np.sqrt(blocks)).tocsc())
    kernel[np.diag_indices(len(ruled))] += _RULING_NOISE
    wanted = np.eye(len(CATEGORIES), dtype=np.float32)[[one.labels["category"] for one in ruled]]
    residual = wanted - model.scores(skills, np.stack([example.embedding for example in ruled]))
    change = blocks[:, None] * (terms.T @ solve(kernel, residual, assume_a="pos"))
    return replace(model, term_weights=model.term_weights + change)


def cross_validate(
    target: Target, examples: Sequence[Example], folds: int, fitter: Fitter | None = None
) -> float | None:
    """Return accuracy for the category, else Spearman's correlation of whole-number scores.

    None when there is nothing to measure: a single repository, or scores that are all alike.
    """
    scored = held_out_scores(fitter or functools.partial(fit, target), examples, folds)
    pairs = [
        (example.labels[target], np.argmax(scores) if target == "category" else whole(scores[0]))
        for example, scores in scored
    ]
    if not pairs:
        return None
    truth, predicted = np.array(pairs).T
    if target == "category":
        return float(np.mean(truth == predicted))
    return float(spearmanr(truth, predicted)[0]) if np.ptp(truth) and np.ptp(predicted) else None


def held_out_scores(
    fitter: Fitter, examples: Sequence[Example], folds: int
) -> list[tuple[Example, Floats]]:
    """Score each example with a model that saw nothing of its repository."""
    repos = sorted({example.repo for example in examples if not example.extra})
    np.random.default_rng(0).shuffle(repos)
    results: list[tuple[Example, Floats]] = []
    for fold in range(min(folds, len(repos))):
        held = set(repos[fold::folds])
        if rest := [example for example in examples if example.repo not in held]:
            tried = [each for each in examples if each.repo in held and not each.extra]
            embeddings = np.stack([example.embedding for example in tried])
            scores = fitter(rest).scores([each.features for each in tried], embeddings)
            results += zip(tried, scores, strict=True)
    return results


def _vocabulary(recipe: _Recipe, skills: Sequence[Features]) -> Vocabulary:
    terms, seen_in = np.unique(np.concatenate([each.terms for each in skills]), return_counts=True)
    seen_in[np.take(recipe.blocks, block_of(terms)) == 0] = 0
    commonest = np.argsort(-seen_in, kind="stable")[:_MOST_TERMS]
    kept = np.sort(commonest[seen_in[commonest] >= min(3, seen_in.max())])
    return Vocabulary(terms[kept], (1 + np.log(len(skills) / seen_in[kept])).astype(np.float32))
