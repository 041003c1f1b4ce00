"""Fit the small models, and measure them on repositories that they were not fitted to."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from skillmill.judge.features import SUMMARY_MEASURES, Features, Floats, block_of
from skillmill.judge.models import Inputs, Model, Target, whole
from skillmill.judge.rubric import CATEGORIES

_MOST_TERMS = 80_000
_WAVES = 128
_NEVER = -1e4


@dataclass(frozen=True)
class Example:
    repo: str
    features: Features
    embedding: Floats
    labels: Mapping[Target, int]
    """A category is its position in `CATEGORIES`."""
    scored: bool = True
    """False for an example that is learned from but never measured against."""


@dataclass(frozen=True)
class _Recipe:
    """How much say each kind of input has; the larger, the less it is regularised."""

    blocks: tuple[float, float, float, float]
    embedding: float
    shape: float
    waves: float
    measures: slice
    stretch: float = 1
    """Regression pulls scores to the mean, where rounding would leave few distinct values."""


_RECIPES: dict[Target, _Recipe] = {
    "category": _Recipe((0.55, 0.7, 0.7, 1.2), 1.0, 0.3, 0, slice(None)),
    "utility": _Recipe((0.2, 0.8, 0.8, 1.0), 0.8, 0.5, 0.8, slice(SUMMARY_MEASURES), 1.2),
    "robustness": _Recipe((0, 0.4, 0, 1.4), 0.3, 0.5, 1.0, slice(SUMMARY_MEASURES, None), 1.3),
}


def fit(target: Target, examples: Sequence[Example]) -> Model:
    """Fit one model to examples that all have its label. The same examples give the same model."""
    from scipy import sparse

    recipe = _RECIPES[target]
    inputs = _inputs(recipe, [example.features for example in examples])
    positions, values = zip(*(inputs.sparse(each.features) for each in examples), strict=True)
    starts = np.cumsum([0, *map(len, positions)], dtype=np.int32)
    terms = sparse.csr_matrix(
        (np.concatenate(values), np.concatenate(positions).astype(np.int32), starts),
        shape=(len(examples), len(inputs.terms)),
    )
    dense = np.stack([inputs.dense(each.features, each.embedding) for each in examples])
    say = _say(recipe, inputs, len(examples[0].embedding))
    matrix = (sparse.hstack([terms, sparse.csr_matrix(dense)]) @ sparse.diags(say)).tocsr()
    labels = np.array([example.labels[target] for example in examples])
    weights, bias = (
        _classify(matrix, labels) if target == "category" else _regress(matrix, labels, recipe)
    )
    weights = (weights * say[:, None]).astype(np.float32)
    return Model(
        **vars(inputs),
        term_weights=weights[: len(inputs.terms)],
        dense_weights=weights[len(inputs.terms) :],
        bias=bias.astype(np.float32),
    )


def cross_validate(target: Target, examples: Sequence[Example], folds: int) -> float | None:
    """Return accuracy for the category, else Spearman's correlation of whole-number scores.

    None when there is nothing to measure: a single repository, or scores that are all alike.
    """
    from scipy.stats import spearmanr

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
    repos = sorted({example.repo for example in examples if example.scored})
    np.random.default_rng(0).shuffle(repos)
    results = []
    for fold in range(min(folds, len(repos))):
        held = set(repos[fold::folds])
        if rest := [example for example in examples if example.repo not in held]:
            model = fit(target, rest)
            results += [
                (example, model.scores(example.features, example.embedding))
                for example in examples
                if example.scored and example.repo in held
            ]
    return results


def _inputs(recipe: _Recipe, skills: Sequence[Features]) -> Inputs:
    terms, seen_in = np.unique(np.concatenate([each.terms for each in skills]), return_counts=True)
    seen_in[np.take(recipe.blocks, block_of(terms)) == 0] = 0
    commonest = np.argsort(-seen_in, kind="stable")[:_MOST_TERMS]
    kept = np.sort(commonest[seen_in[commonest] >= min(3, seen_in.max())])
    shapes = np.stack([each.shape for each in skills])
    waves = np.zeros((shapes.shape[1], _WAVES if recipe.waves else 0), np.float32)
    used = waves[recipe.measures]
    used[:] = np.random.default_rng(0).normal(0, len(used) ** -0.5, used.shape)
    idf = (1 + np.log(len(skills) / seen_in[kept])).astype(np.float32)
    return Inputs(terms[kept], idf, shapes.mean(axis=0), shapes.std(axis=0) + 1e-4, waves)


def _say(recipe: _Recipe, inputs: Inputs, embedding_width: int) -> Floats:
    shape = np.zeros(len(inputs.shape_mean))
    shape[recipe.measures] = recipe.shape / len(shape[recipe.measures]) ** 0.5
    parts = (
        np.take(recipe.blocks, block_of(inputs.terms)),
        np.full(embedding_width, recipe.embedding),
        shape,
        np.full(2 * inputs.waves.shape[1], recipe.waves / _WAVES**0.5),
    )
    return np.concatenate(parts, dtype=np.float32)


def _classify(matrix: Any, labels: Any) -> tuple[Any, Any]:
    from sklearn.svm import LinearSVC

    weights = np.zeros((matrix.shape[1], len(CATEGORIES)))
    bias = np.full(len(CATEGORIES), _NEVER)
    present = np.unique(labels)
    bias[present] = 0
    if len(present) > 1:
        svm = LinearSVC(C=0.15, class_weight="balanced", dual=True, tol=0.05, random_state=0)
        svm.fit(matrix, labels)
        # With two classes there is one set of weights, which speaks for the second.
        scored = present[-len(svm.coef_) :]
        weights[:, scored], bias[scored] = svm.coef_.T, svm.intercept_
    return weights, bias


def _regress(matrix: Any, labels: Any, recipe: _Recipe) -> tuple[Any, Any]:
    from sklearn.linear_model import Ridge

    mean = labels.mean()
    stretched = mean + recipe.stretch * (labels - mean)
    ridge = Ridge(alpha=1.0, solver="lsqr").fit(matrix, stretched)
    return ridge.coef_[:, None], np.array([ridge.intercept_])
