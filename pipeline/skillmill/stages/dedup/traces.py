"""Finding denied texts inside other files, by their runs of words.

Names, encodings, line ends, wrapping, case and punctuation make no difference to those.
"""

import hashlib
import json
import sys
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy import sparse

from skillmill.core import archives, words
from skillmill.core.records import digest
from skillmill.core.text import decode
from skillmill.core.versions import code_version
from skillmill.core.words import Hashes
from skillmill.stages.dedup.columns import Sparse
from skillmill.warehouse import blobs
from skillmill.warehouse.buckets import Span, open_bucket
from skillmill.warehouse.layout import Layout

RUN_WORDS = 8

NONE = pl.DataFrame(
    schema={"sha256": pl.String, "runs": pl.List(pl.Int32), "hashes": pl.List(pl.String)}
)
"""Of a file: the denied runs that it has, and the denied hashes of it or of something inside it."""

Stored = Mapping[str, str | None]
"""The pack of each SHA-256."""


class Traces(NamedTuple):
    """Both have a column for each run of words in any denied text."""

    texts: Sparse
    files: Sparse


class Sought:
    """Some denied texts and hashes."""

    def __init__(self, layout: Layout, texts: Stored, hashes: Collection[str]) -> None:
        self._layout, self._hashes = layout, hashes
        load = blobs.Loader(layout, texts.items())
        self._texts = [_runs(_contents(load(sha256))) for sha256 in texts]
        self._runs = np.unique(np.concatenate([np.empty(0, np.uint64), *self._texts]))
        self._version = code_version(sys.modules[__name__]), digest(*texts), digest(*sorted(hashes))

    def search(self, span: Span, files: Stored) -> pl.DataFrame:
        """Return, in the form of `NONE`, those of a piece's files that have anything denied."""
        cache = open_bucket(self._layout, span, "traces", *self._version)
        missing = sorted(cache.missing(files), key=lambda sha256: files[sha256] or "")
        load = blobs.Loader(self._layout, ((sha256, files[sha256]) for sha256 in missing))
        cache.store({sha256: json.dumps(self._within(load(sha256))) for sha256 in missing})
        found = ((sha256, *json.loads(value)) for sha256, value in cache.values(files))
        return pl.DataFrame([one for one in found if any(one[1:])], NONE.schema, orient="row")

    def traces(self, runs: pl.Series) -> Traces:
        own = [np.searchsorted(self._runs, text) for text in self._texts]
        files = [one.to_numpy() for one in runs]
        return Traces(_matrix(own, len(self._runs)), _matrix(files, len(self._runs)))

    def _within(self, data: bytes) -> tuple[list[int], list[str]]:
        contents = list(_contents(data))
        runs = _runs(contents)
        at = np.searchsorted(self._runs, runs)
        held = at[self._runs.take(at, mode="clip") == runs].tolist() if len(self._runs) else []
        return held, sorted({one for one in _hashes(contents) if one in self._hashes})


def _contents(data: bytes) -> Iterator[bytes]:
    """Yield a file and whatever it packs. What is past these limits, the safety gate withholds."""
    pending, budget = [(data, 0)], archives.Budget()
    while pending:
        data, depth = pending.pop()
        yield data
        if depth < archives.DEEPEST and (archives.is_archive(data) or archives.ends_in_zip(data)):
            with suppress(archives.Refused):
                pending += ((each.data, depth + 1) for each in archives.unpack("", data, budget))


def _hashes(contents: Sequence[bytes]) -> Iterator[str]:
    """A hash may have been taken of a checkout with the other line ends."""
    for data in contents:
        unix = data.replace(b"\r\n", b"\n")
        for form in {data, unix, unix.replace(b"\n", b"\r\n")}:
            yield hashlib.sha256(form).hexdigest()


def _runs(contents: Iterable[bytes]) -> Hashes:
    found = [np.empty(0, np.uint64)]
    for text in filter(None, map(decode, contents)):
        # In JSON or a string in code, a line break would cling to the next word as a letter.
        text = words.fold(text).replace("\\r\\n", " ").replace("\\n", " ")
        if len(hashes := words.split(text).hashes) >= RUN_WORDS:
            found.append(words.runs(hashes, RUN_WORDS))
    return np.unique(np.concatenate(found))


def _matrix(rows: Sequence[np.ndarray], width: int) -> Sparse:
    columns = np.concatenate([np.empty(0, np.int32), *rows])
    offsets = np.cumsum([0, *map(len, rows)])
    return sparse.csr_array((np.ones(len(columns), np.int32), columns, offsets), (len(rows), width))
