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
from scipy import sparse

from skillmill.core import archives, progress, words
from skillmill.core.records import digest
from skillmill.core.text import decode
from skillmill.core.versions import code_version
from skillmill.core.words import Hashes
from skillmill.stages.dedup.texts import Sparse
from skillmill.warehouse import blobs
from skillmill.warehouse.cache import open_cache
from skillmill.warehouse.layout import Layout

RUN_WORDS = 8

_SEGMENT = 5_000
_LABEL = "dedup: look for denied texts"


class Traces(NamedTuple):
    """The two matrices have a column for each run of words in any denied text."""

    texts: Sparse
    files: Sparse
    hashes: list[list[str]]
    """For each file, the denied hashes that it has, or that something inside it has."""


def find(
    layout: Layout,
    texts: Mapping[str, str | None],
    hashes: Collection[str],
    files: Mapping[str, str | None],
) -> Traces:
    """Look for denied `texts` and `hashes` in `files`. Files come as the pack of each SHA-256."""
    own = [_runs(_contents(data)) for data in map(blobs.Loader(layout, texts.items()), texts)]
    denied = np.unique(np.concatenate([np.empty(0, np.uint64), *own]))
    wanted = digest(*texts), digest(*sorted(hashes))
    cache = open_cache(layout, "traces", code_version(sys.modules[__name__]), *wanted)

    missing = sorted(cache.missing(files), key=lambda sha256: files[sha256] or "")
    load = blobs.Loader(layout, ((sha256, files[sha256]) for sha256 in missing))

    def search(sha256: str) -> str:
        contents = list(_contents(load(sha256)))
        runs = _runs(contents)
        at = np.searchsorted(denied, runs)
        held = at[denied.take(at, mode="clip") == runs].tolist() if len(denied) else []
        progress.advance(_LABEL)
        return json.dumps([held, sorted({h for h in _hashes(contents) if h in hashes})])

    if missing:
        progress.expect(_LABEL, len(missing))
    for start in range(0, len(missing), _SEGMENT):
        cache.store({sha256: search(sha256) for sha256 in missing[start : start + _SEGMENT]})
    columns, named = {}, {}
    for sha256, value in cache.values(files):
        held, named[sha256] = json.loads(value)
        columns[sha256] = np.array(held, np.int32)
    return Traces(
        _matrix([np.searchsorted(denied, runs) for runs in own], len(denied)),
        _matrix([columns[sha256] for sha256 in files], len(denied)),
        [named[sha256] for sha256 in files],
    )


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
