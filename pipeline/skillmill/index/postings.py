"""The lexical index of a release: which skills use each term, in which field, how often.

It holds counts, not scores, so ranking can improve without a new format.
"""

import io
import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from skillmill.core.errors import UsageError
from skillmill.index.terms import TOKENISER, count_terms

HEADER = "lexical.json"
_ARRAYS = ("keys", "starts", "skills", "counts", "lengths")
_BLOCK = 1 << 22
_MOST_SKILLS = 1 << 24


class Field(IntEnum):
    NAME = 0
    DESCRIPTION = 1
    BODY = 2


@dataclass(frozen=True)
class Postings:
    keys: NDArray[np.uint32]
    """A term's hash plus its `Field`, ascending."""
    starts: NDArray[np.int64]
    """Where each key's run of `skills` and `counts` starts, then where the last one ends."""
    skills: NDArray[np.int32]
    """Row numbers in the `skills` table, ascending within a key."""
    counts: NDArray[np.uint8]
    lengths: NDArray[np.int32]
    """Terms in each field of each skill: one row per field."""

    @property
    def size(self) -> int:
        return int(self.lengths.shape[1])


def skill_entries(name: str, description: str, body: str) -> NDArray[np.uint64]:
    """Pack each of a skill's keys with its count, leaving 24 bits between for the row number."""
    entries = [
        (term | field) << 32 | min(count, 255)
        for field, text in enumerate((name, description, body))
        for term, count in count_terms(text).items()
    ]
    return np.sort(np.array(entries, np.uint64))


def invert(skills: Iterable[tuple[int, NDArray[np.uint64]]], size: int) -> Postings:
    """Turn each row number's `skill_entries`, in any order, into postings."""
    if size > _MOST_SKILLS:
        raise UsageError(f"the search index holds at most {_MOST_SKILLS:,} skills, not {size:,}")
    lengths = np.zeros((len(Field), size), "<i4")
    # One growing buffer, sorted in place: a second copy would double the stage's peak memory.
    buffer = bytearray()
    for row, entries in skills:
        fields = (entries >> 32 & 3).astype(np.intp)
        lengths[:, row] = np.bincount(fields, entries.astype(np.uint8), len(Field))
        buffer += (entries | row << 8).data
    packed = np.frombuffer(buffer, np.uint64)
    packed.sort()

    rows = np.empty(len(packed), "<i4")
    is_start = np.ones(len(packed) + 1, bool)
    for start in range(0, len(packed), _BLOCK):
        block = packed[start : start + _BLOCK + 1]
        rows[start : start + len(block)] = block.astype(np.uint32) >> 8
        is_start[start + 1 : start + len(block)] = (block[1:] ^ block[:-1]) >> 32
    starts = np.flatnonzero(is_start).astype("<i8")
    keys = (packed[starts[:-1]] >> 32).astype("<u4")
    return Postings(keys, starts, rows, packed.astype(np.uint8), lengths)


def joined(shards: Sequence[Postings]) -> Postings:
    """Make one index of several, whose skills follow each other."""
    if len(shards) == 1:
        return shards[0]
    keys = np.unique(np.concatenate([shard.keys for shard in shards]))
    places = [np.searchsorted(keys, shard.keys) for shard in shards]
    starts = np.zeros(len(keys) + 1, np.int64)
    for shard, at in zip(shards, places, strict=True):
        starts[at + 1] += np.diff(shard.starts)
    starts = starts.cumsum()
    skills, counts = np.empty(starts[-1], np.int32), np.empty(starts[-1], np.uint8)
    free, before = starts[:-1].copy(), 0
    for shard, at in zip(shards, places, strict=True):
        sizes = np.diff(shard.starts)
        to = np.repeat(free[at] - shard.starts[:-1], sizes) + np.arange(len(shard.skills))
        skills[to], counts[to] = shard.skills + before, shard.counts
        free[at] += sizes
        before += shard.size
    return Postings(keys, starts, skills, counts, np.hstack([shard.lengths for shard in shards]))


def encode(postings: Postings) -> dict[str, bytes]:
    """Return the index's files by name."""
    files = {HEADER: json.dumps({"tokeniser": TOKENISER, "skills": postings.size}).encode()}
    for name in _ARRAYS:
        sink = io.BytesIO()
        np.save(sink, getattr(postings, name), allow_pickle=False)
        files[f"lexical-{name}.npy"] = sink.getvalue()
    return files


def decode(folder: Path) -> Postings:
    """Map the index into memory. A damaged file raises ValueError."""
    header = json.loads((folder / HEADER).read_bytes())
    if not isinstance(header, dict) or "tokeniser" not in header:
        raise ValueError(f"{HEADER} names no tokeniser")
    if header["tokeniser"] != TOKENISER:
        raise UsageError(
            f"the search index uses tokeniser {header['tokeniser']}, and this skillmill knows "
            f"up to {TOKENISER}: upgrade skillmill"
        )
    mapped = (np.lib.format.open_memmap(folder / f"lexical-{name}.npy", "r") for name in _ARRAYS)
    postings = Postings(*map(np.asarray, mapped))
    if len(postings.starts) != len(postings.keys) + 1 or not (
        postings.starts[-1] == len(postings.skills) == len(postings.counts)
    ):
        raise ValueError("its files do not belong together")
    return postings
