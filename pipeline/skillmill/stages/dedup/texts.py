"""Some texts as arrays, over which many pairs can be compared at once.

A text is the sketch of the first skill that the exact method finds with some body and subject. Its
id orders texts by trust and then by `skill_id`, so that nothing depends on how the rows arrived.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy import sparse

from skillmill.core.words import Hashes, Positions
from skillmill.engine.rows import DISTRUST
from skillmill.stages.dedup import sketches
from skillmill.stages.dedup.columns import Sparse, bag, matrix, sorted_bag
from skillmill.stages.dedup.rarity import Rarity

TEXT_ID = DISTRUST.cast(pl.Int64) * 2**60 + pl.col("skill_id").str.head(15).str.to_integer(base=16)


@dataclass(frozen=True)
class Texts:
    """Arrays with a row for each text, in order of id. `sketches.SCHEMA` describes most."""

    ids: NDArray[np.int64]
    body: NDArray[np.int64]
    """Equal where the bodies are."""
    name_keys: Hashes
    description_keys: Hashes
    names: Sparse
    descriptions: Sparse
    titles: Sparse
    counts: Sparse
    samples: NDArray[np.uint32]
    in_prose: NDArray[np.bool_]
    letters: NDArray[np.float16]
    wording: NDArray[np.int8]
    lengths: NDArray[np.uint32]
    word_rarity: NDArray[np.float32]
    shingle_rarity: NDArray[np.uint8]
    """Beside `samples`: from 255 for a body's own text down to 1, and 0 for padding."""
    holds: NDArray[np.uint8]
    """Beside `samples`, for a compendium: the bits 1 and 2 mark the shingles of its two skills."""
    homes: Sparse
    """A column for each author's collection, set where that holds the text's body."""
    name_homes: Sparse
    """The same where it holds the text's name."""

    def __len__(self) -> int:
        return len(self.ids)

    def positions(self, pairs: pl.DataFrame) -> Positions:
        """Turn columns of ids into positions."""
        return np.searchsorted(self.ids, pairs.to_numpy())


def assemble(texts: pl.DataFrame, among: pl.DataFrame, rarity: Rarity) -> Texts:
    """Make arrays of the texts whose ids are in any column of `among`."""
    texts = texts.filter(pl.col("text").is_in(pl.concat(among.get_columns()).implode()))
    texts = texts.unique("text").sort("text")
    samples = matrix(texts["sample"], np.uint32, sketches.SAMPLE_SIZE)
    holds = texts["holds"].fill_null(bytes(sketches.SAMPLE_SIZE))
    homes, name_homes = _homes(texts["homes"], texts["name_homes"])
    return Texts(
        ids=texts["text"].to_numpy(),
        body=texts["body"].to_numpy(),
        name_keys=texts["name_key"].to_numpy(),
        description_keys=texts["description_key"].to_numpy(),
        names=bag(texts["name_words"]),
        descriptions=bag(texts["description_words"]),
        titles=sorted_bag(texts["title"]),
        counts=sorted_bag(texts["vocabulary"], texts["counts"]),
        samples=samples,
        in_prose=matrix(texts["in_prose"], bool, sketches.SAMPLE_SIZE),
        letters=matrix(texts["letters"], np.float16, sketches.LETTERS_SIZE),
        wording=matrix(texts["wording"], np.int8, sketches.WORDING_SIZE),
        lengths=texts["length"].to_numpy(),
        word_rarity=rarity.of_words,
        shingle_rarity=rarity.of_samples(samples),
        holds=matrix(holds, np.uint8, sketches.SAMPLE_SIZE),
        homes=homes,
        name_homes=name_homes,
    )


def _homes(*columns: pl.Series) -> list[Sparse]:
    listed = pl.concat(columns)
    ids, homes = np.unique(listed.explode().drop_nulls().to_numpy(), return_inverse=True)
    offsets = np.concatenate([[0], listed.list.len().to_numpy().cumsum()]).astype(np.intp)
    both = sparse.csr_array(
        (np.ones(len(homes), bool), homes, offsets), (len(listed), len(ids) + 1)
    )
    return [both[: len(columns[0])], both[len(columns[0]) :]]
