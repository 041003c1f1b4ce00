"""The pairs that are worth comparing, in a number linear in the texts.

Texts meet under keys. A pair's `host` is its longer text, and its `guest` goes to meet it.
"""

from collections.abc import Iterator

import numpy as np
import polars as pl

from skillmill.core.words import scramble
from skillmill.stages.dedup.columns import matrix, width_of
from skillmill.stages.dedup.sketches import PADDING, SAMPLE_SIZE

_ALL_PAIRS_UP_TO = 5
_SLOTS_PER_NAME = 4
_CHUNK = 4_096

_PART_PROBES, _WHOLE_PROBES = 8, 96
"""A part's smallest shingle hashes are sought among a whole's, which are more."""
_PROBES_MET = 2
_PART_OF_WHOLE = 0.9

_WHO = ("text", "length", "at")


def keys(texts: pl.DataFrame) -> Iterator[pl.DataFrame]:
    """Give each text a key for each MinHash band, for its name and for its description."""
    for chunk in list(texts.iter_slices(_CHUNK)) or [texts]:
        names, descriptions = (chunk[key].to_numpy() for key in ("name_key", "description_key"))
        width = width_of(chunk["bands"], np.uint32)
        # Hundreds of unrelated skills share some names, so namesakes also meet by one shingle.
        shingles = matrix(chunk["sample"], np.uint32, SAMPLE_SIZE)[:, :_SLOTS_PER_NAME]
        values = np.column_stack(
            (
                names,
                descriptions,
                names[:, None] + shingles,
                matrix(chunk["bands"], np.uint32, width),
            )
        )
        found = scramble(values + scramble(np.arange(values.shape[1], dtype=np.uint64)))
        who = chunk.select(_WHO).with_columns(order=names >> 32 << 32 | descriptions >> 32)
        yield who[np.arange(len(who)).repeat(values.shape[1])].with_columns(key=found.ravel())


def probes(texts: pl.DataFrame) -> Iterator[pl.DataFrame]:
    """MinHash bands would miss many parts of a compendium, which may have little of the whole."""
    for chunk in list(texts.iter_slices(_CHUNK)) or [texts]:
        smallest = matrix(chunk["sample"], np.uint32, SAMPLE_SIZE)[:, :_WHOLE_PROBES]
        rows, slots = np.nonzero(smallest != PADDING)
        found = {"shingle": smallest[rows, slots], "of_part": slots < _PART_PROBES}
        yield chunk.select(_WHO)[rows].with_columns(**found)


def pairs(keys: pl.DataFrame, probes: pl.DataFrame) -> pl.DataFrame:
    """Return the pairs that share a key, which are `proposed`, and how many probes others `met`."""
    return _merged(pl.concat([_sharing_a_key(keys), _likely_parts(probes)]))


def worth_comparing(pairs: pl.DataFrame) -> pl.DataFrame:
    """`pairs` must hold all that was found of each."""
    return _merged(pairs).filter(pl.col("proposed") | (pl.col("met") >= _PROBES_MET))


def _sharing_a_key(keys: pl.DataFrame) -> pl.DataFrame:
    """A crowded key pairs only neighbours in order of name.

    That is enough to connect a skill's forks, whose members are then compared with their centre,
    and it keeps a template family from costing the square of its size.
    """
    keys = keys.filter(pl.col("key").is_duplicated()).sort("key", "order", "text")
    runs = keys["key"].rle_id().to_numpy()
    small = np.bincount(runs)[runs] <= _ALL_PAIRS_UP_TO
    texts, lengths = keys["text"].to_numpy(), keys["length"].to_numpy()
    found = []
    for gap in range(1, _ALL_PAIRS_UP_TO):
        a = np.flatnonzero((runs[:-gap] == runs[gap:]) & (small[gap:] | (gap == 1)))
        b = a + gap
        hosts = np.where(lengths[a] == lengths[b], texts[a] < texts[b], lengths[a] > lengths[b])
        found.append((np.where(hosts, a, b), np.where(hosts, b, a)))
    host, guest = (keys.select(pl.col("text", "at").gather(side)) for side in np.hstack(found))
    return host.select(host="text", host_at="at").with_columns(
        guest=guest["text"], guest_at=guest["at"], proposed=True, met=pl.lit(0, pl.UInt32)
    )


def _likely_parts(probes: pl.DataFrame) -> pl.DataFrame:
    """Pair each text with the shortest of those whose smallest shingle hashes it has."""
    parts = probes.filter("of_part").sort("length", "text").unique("shingle", keep="first")
    return (
        probes.join(parts, on="shingle", suffix="_part")
        .filter(pl.col("length_part") <= _PART_OF_WHOLE * pl.col("length"))
        .select(host="text", host_at="at", guest="text_part", guest_at="at_part")
        .with_columns(proposed=False, met=pl.lit(1, pl.UInt32))
    )


def _merged(pairs: pl.DataFrame) -> pl.DataFrame:
    return pairs.group_by("host", "guest").agg(
        pl.col("host_at", "guest_at").first(), pl.col("proposed").any(), pl.col("met").sum()
    )
