"""Cutting a corpus's vectors into cells, within which each finds its neighbours."""

import math

import faiss
import numpy as np
import polars as pl
from numpy.typing import NDArray

from skillmill.index.vectors import Vectors

NEIGHBOURS = 4
CELL_SIZE = 20_000

_SAMPLED_FILES = 40_000
_CELLS_EACH = 2
"""A near copy of a vector at a cell's edge lies in the next."""


def sampled(found: int) -> pl.Expr:
    """Choose clusters by their centres' ids, which are even in their last bits."""
    return pl.col("centre") % 2**32 < 2**32 * _share(found)


def centroids(sample: Vectors, found: int) -> Vectors:
    """Return one for each cell. Their number follows the corpus, and never the partitions."""
    expected = len(sample) / _share(found)
    if expected <= CELL_SIZE:
        return sample[:1]
    count = min(math.ceil(2 * _CELLS_EACH * expected / CELL_SIZE), len(sample))
    means = faiss.Kmeans(sample.shape[1], count, spherical=True, min_points_per_centroid=1)
    means.train(sample)
    return np.asarray(means.centroids)


def nearest(vectors: Vectors, centroids: Vectors) -> NDArray[np.intp]:
    """Return the cells of each vector, in a column for each."""
    if len(centroids) < 2:
        return np.zeros((len(vectors), 1), np.intp)
    # Rounded, since the last bits of a product depend on the shapes of its factors.
    cosines = (vectors.astype(np.float64) @ centroids.T).round(6)
    return np.argsort(-cosines, axis=1, kind="stable")[:, :_CELLS_EACH]


def _share(found: int) -> float:
    return min(1, _SAMPLED_FILES / max(found, 1))
