"""The nearest skills in meaning, among those that pass a filter."""

import math

import faiss
import numpy as np
from numpy.typing import NDArray

from skillmill.embed.encoders import Vectors
from skillmill.embed.vectors import Index
from skillmill.match.catalog import Mask

Rows = NDArray[np.intp]


class Space:
    def __init__(self, index: Index) -> None:
        self._index = index
        self._has_lists = isinstance(index, faiss.IndexIVF)
        if self._has_lists:
            index.make_direct_map()

    def vectors(self, rows: Rows) -> Vectors:
        found: Vectors = self._index.reconstruct_batch(rows)
        return found

    def nearest(self, targets: Vectors, count: int, mask: Mask | None) -> Rows:
        """Return up to `count` rows for each target, in no order and with repeats."""
        parameters = None
        if mask is not None:
            # FAISS keeps only pointers, so both must outlive the search.
            bits = np.packbits(mask, bitorder="little")
            selector = faiss.IDSelectorBitmap(len(bits), faiss.swig_ptr(bits))
            parameters = faiss.SearchParameters(sel=selector)
            if self._has_lists:
                # Look in as many more lists as it takes to meet the usual number of skills.
                lists = math.ceil(self._index.nprobe * len(mask) / max(np.count_nonzero(mask), 1))
                parameters = faiss.SearchParametersIVF(sel=selector, nprobe=lists)
        _, rows = self._index.search(targets, count, params=parameters)
        found: Rows = rows[rows >= 0]
        return found
