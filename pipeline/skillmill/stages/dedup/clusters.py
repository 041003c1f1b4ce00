"""From verified pairs to stars: clusters in which every member was verified against the centre."""

from collections.abc import Callable

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from skillmill.stages.dedup.candidates import Pairs
from skillmill.stages.dedup.features import Values
from skillmill.stages.dedup.words import Positions

_SWEEPS = 8
"""Each compares at most one pair per text, which keeps the whole linear."""


def stars(
    count: int, candidates: Pairs, chance: Callable[[Pairs], Values], least: float
) -> tuple[Positions, Values]:
    """Return each position's centre, and the chance that it is a duplicate of that centre.

    Accepted candidates connect positions into groups, but a path through a group proves nothing.
    In each sweep a group's best-connected position becomes a centre and takes the others that it
    is itself a duplicate of. The rest regroup. Of equals, the first position is the centre.
    """
    centre, score = np.arange(count), np.ones(count)
    weights = chance(candidates)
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
    graph = sparse.coo_array((weights, edges.T), (count, count))
    group = connected_components(graph, directed=False)[1]
    strength = np.bincount(edges.ravel(), weights.repeat(2), count)
    order = np.lexsort((-strength, group))
    hub = order[np.unique(group[order], return_index=True)[1]][group]
    others = np.flatnonzero(hub != np.arange(count))
    return np.column_stack((hub[others], others))
