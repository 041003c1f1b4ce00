"""Moves one of the embedded judge's models toward labelled examples."""

import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.linalg import cholesky, inv
from scipy.optimize import minimize
from scipy.sparse import csr_array
from scipy.special import log_softmax

from skillmill.rules.judge.features import SUMMARY_MEASURES, Features, Floats, block_of
from skillmill.rules.judge.models import Model, Neighbours, Target, Vocabulary

_EXTRA_WEIGHT = 0.5
_STEPS = 60
SHARPNESS = 10
"""A category's log-odds are this many times its score."""


@dataclass(frozen=True)
class Example:
    repo: str
    features: Features
    embedding: Floats
    labels: Mapping[Target, float]
    """A category is its position in `CATEGORIES`."""
    extra: bool = False
    """It counts for less in fitting, and is never measured against."""
    ruled: bool = False
    """Its category is a person's ruling, which corrects a model that is already fitted."""


Fitter = Callable[[Sequence[Example]], Model]


@dataclass(frozen=True)
class Recipe:
    """How freely each kind of weight may move, and the noise that a label is thought to have."""

    blocks: tuple[float, float, float, float]
    meaning: float
    shape: float
    measures: slice
    noise: float


RECIPES: dict[Target, Recipe] = {
    "category": Recipe((0.5, 0.5, 0.8, 1.5), 1.5, 0, slice(None), 0.05),
    # The rubric gives utility from the name and description alone.
    "utility": Recipe((0.8, 0.8, 0, 0), 2.0, 1.0, slice(SUMMARY_MEASURES), 1.0),
    "robustness": Recipe((0.3, 0, 0, 1.2), 0.2, 0.7, slice(None), 1.1),
}


def fitter(target: Target, recipe: Recipe, start: Model) -> Fitter:
    """Return a fit by logistic or ridge regression, with a penalty on leaving `start`.

    So a few labels correct a model without making it forget, and many replace it.
    """
    freedom = np.sqrt(np.array(recipe.blocks, np.float32))[block_of(start.vocabulary.terms)]
    meanings, shapes = _basis(start.meaning, recipe.meaning), _basis(start.shape, recipe.shape)
    return functools.partial(_fit, target, recipe.noise, start, (freedom, meanings, shapes))


def _fit(
    target: Target,
    noise: float,
    start: Model,
    directions: tuple[Floats, Floats, Floats],
    examples: Sequence[Example],
) -> Model:
    freedom, meanings, shapes = directions
    skills = [example.features for example in examples]
    embeddings = np.stack([example.embedding for example in examples])
    terms, used = _term_matrix(start.vocabulary, skills, freedom)
    dense = np.hstack(
        [
            start.meaning.likeness(embeddings) @ meanings,
            start.shape.likeness(np.stack([skill.shape for skill in skills])) @ shapes,
        ]
    )
    labels = np.array([example.labels[target] for example in examples], np.float32)[:, None]
    weight = np.array([[_EXTRA_WEIGHT if each.extra else 1] for each in examples], np.float32)
    unit = SHARPNESS if target == "category" else 1
    before = unit * start.scores(skills, embeddings)
    split = len(used)

    def penalised_loss(flat: Any) -> tuple[float, Any]:
        change = flat.reshape(-1, len(start.bias)).astype(np.float32)
        losses, slopes = _losses(before + terms @ change[:split] + dense @ change[split:], labels)
        slopes *= weight
        slope = np.vstack([terms.T @ slopes, dense.T @ slopes]).ravel() + noise * flat
        return (weight * losses).sum(dtype=float) + noise * flat @ flat / 2, slope

    unchanged = np.zeros((split + dense.shape[1]) * len(start.bias))
    options = {"maxiter": _STEPS, "maxcor": 4}
    best = minimize(penalised_loss, unchanged, jac=True, method="L-BFGS-B", options=options).x
    change = best.reshape(-1, len(start.bias)).astype(np.float32) / unit
    of_terms, of_meanings, of_shapes = np.split(change, [split, split + len(meanings)])
    term_weights = start.term_weights.copy()
    term_weights[used] += freedom[used, None] * of_terms
    return replace(
        start,
        term_weights=term_weights,
        meaning_weights=start.meaning_weights + meanings @ of_meanings,
        shape_weights=start.shape_weights + shapes @ of_shapes,
    )


def scores_of(model: Model, examples: Sequence[Example]) -> Floats:
    embeddings = np.stack([example.embedding for example in examples])
    return model.scores([example.features for example in examples], embeddings)


def _losses(scores: Floats, labels: Floats) -> tuple[Any, Any]:
    """Return each example's loss, and its slope in the example's scores."""
    if scores.shape[1] == 1:
        return (scores - labels) ** 2 / 2, scores - labels
    wanted, logs = labels == np.arange(scores.shape[1]), log_softmax(scores, axis=1)
    return -logs * wanted, np.exp(logs) - wanted


def _term_matrix(
    vocabulary: Vocabulary, skills: Sequence[Features], freedom: Floats
) -> tuple[Any, Any]:
    """Return a column for each term that the skills use, and its position in the vocabulary."""
    positions, values = zip(*map(vocabulary.weigh, skills), strict=True)
    used, columns = np.unique(np.concatenate(positions), return_inverse=True)
    starts = np.cumsum([0, *map(len, values)])
    parts = np.concatenate(values) * freedom[used][columns], columns, starts
    return csr_array(parts, shape=(len(skills), len(used))), used


def _basis(neighbours: Neighbours, freedom: float) -> Floats:
    """Turn likeness to the anchors into coordinates of equal worth, by Nyström's method."""
    among = neighbours.likeness_of_placed(neighbours.anchors)
    among[np.diag_indices(len(among))] += 0.01
    basis: Floats = freedom**0.5 * inv(cholesky(among))
    return basis
