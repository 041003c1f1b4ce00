"""All that dedup keeps of a body: about 3 kB, which depend on no other skill and are cached."""

import re
from collections.abc import Iterable, Sequence

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from skillmill.core import words
from skillmill.core.words import Hashes, Words
from skillmill.stages.dedup import minhash

SHINGLE_WORDS = 4

SAMPLE_SIZE = 256
PADDING = np.uint32(2**32 - 1)
VOCABULARY_SIZE = 2**22
WORDING_SIZE = 256

SCHEMA = pa.schema(
    {
        "key": pa.string(),
        "minhash": pa.binary(),  # a LeanMinHash of the shingles
        "sample": pa.binary(),  # uint32: the smallest shingle hashes, in order, then padding
        "wording": pa.binary(),  # int8: how often the prose uses which words, as a direction
        "length": pa.binary(),  # uint32: in words
        "title": pa.binary(),  # int32: the distinct words of the first heading, in order
        "vocabulary": pa.binary(),  # int32: the distinct words, in order
        "counts": pa.binary(),  # uint8: how often each of them occurs
    }
)

_FENCE = re.compile(r"\n[ \t]*(?:```|~~~)")
_TITLE = re.compile(r"^#{1,2} .{1,120}", re.MULTILINE)
_TITLE_WITHIN = 1000


def sketch_all(keys: Sequence[str], bodies: Iterable[str]) -> pa.Table:
    records = [
        {"key": key} | {field: array.tobytes() for field, array in _sketch(body).items()}
        for key, body in zip(keys, bodies, strict=True)
    ]
    return pa.Table.from_pylist(records, SCHEMA)


def word_ids(hashes: Hashes) -> NDArray[np.int32]:
    """Number words as the columns of a sparse matrix."""
    return (hashes % VOCABULARY_SIZE).astype(np.int32)


def _sketch(body: str) -> dict[str, NDArray[np.integer]]:
    text = words.fold(body)
    found = words.split(text)
    ordered = np.sort(words.runs(found.hashes, SHINGLE_WORDS).astype(np.uint32))
    shingles = ordered[np.diff(ordered, prepend=PADDING) != 0]
    sample = np.full(SAMPLE_SIZE, PADDING)
    sample[: len(shingles)] = shingles[:SAMPLE_SIZE]
    ids = word_ids(found.hashes)
    vocabulary, counts = np.unique(ids, return_counts=True)
    title = _TITLE.search(text, 0, _TITLE_WITHIN)
    first, last = np.searchsorted(found.starts, title.span() if title else (0, 0))
    return {
        "minhash": np.frombuffer(minhash.signature(shingles), np.uint8),
        "sample": sample,
        "wording": _wording(text, found),
        "length": np.array(len(ids), np.uint32),
        "title": np.unique(ids[first:last]),
        "vocabulary": vocabulary,
        "counts": np.minimum(counts, 255).astype(np.uint8),
    }


def _wording(text: str, found: Words) -> NDArray[np.int8]:
    """Project the words outside code blocks, which are what a translation changes."""
    fences = [match.start() for match in _FENCE.finditer(text)]
    prose = found.hashes[np.searchsorted(fences, found.starts) % 2 == 0]
    distinct, counts = np.unique(prose if len(prose) else found.hashes, return_counts=True)
    signs = np.where(distinct >> 63, 1, -1)
    slots = (distinct % WORDING_SIZE).astype(np.intp)
    vector = np.bincount(slots, signs * np.sqrt(counts), WORDING_SIZE)
    scaled: NDArray[np.int8] = np.rint(vector * 127 / np.abs(vector).max(initial=1)).astype(np.int8)
    return scaled
