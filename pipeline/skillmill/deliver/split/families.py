"""Families: skills that a chain of shared names, shared bodies and near meanings connects."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from skillmill.core import progress, words
from skillmill.core.records import digest
from skillmill.core.words import Positions
from skillmill.index.pairs import close_pairs, tile_count

_SLACK = 1e-5
"""Keeps the promise true for someone who checks it in single precision."""
_STEP = "split: compare meanings"


def name_key(name: str) -> str:
    """What namesakes have in common: `Code Review`, `code-review` and `code_review` are one."""
    return re.sub(r"[\W_]+", "", words.fold(name))


def find_families(skills: pl.DataFrame, vectors: NDArray[np.float32], cosine: float) -> pl.Series:
    """Return the family of each row, which has a `name` and a `body_hash`.

    A family's id is the least of the hashes of its names. So it owes nothing to other families, to
    the order of rows or to where its members live, and most changes of membership leave it be.
    """
    names = pl.Series([digest(name_key(name))[:16] for name in skills["name"]], dtype=pl.String)
    links = chain(map(_equal, (names, skills["body_hash"])), _near(vectors, cosine))
    groups = pl.DataFrame({"name": names, "group": _connect(len(skills), links)})
    return groups.select(family=pl.col("name").min().over("group")).to_series()


def _equal(keys: pl.Series) -> Positions:
    """Pair each position with the first that has its key."""
    positions = pl.DataFrame({"key": keys}).with_row_index()
    pairs = positions.select("index", first=pl.col("index").min().over("key"))
    return pairs.to_numpy().astype(np.intp)


def _near(vectors: NDArray[np.float32], cosine: float) -> Iterator[Positions]:
    progress.expect(_STEP, tile_count(len(vectors)))
    for pairs in close_pairs(vectors, cosine - _SLACK):
        yield pairs
        progress.advance(_STEP)


def _connect(count: int, links: Iterable[Positions]) -> Positions:
    """Number the connected groups. Links are merged as they come: a template has millions."""
    group = np.arange(count)
    waiting: list[Positions] = []
    size = 0
    for pairs in links:
        joined = group[pairs]
        waiting.append(joined[joined[:, 0] != joined[:, 1]])
        size += len(waiting[-1])
        if size > count:
            group, waiting, size = _merged(group, waiting), [], 0
    return _merged(group, waiting) if size else group


def _merged(group: Positions, links: list[Positions]) -> Positions:
    edges = np.concatenate(links)
    graph = sparse.coo_array((np.ones(len(edges), bool), edges.T), (len(group), len(group)))
    merged: Positions = connected_components(graph, directed=False)[1][group]
    return merged
