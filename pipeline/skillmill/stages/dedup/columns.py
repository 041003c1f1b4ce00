"""Reading the columns of sketches, in which each value is the bytes of an array."""

from typing import Any

import numpy as np
import polars as pl
from numpy.typing import DTypeLike, NDArray
from scipy import sparse

from skillmill.stages.dedup import sketches

Sparse = Any
"""A `scipy.sparse.csr_array` with a column for each word."""


def matrix(column: pl.Series, kind: DTypeLike, width: int) -> NDArray[Any]:
    """Read a column of bytes that are arrays of one length."""
    return _flat(column, kind)[0].reshape(len(column), width)


def width_of(column: pl.Series, kind: DTypeLike) -> int:
    """Return the length of those arrays, or 0 if there are none."""
    return len(column[0]) // np.dtype(kind).itemsize if len(column) else 0


def bag(column: pl.Series) -> Sparse:
    """Count the words in a column of bytes."""
    words, offsets = _flat(column, np.int32)
    entries = np.ones(len(words), np.float32), words.copy(), offsets
    counted = sparse.csr_array(entries, (len(column), sketches.VOCABULARY_SIZE))
    counted.sum_duplicates()
    return counted


def sorted_bag(column: pl.Series, counts: pl.Series | None = None) -> Sparse:
    """The same for distinct words in order, each with its count or else once."""
    words, offsets = _flat(column, np.int32)
    entries = (
        np.ones(len(words), np.uint8) if counts is None else _flat(counts, np.uint8)[0],
        words,
        offsets,
    )
    return sparse.csr_array(entries, (len(column), sketches.VOCABULARY_SIZE))


def _flat(column: pl.Series, kind: DTypeLike) -> tuple[NDArray[Any], NDArray[np.int32]]:
    """Return the values of all rows end to end, and where each row's begin."""
    sizes = column.bin.size().to_numpy() // np.dtype(kind).itemsize
    values = np.frombuffer(b"".join(column.to_list()), kind)
    return values, np.concatenate([[0], sizes.cumsum()]).astype(np.int32)
