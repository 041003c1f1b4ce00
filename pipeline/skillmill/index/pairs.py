"""Every pair of unit vectors that reaches a cosine. Unlike an approximate index, it misses none."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from skillmill.core.words import Positions

_TILE = 1024
_AXES = 63
_FITTED_ON = 20_000
_ROUNDING = 1e-3
"""More than single precision can take from a bound."""


def close_pairs(vectors: NDArray[np.float32], least: float) -> Iterator[Positions]:
    """Yield, for each `_TILE` vectors by `_TILE`, the pairs of positions with the smaller first.

    A cheap upper bound rules most pairs out. The others are compared in double precision, so that
    a pair's fate does not depend on which vectors share its tile.
    """
    bounds = _bounds(vectors)
    for top, left in _corners(len(vectors)):
        ceiling = bounds[top : top + _TILE] @ bounds[left : left + _TILE].T
        rows = np.flatnonzero(ceiling.max(axis=1) >= least - _ROUNDING)
        columns = np.flatnonzero((ceiling[rows] >= least - _ROUNDING).any(axis=0))
        rows, columns = rows + top, columns + left
        cosines = vectors[rows].astype(np.float64) @ vectors[columns].astype(np.float64).T
        row, column = np.nonzero((cosines >= least) & (rows[:, None] < columns))
        yield np.column_stack((rows[row], columns[column]))


def tile_count(vectors: int) -> int:
    """How many times `close_pairs` yields."""
    across = -(-vectors // _TILE)
    return across * (across + 1) // 2


def _corners(count: int) -> Iterator[tuple[int, int]]:
    return ((top, left) for top in range(0, count, _TILE) for left in range(top, count, _TILE))


def _bounds(vectors: NDArray[np.float32]) -> NDArray[np.float32]:
    """Shorten vectors so that no inner product falls.

    Each keeps its coordinates on the principal axes, and the length of all the rest. By
    Cauchy-Schwarz, the product of two such lengths is at least what the rest would have added.
    """
    sample = vectors[:: len(vectors) // _FITTED_ON + 1].astype(np.float64)
    axes = np.linalg.eigh(sample.T @ sample)[1][:, -_AXES:]
    bounds = np.empty((len(vectors), axes.shape[1] + 1), np.float32)
    for top in range(0, len(vectors), _TILE):
        tile = vectors[top : top + _TILE].astype(np.float64)
        kept = tile @ axes
        rest = np.linalg.norm(tile - kept @ axes.T, axis=1)
        bounds[top : top + _TILE] = np.column_stack((kept, rest))
    return bounds
