"""The nearest skills in meaning, among those that pass a filter."""

import math
from typing import Any

import faiss
import numpy as np

from skillmill.index.vectors import Index
from skillmill.models.encoders import Vectors
from skillmill.search.catalog import Mask
from skillmill.search.lexical import Rows

_SAMPLE = 1024


class VectorSearch:
    def __init__(self, index: Index) -> None:
        self._index = index
        self._has_lists = isinstance(index, faiss.IndexIVF)
        if self._has_lists:
            index.make_direct_map()
        self.sample = self.vectors(np.arange(0, index.ntotal, index.ntotal // _SAMPLE + 1))
        """Vectors from all over the corpus, to tell what an ordinary similarity is."""

    def vectors(self, rows: Rows) -> Vectors:
        found: Vectors = self._index.reconstruct_batch(rows)
        return found

    def nearest(self, target: Vectors, count: int, mask: Mask | None) -> Rows:
        """Return `count` rows, or all that pass the mask if they are fewer."""
        kind = faiss.SearchParametersIVF if self._has_lists else faiss.SearchParameters
        parameters: Any = kind()
        passing = self._index.ntotal
        if mask is not None:
            # FAISS keeps only pointers, so both must outlive the search.
            bits = np.packbits(mask, bitorder="little")
            parameters.sel = _selector = faiss.IDSelectorBitmap(len(bits), faiss.swig_ptr(bits))
            passing = np.count_nonzero(mask)
        if self._has_lists:
            # Under a filter, it takes more lists to meet the usual number of skills.
            parameters.nprobe = math.ceil(self._index.nprobe * self._index.ntotal / max(passing, 1))
            rows = self._search(target, count, parameters)
            if len(rows) >= min(count, passing):
                return rows
            parameters.nprobe = self._index.nlist
        return self._search(target, count, parameters)

    def _search(self, target: Vectors, count: int, parameters: object) -> Rows:
        _, rows = self._index.search(target[None], count, params=parameters)
        found: Rows = rows[rows >= 0]
        return found
