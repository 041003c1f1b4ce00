"""From verified pairs to stars: clusters in which every member was verified against the centre."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from skillmill.core.records import digest
from skillmill.core.words import Positions

Values = NDArray[np.float64]
Pairs = NDArray[np.intp]
"""Two columns of positions."""

_SWEEPS = 8
"""Each compares at most one pair per text, which keeps the whole linear."""


def cluster_id(centre_id: str) -> str:
    return digest("cluster", centre_id)[:16]


def distinct(pairs: Pairs) -> Pairs:
    """List each pair once, the smaller position first, and none of a position with itself."""
    low, high = np.minimum(*pairs.T), np.maximum(*pairs.T)
    codes = np.sort((low << 32 | high)[low != high])
    codes = codes[np.diff(codes, prepend=-1) != 0]
    return np.column_stack((codes >> 32, codes & 0xFFFFFFFF))


def components(count: int, edges: Pairs) -> Positions:
    """Return the first position of each one's connected component."""
    graph = sparse.coo_array((np.ones(len(edges), bool), edges.T), (count, count))
    group = connected_components(graph, directed=False)[1]
    return np.asarray(np.unique(group, return_index=True)[1][group])


def stars(
    count: int, candidates: Pairs, weights: Values, chance: Callable[[Pairs], Values], least: float
) -> tuple[Positions, Values]:
    """Return each position's centre, and the chance that it is a duplicate of that centre.

    `weights` are the chances of the candidates, and `chance` gives that of any other pair.
    Accepted candidates connect positions into groups, but a path through a group proves nothing.
    In each sweep a group's best-connected position becomes a centre and takes the others that it
    is itself a duplicate of. The rest regroup. Of equals, the first position is the centre.
    """
    centre, score = np.arange(count), np.ones(count)
    edges, weights = candidates[weights >= least], weights[weights >= least]
    for _ in range(_SWEEPS):
        if not len(edges):
            break
        trials = _against_best_connected(count, edges, weights)
        found = chance(trials)
        hubs, members = trials[found >= least].T
        centre[members], score[members] = hubs, found[found >= least]
        placed = np.zeros(count, bool)
        placed[trials[:, 0]] = placed[members] = True
        remaining = ~placed[edges].any(axis=1)
        edges, weights = edges[remaining], weights[remaining]

    # What is left of a long chain: in order, each free position takes its free neighbours.
    for (hub, member), weight in zip(edges.tolist(), weights.tolist(), strict=True):
        if centre[hub] == hub and centre[member] == member:
            centre[member], score[member] = hub, weight
    return centre, score


def _against_best_connected(count: int, edges: Pairs, weights: Values) -> Pairs:
    group = np.unique(components(count, edges), return_inverse=True)[1]
    strength = np.bincount(edges.ravel(), weights.repeat(2), count)
    order = np.lexsort((-strength, group))
    hub = order[np.unique(group[order], return_index=True)[1]][group]
    others = np.flatnonzero(hub != np.arange(count))
    return np.column_stack((hub[others], others))
