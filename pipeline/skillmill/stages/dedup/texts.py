"""The distinct texts of a build, as arrays that many pairs can be compared over at once.

A text is a name, a description and a body. Rarity enters here, and never into a sketch.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa
from numpy.typing import NDArray
from scipy import sparse

from skillmill.core import words
from skillmill.core.words import Hashes, Positions
from skillmill.stages.dedup import minhash, sketches

Sparse = Any
"""A `scipy.sparse.csr_array` with a column for each word."""

COMMON_FROM = 3
"""A shingle that appears under more names than this is boilerplate, and weighs less and less."""

_CHUNK = 512
_NOWHERE = np.empty((0, 2), np.intp)


@dataclass(frozen=True)
class Bodies:
    """The sketches of distinct bodies, a row each."""

    keys: list[str]
    owners: pl.Series
    bands: NDArray[np.uint32]
    samples: NDArray[np.uint32]
    in_prose: NDArray[np.bool_]
    letters: NDArray[np.float16]
    wording: NDArray[np.int8]
    lengths: NDArray[np.uint32]
    titles: Sparse
    counts: Sparse


@dataclass(frozen=True)
class Texts:
    """Arrays with a row for each text, and the bodies that they point into."""

    bodies: Bodies
    body: Positions
    name_keys: Hashes
    description_keys: Hashes
    """Like `name_keys`, equal where the words are, whatever their case and punctuation."""
    names: Sparse
    subjects: Sparse
    """The words of each name, less serial and version numbers."""
    descriptions: Sparse
    word_rarity: NDArray[np.float32]
    shingle_rarity: NDArray[np.uint8]
    """Beside `bodies.samples`: from 255 for a body's own text down to 1, and 0 for padding."""
    homes: Sparse
    """A row for each body, and a column for each author's collection that holds it."""
    name_homes: Sparse
    """The same for each distinct name, to whose row `name` points."""
    name: Positions

    def __len__(self) -> int:
        return len(self.body)


def assemble(heads: pl.DataFrame, bodies: Bodies, housed: Positions = _NOWHERE) -> Texts:
    """Make texts of rows that have a `name`, a `description` and a `body_hash`.

    `housed` pairs the position of a text with the number of each collection that holds it.
    """
    row_of = {key: row for row, key in enumerate(bodies.keys)}
    body = np.array([row_of[key] for key in heads["body_hash"]], np.intp)
    names, name_keys = _bags(heads["name"])
    descriptions, description_keys = _bags(heads["description"])
    # Each name counts once, so that forks do not make a popular skill look like a template.
    _, one_per_name, name = np.unique(name_keys, return_index=True, return_inverse=True)
    text, home = housed.T

    def homes(row: Positions) -> Sparse:
        shape = len(heads), home.max(initial=0) + 1
        return sparse.csr_array((np.ones(len(text), bool), (row[text], home)), shape)

    return Texts(
        bodies=bodies,
        body=body,
        name_keys=name_keys,
        description_keys=description_keys,
        names=names,
        subjects=_bags(heads["name"].str.replace_all(r"[[:alnum:]]*\d[[:alnum:]]*", ""))[0],
        descriptions=descriptions,
        word_rarity=_word_rarity((names + descriptions)[one_per_name]),
        shingle_rarity=_shingle_rarity(bodies.samples, np.unique(body[one_per_name])),
        homes=homes(body),
        name_homes=homes(name),
        name=name,
    )


def gather(tables: Iterable[pa.Table]) -> Bodies:
    """Join tables of sketches, holding one of them at a time."""
    keys: list[str] = []
    owners: list[pa.Array] = []
    data = {field.name: bytearray() for field in sketches.SCHEMA if field.type == pa.binary()}
    sizes: dict[str, list[int]] = {"title": [0], "vocabulary": [0]}
    for table in tables:
        keys += table["key"].to_pylist()
        owners += table["owners"].chunks
        for field, buffer in data.items():
            values = table[field].to_pylist()
            buffer += b"".join(values)
            if field in sizes:
                sizes[field] += (len(value) // 4 for value in values)

    def bag(field: str, counts: NDArray[np.uint8]) -> Sparse:
        columns = np.frombuffer(data[field], np.int32)
        offsets = np.cumsum(sizes[field], dtype=np.int32)
        return sparse.csr_array((counts, columns, offsets), (len(keys), sketches.VOCABULARY_SIZE))

    return Bodies(
        keys=keys,
        owners=pl.Series(pa.chunked_array(owners)),
        bands=minhash.bands(data["minhash"]),
        samples=np.frombuffer(data["sample"], np.uint32).reshape(-1, sketches.SAMPLE_SIZE),
        in_prose=np.frombuffer(data["in_prose"], bool).reshape(-1, sketches.SAMPLE_SIZE),
        letters=np.frombuffer(data["letters"], np.float16).reshape(-1, sketches.LETTERS_SIZE),
        wording=np.frombuffer(data["wording"], np.int8).reshape(-1, sketches.WORDING_SIZE),
        lengths=np.frombuffer(data["length"], np.uint32),
        titles=bag("title", np.ones(sum(sizes["title"]), np.uint8)),
        counts=bag("vocabulary", np.frombuffer(data["counts"], np.uint8)),
    )


def _bags(column: pl.Series) -> tuple[Sparse, Hashes]:
    """Count the words of each short text, and hash them all together."""
    bags, keys = [], np.zeros(len(column), np.uint64)
    for start in range(0, len(column), _CHUNK):
        folded = [words.fold(text) for text in column[start : start + _CHUNK]]
        found = words.split(" ".join(folded))
        ends = np.cumsum([len(text) + 1 for text in folded])
        rows = np.searchsorted(ends, found.starts, side="right").astype(np.int32)
        np.add.at(keys, start + rows, found.hashes)
        entries = np.ones(len(rows), np.float32), (rows, sketches.word_ids(found.hashes))
        bags.append(sparse.csr_array(entries, (len(folded), sketches.VOCABULARY_SIZE)))
    return sparse.vstack(bags, format="csr"), keys


def _word_rarity(heads: Sparse) -> NDArray[np.float32]:
    """Inverse document frequency, smoothed so that in a small corpus all words weigh alike."""
    used, counts = np.unique(heads.indices, return_counts=True)
    total = heads.shape[0] + 200
    rarity = np.full(sketches.VOCABULARY_SIZE, np.log(total / 2), np.float32)
    rarity[used] = np.log(total / (counts + 2))
    return rarity


def _shingle_rarity(samples: NDArray[np.uint32], one_per_name: Positions) -> NDArray[np.uint8]:
    counted = samples[one_per_name].ravel()
    counted.sort()
    counted = counted[: np.searchsorted(counted, sketches.PADDING)]
    surplus = counted[COMMON_FROM:][counted[COMMON_FROM:] == counted[:-COMMON_FROM]]
    common, counts = np.unique(surplus, return_counts=True)
    common = np.append(common, sketches.PADDING)
    weights = np.append(np.ceil(255 * COMMON_FROM / (counts + COMMON_FROM)), 0).astype(np.uint8)
    rarity = np.empty(samples.shape, np.uint8)
    for start in range(0, len(samples), _CHUNK):
        chunk = samples[start : start + _CHUNK]
        nearest = np.searchsorted(common, chunk)
        rarity[start : start + _CHUNK] = np.where(common[nearest] == chunk, weights[nearest], 255)
    return rarity


def representatives(texts: Texts) -> Positions:
    """The exact method: for each text, the first with its body and no other subject.

    Some generators give every skill the same body and say only in the front matter what it is
    for. Those stay apart. A copy that was merely renamed or described anew does not.
    """
    first = _first_equal(texts.body[:, None])
    later = np.flatnonzero(first != np.arange(len(texts)))
    subject = np.zeros(len(texts), np.uint64)
    for start in range(0, len(later), _CHUNK):
        rows = later[start : start + _CHUNK]
        apart = rows[_declares(texts, rows, first[rows]) & _declares(texts, first[rows], rows)]
        subject[apart] = texts.name_keys[apart]
    return _first_equal(np.column_stack((texts.body.astype(np.uint64), subject)))


def _declares(texts: Texts, these: Positions, others: Positions) -> np.ndarray:
    """Whether each name has a word that its description repeats and the other text lacks."""
    declared = texts.subjects[these].multiply(texts.descriptions[these]).sign()
    body = texts.bodies.counts[texts.body[others]]
    elsewhere = (texts.names[others] + texts.descriptions[others] + body).sign()
    return np.asarray((declared - declared.multiply(elsewhere)).sum(axis=1) > 0)


def _first_equal(keys: np.ndarray) -> Positions:
    _, first, group = np.unique(keys, axis=0, return_index=True, return_inverse=True)
    return first[group.ravel()]
