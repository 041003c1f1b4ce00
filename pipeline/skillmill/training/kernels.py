"""How alike the examples of a fit are: by their terms, and as points in a space."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from skillmill.rules.judge.features import Features, Floats
from skillmill.rules.judge.models import REACH, Neighbours, Vocabulary


def term_matrix(vocabulary: Vocabulary, skills: Sequence[Features]) -> Any:
    positions, values = zip(*map(vocabulary.weigh, skills), strict=True)
    parts = np.concatenate(values), np.concatenate(positions), np.cumsum([0, *map(len, values)])
    return csr_array(parts, shape=(len(skills), len(vocabulary.terms)))


def gram(terms: Any) -> Any:
    """Multiply a matrix by its transpose. The commonest terms are far quicker as a dense one."""
    by_frequency = np.argsort(-np.diff(terms.indptr), kind="stable")
    common, rare = terms[:, by_frequency[:1500]].toarray(), terms[:, by_frequency[1500:]].tocsr()
    gram = common @ common.T
    for start in range(0, len(gram), 1000):
        gram[start : start + 1000] += (rare[start : start + 1000] @ rare.T).toarray()
    return gram


def neighbours(points: Floats, spread: Any, used: slice, sharpness: float) -> Neighbours:
    """Place points so that they reach the edge at four standard deviations."""
    unit = REACH / 4
    scale = np.zeros(points.shape[1], np.float32)
    scale[used] = np.broadcast_to(unit / spread, scale.shape)[used]
    decay = np.array(sharpness / unit**2 / np.count_nonzero(scale), np.float32)
    empty = Neighbours(points.mean(axis=0), scale, points[:0], decay)
    return replace(empty, anchors=empty.place(points))


def weighted(neighbours: Neighbours, weight: float, dual: Floats) -> tuple[Neighbours, Floats]:
    kept = slice(None if weight else 0)
    return replace(neighbours, anchors=neighbours.anchors[kept]), weight * dual[kept]
