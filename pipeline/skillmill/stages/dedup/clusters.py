"""From texts to clusters: nominate pairs, in a number linear in the texts, and then form stars.

A star is a cluster in which every member was verified against the centre.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from skillmill.core.words import Positions
from skillmill.stages.dedup.texts import Texts

Values = NDArray[np.float64]
Pairs = NDArray[np.intp]
"""Two columns of positions."""

_ALL_PAIRS_UP_TO = 5
_SLOTS_PER_NAME = 4
_SWEEPS = 8
"""Each compares at most one pair per text, which keeps the whole linear."""


def nominate(texts: Texts, among: Positions) -> Pairs:
    """Pair texts that share a MinHash band, a name or a description.

    A crowded bucket pairs only neighbours in order of name. That is enough to connect a skill's
    forks, whose members are then compared with their centre, and it keeps a template family from
    costing the square of its size.
    """
    among = among[np.lexsort((texts.description_keys[among], texts.name_keys[among]))]
    body, names = texts.body[among], texts.name_keys[among]
    keys = [names, texts.description_keys[among]]
    # Hundreds of unrelated skills share some names, so namesakes also meet by one shared shingle.
    keys += [names + shingle for shingle in texts.bodies.samples[body, :_SLOTS_PER_NAME].T]
    # Near copies meet in most bands, so repeats are removed as they come.
    found: Pairs = np.empty((0, 2), np.intp)
    for key in (*keys, *texts.bodies.bands[body].T):
        found = distinct(np.concatenate([found, among[_within_buckets(key)]]))
    return found


def distinct(pairs: Pairs) -> Pairs:
    """List each pair once, the smaller position first, and none of a position with itself."""
    low, high = np.minimum(*pairs.T), np.maximum(*pairs.T)
    codes = np.sort((low << 32 | high)[low != high])
    codes = codes[np.diff(codes, prepend=-1) != 0]
    return np.column_stack((codes >> 32, codes & 0xFFFFFFFF))


def _within_buckets(keys: NDArray[np.unsignedinteger]) -> Pairs:
    order = np.argsort(keys, kind="stable")
    _, bucket, sizes = np.unique(keys[order], return_inverse=True, return_counts=True)
    small = sizes[bucket] <= _ALL_PAIRS_UP_TO
    pairs = []
    for gap in range(1, _ALL_PAIRS_UP_TO):
        first = np.flatnonzero((bucket[:-gap] == bucket[gap:]) & (small[gap:] | (gap == 1)))
        pairs.append(np.column_stack((order[first], order[first + gap])))
    return np.concatenate(pairs)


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
