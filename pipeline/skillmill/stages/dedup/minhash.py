"""MinHash signatures and their bands, by datasketch's permutations, format and parameters.

`MinHash.update_batch` calls Python once for each shingle. The same arithmetic over a whole array
is five times quicker, and a test holds the two equal.
"""

import functools
from typing import Any

import numpy as np
from numpy.typing import NDArray

from skillmill.core import words

PERMUTATIONS = 192
THRESHOLD = 0.3
WEIGHTS = (0.4, 0.6)
"""The bands are tuned for that Jaccard similarity, with a needless pair costing less than a missed
one. They come to 46 of 3 rows: two bodies share one with probability 0.72 at a similarity of 0.3,
0.95 at 0.4 and 0.998 at 0.5."""


def signature(shingles: NDArray[np.uint32]) -> bytes:
    """Return a serialised `LeanMinHash` of some 32-bit hashes."""
    blank = _blank()
    # The `affine32` scheme first mixes each hash with the finaliser of MurmurHash3.
    mixed = (shingles ^ shingles >> 16) * np.uint32(0x85EBCA6B)
    mixed = (mixed ^ mixed >> 13) * np.uint32(0xC2B2AE35)
    multipliers, offsets = blank.permutations[:, :, None]
    permuted = multipliers * (mixed ^ mixed >> 16)
    permuted += offsets
    minima = permuted.min(axis=1, initial=2**32 - 1)
    return _header() + np.asarray(minima, "<u4").tobytes()


def bands(signatures: bytes | bytearray) -> NDArray[np.uint32]:
    """Hash each band of signatures that lie end to end: a row for each, and a column a band."""
    index = _index()
    size = len(_header()) + 4 * PERMUTATIONS
    values = (
        np.frombuffer(signatures, np.uint8).reshape(-1, size)[:, -4 * PERMUTATIONS :].view("<u4")
    )
    hashed = np.empty((len(values), index.b), np.uint32)
    for band, (start, end) in enumerate(index.hashranges):
        hashed[:, band] = functools.reduce(
            lambda mixed, row: words.scramble(mixed + row),
            values[:, start:end].T,
            np.zeros(1, np.uint64),
        )
    return hashed


@functools.cache
def _header() -> bytes:
    """What a serialised signature has before its values."""
    from datasketch import LeanMinHash

    lean = LeanMinHash(_blank())
    lean.serialize(buffer := bytearray(lean.bytesize("<")), "<")
    return bytes(buffer[: -4 * PERMUTATIONS])


@functools.cache
def _index() -> Any:
    from datasketch import MinHashLSH

    return MinHashLSH(THRESHOLD, PERMUTATIONS, WEIGHTS)


@functools.cache
def _blank() -> Any:
    from datasketch import MinHash

    return MinHash(PERMUTATIONS, scheme="affine32")
