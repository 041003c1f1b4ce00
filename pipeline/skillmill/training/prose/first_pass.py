"""The linear model that picks the few passages which the encoder reads."""

import random
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.linear_model import LogisticRegression

from skillmill.rules.safety.prose import passages
from skillmill.rules.safety.prose.passages import BUCKETS, WINDOW

Weights = NDArray[np.float32]


def fit(harmful: Sequence[str], harmless: Sequence[str]) -> Weights:
    """Fit a logistic regression, in which a term counts for more the more one-sided it is."""
    positive, negative = _counts(harmful), _counts(harmless)
    shares = [(1 + (each > 0).sum(axis=0)) / (BUCKETS + each.nnz) for each in (positive, negative)]
    lean = np.abs(np.log(shares[0] / shares[1])) ** 0.5
    labels = np.repeat([1, 0], [positive.shape[0], negative.shape[0]])
    model = LogisticRegression(
        C=20, class_weight={1: 5}, solver="liblinear", dual=True, random_state=0
    )
    model.fit(sparse.csr_matrix(sparse.vstack([positive, negative]) * lean), labels)
    weights: Weights = (model.coef_[0] * lean).astype(np.float32)
    return weights


def scored(texts: Iterable[str], weights: Weights, floor: float) -> Iterator[tuple[float, str]]:
    """Yield the passages that reach a score, with their scores."""
    for text in texts:
        scores = passages.scores(cut := passages.cut(text), weights)
        for number in np.flatnonzero(scores >= floor).tolist():
            yield scores[number], text[slice(*passages.span(text, cut, number))]


def sample(texts: Iterable[str], share: float, rng: random.Random) -> Iterator[str]:
    for text in texts:
        cut = passages.cut(text)
        for number in range(len(cut.first)):
            if rng.random() < share:
                yield text[slice(*passages.span(text, cut, number))]


def _counts(texts: Sequence[str]) -> sparse.csr_array:
    """Give each text a row, scaled as `passages.scores` scales a passage."""
    terms = [passages.cut(text).terms[:, : 2 * WINDOW] for text in texts]
    sizes = np.array([each.size for each in terms])
    values = np.repeat(passages.scale(sizes // 2), sizes)
    columns = np.concatenate([each.ravel() for each in terms]).astype(np.int32)
    edges = np.append(0, sizes.cumsum()).astype(np.int32)
    counts = sparse.csr_array((values, columns, edges), shape=(len(texts), BUCKETS))
    counts.sum_duplicates()
    return counts
