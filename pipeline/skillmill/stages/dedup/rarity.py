"""How rare words and shingles are in the whole corpus. It enters here, and never into a sketch.

Each name counts once, so that forks do not make a popular skill look like a template.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from skillmill.stages.dedup.columns import bag, matrix
from skillmill.stages.dedup.sketches import PADDING, SAMPLE_SIZE, VOCABULARY_SIZE

COMMON_FROM = 3
"""A shingle that appears under more names than this is boilerplate, and weighs less and less."""

ALL_NAMES = -1
"""Stands for a word that every name has, and so counts them."""

_CHUNK = 512


@dataclass(frozen=True)
class Rarity:
    of_words: NDArray[np.float32]
    _common: NDArray[np.uint32]
    _weights: NDArray[np.uint8]

    @classmethod
    def of(cls, words: pl.DataFrame, common: pl.DataFrame) -> "Rarity":
        """Take the `names` that have each `word`, and each common `shingle`."""
        # Inverse document frequency, smoothed so that in a small corpus all words weigh alike.
        total = int(words.filter(word=ALL_NAMES)["names"].sum()) + 200
        used, counts = words.filter(pl.col("word") != ALL_NAMES)["word", "names"]
        of_words = np.full(VOCABULARY_SIZE, np.log(total / 2), np.float32)
        of_words[used.to_numpy()] = np.log(total / (counts.to_numpy() + 2))
        shingles, names = common.sort("shingle")["shingle", "names"]
        weights = np.append(np.ceil(255 * COMMON_FROM / names.to_numpy()), 0).astype(np.uint8)
        return cls(of_words, np.append(shingles.to_numpy(), PADDING), weights)

    def of_samples(self, samples: NDArray[np.uint32]) -> NDArray[np.uint8]:
        rarity = np.empty(samples.shape, np.uint8)
        for start in range(0, len(samples), _CHUNK):
            chunk = samples[start : start + _CHUNK]
            nearest = np.searchsorted(self._common, chunk)
            is_common = self._common[nearest] == chunk
            rarity[start : start + _CHUNK] = np.where(is_common, self._weights[nearest], 255)
        return rarity


def words_of(sketched: pl.DataFrame) -> pl.DataFrame:
    """Count the `names` that have each `word` in their heads, given a sketch for each name."""
    used = (bag(sketched["name_words"]) + bag(sketched["description_words"])).indices
    words = pl.DataFrame({"word": np.append(used, np.full(len(sketched), ALL_NAMES))})
    return words.cast(pl.Int32).group_by("word").len("names")


def uses_of(texts: pl.DataFrame) -> pl.DataFrame:
    """Each `use` is a shingle in its upper 32 bits, and a body that has it in the lower."""
    samples = matrix(texts["sample"], np.uint32, SAMPLE_SIZE)
    uses = samples.astype(np.uint64) << 32 | texts["body"].to_numpy().astype(np.uint32)[:, None]
    return pl.DataFrame({"use": uses[samples != PADDING]})


def common_shingles(uses: pl.Series) -> pl.DataFrame:
    ordered = np.sort(uses.to_numpy())
    shingles = (ordered[np.diff(ordered, prepend=~ordered[:1]) != 0] >> 32).astype(np.uint32)
    surplus = shingles[COMMON_FROM:][shingles[COMMON_FROM:] == shingles[:-COMMON_FROM]]
    common, counts = np.unique(surplus, return_counts=True)
    return pl.DataFrame({"shingle": common, "names": (counts + COMMON_FROM).astype(np.uint32)})
