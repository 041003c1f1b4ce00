"""Which pairs are worth comparing: a number linear in the texts, however alike they all are."""

import numpy as np
from numpy.typing import NDArray

from skillmill.stages.dedup.texts import Texts
from skillmill.stages.dedup.words import Positions

Pairs = NDArray[np.intp]
"""Two columns of positions."""

_ALL_PAIRS_UP_TO = 5
_SLOTS_PER_NAME = 4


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
