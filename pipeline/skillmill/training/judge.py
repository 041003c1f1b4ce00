"""Fit the small models, and measure them on repositories that they were not fitted to."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import solve
from scipy.sparse import csr_array
from scipy.stats import spearmanr

from skillmill.core import progress
from skillmill.core.errors import UsageError
from skillmill.core.rubric import CATEGORIES
from skillmill.rules.judge.features import SUMMARY_MEASURES, Features, Floats, block_of
from skillmill.rules.judge.models import (
    REACH,
    TARGETS,
    Model,
    Neighbours,
    Target,
    Vocabulary,
    Weights,
    load_weights,
    whole,
)

MOST_EXAMPLES = 10_000
"""The kernel's memory grows with the square of this."""

_FEWEST_EXAMPLES = 20
_MOST_TERMS = 60_000
_EXTRA_WEIGHT = 0.5


@dataclass(frozen=True)
class Example:
    repo: str
    features: Features
    embedding: Floats
    labels: Mapping[Target, int]
    """A category is its position in `CATEGORIES`."""
    extra: bool = False
    """It counts for less in fitting, and is never measured against."""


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
    for target in TARGETS:
        own = [example for example in examples if target in example.labels]
        if len(own) < _FEWEST_EXAMPLES:
            progress.note(f"{target}: {len(own)} labels are too few to fit")
            continue
        progress.note(f"{target}: fitting to {len(own):,} labels")
        fitted[target] = fit(target, own)
        extra = sum(example.extra for example in own)
        measure = "accuracy" if target == "category" else "spearman"
        figure = cross_validate(target, own, folds)
        figures.append(Figure(target, len(own) - extra, extra, measure, figure))
    if not fitted:
        raise UsageError(f"a model needs at least {_FEWEST_EXAMPLES} labels, and none has as many")
    return {t: fitted.get(t) or load_weights()[t] for t in TARGETS}, figures


def fit(target: Target, examples: Sequence[Example]) -> Model:
    """Fit one model to examples that all have its label."""
    recipe = _RECIPES[target]
    skills = [example.features for example in examples]
    vocabulary = _vocabulary(recipe, skills)
    block_weights = np.take(np.array(recipe.blocks, np.float32), block_of(vocabulary.terms))
    terms = _term_matrix(vocabulary, skills)
    kernel = _gram(terms.multiply(np.sqrt(block_weights)).tocsc())

    embeddings = np.stack([example.embedding for example in examples])
    meaning = _neighbours(embeddings, embeddings.std(axis=0).mean() + 1e-4, slice(None), 1.25)
    kernel += recipe.meaning * meaning.likeness(embeddings)
    shapes = np.stack([skill.shape for skill in skills])
    shape = _neighbours(shapes, shapes.std(axis=0) + 1e-4, recipe.measures, 0.5)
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
        *_weighted(meaning, recipe.meaning, dual),
        *_weighted(shape, recipe.shape, dual),
        # Without this, a near tie would go to the commoner category more often than it should.
        bias=0.8 * bias if target == "category" else bias,
    )


def cross_validate(target: Target, examples: Sequence[Example], folds: int) -> float | None:
    """Return accuracy for the category, else Spearman's correlation of whole-number scores.

    None when there is nothing to measure: a single repository, or scores that are all alike.
    """
    pairs = [
        (example.labels[target], np.argmax(scores) if target == "category" else whole(scores[0]))
        for example, scores in held_out_scores(target, examples, folds)
    ]
    if not pairs:
        return None
    truth, predicted = np.array(pairs).T
    if target == "category":
        return float(np.mean(truth == predicted))
    return float(spearmanr(truth, predicted)[0]) if np.ptp(truth) and np.ptp(predicted) else None


def held_out_scores(
    target: Target, examples: Sequence[Example], folds: int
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
            scores = fit(target, rest).scores([each.features for each in tried], embeddings)
            results += zip(tried, scores, strict=True)
    return results


def _vocabulary(recipe: _Recipe, skills: Sequence[Features]) -> Vocabulary:
    terms, seen_in = np.unique(np.concatenate([each.terms for each in skills]), return_counts=True)
    seen_in[np.take(recipe.blocks, block_of(terms)) == 0] = 0
    commonest = np.argsort(-seen_in, kind="stable")[:_MOST_TERMS]
    kept = np.sort(commonest[seen_in[commonest] >= min(3, seen_in.max())])
    return Vocabulary(terms[kept], (1 + np.log(len(skills) / seen_in[kept])).astype(np.float32))


def _term_matrix(vocabulary: Vocabulary, skills: Sequence[Features]) -> Any:
    positions, values = zip(*map(vocabulary.weigh, skills), strict=True)
    parts = np.concatenate(values), np.concatenate(positions), np.cumsum([0, *map(len, values)])
    return csr_array(parts, shape=(len(skills), len(vocabulary.terms)))


def _gram(terms: Any) -> Any:
    """Multiply a matrix by its transpose. The commonest terms are far quicker as a dense one."""
    by_frequency = np.argsort(-np.diff(terms.indptr), kind="stable")
    common, rare = terms[:, by_frequency[:1500]].toarray(), terms[:, by_frequency[1500:]].tocsr()
    gram = common @ common.T
    for start in range(0, len(gram), 1000):
        gram[start : start + 1000] += (rare[start : start + 1000] @ rare.T).toarray()
    return gram


def _neighbours(points: Floats, spread: Any, used: slice, sharpness: float) -> Neighbours:
    """Place points so that they reach the edge at four standard deviations."""
    unit = REACH / 4
    scale = np.zeros(points.shape[1], np.float32)
    scale[used] = np.broadcast_to(unit / spread, scale.shape)[used]
    decay = np.array(sharpness / unit**2 / np.count_nonzero(scale), np.float32)
    empty = Neighbours(points.mean(axis=0), scale, points[:0], decay)
    return replace(empty, anchors=empty.place(points))


def _weighted(neighbours: Neighbours, weight: float, dual: Floats) -> tuple[Neighbours, Floats]:
    kept = slice(None if weight else 0)
    return replace(neighbours, anchors=neighbours.anchors[kept]), weight * dual[kept]
