"""Nominate the clusters whose likely survivors mean the same, and those that an LLM should see."""

import numpy as np
import polars as pl

from skillmill.engine.rows import HOME, by_piece, releasable
from skillmill.engine.run import Run
from skillmill.engine.steps import FIRST, Sending, Sent
from skillmill.index.vectors import Vectors, neighbours
from skillmill.stages.dedup import cells
from skillmill.stages.dedup.columns import matrix, width_of
from skillmill.stages.dedup.model import Rule
from skillmill.stages.dedup.texts import TEXT_ID
from skillmill.stages.shared.embeddings import chosen_encoder, embed_rows

_NEIGHBOUR_PRIOR = -1.0
"""In log odds. The model was fitted on pairs that share text or a name; far more of those that
only an embedding brings together are independent skills on one topic."""

_CLUSTER = ("centre", "size", "home")
_LEADER = ("skill_id", "content_hash", "shard", "centre_id", "releasable")


def leaders_of(run: Run, rows: pl.DataFrame) -> pl.DataFrame:
    """Return each cluster's first row, with its `centre` and its `size` in texts."""
    centre = TEXT_ID.filter(pl.col("skill_id") == pl.col("centre_id")).first()
    clustered = rows.filter(pl.col("cluster_id").is_not_null())
    return clustered.with_columns(
        centre=centre.over("cluster_id"),
        size=pl.col("text").n_unique().over("cluster_id"),
        releasable=releasable(run.settings.license_policy),
    ).filter(rank=0)


def send_likely_survivors(run: Run, *, rows: pl.DataFrame) -> Sending:
    """No others are worth embedding. They go to their own pieces, where their texts are."""
    yield Sent("leaders", leaders_of(run, rows).filter("releasable"), pl.col("piece"))


def send_all_leaders(run: Run, *, rows: pl.DataFrame) -> Sending:
    yield Sent("leaders", leaders_of(run, rows), pl.col("piece"))


def batch_leaders(run: Run, *, leaders: pl.DataFrame) -> Sending:
    return (Sent("leaders", piece) for piece in by_piece(leaders) or [leaders])


def embed(run: Run, *, leaders: pl.DataFrame) -> Sending:
    found = embed_rows(run.layout, leaders, chosen_encoder(run.settings))
    column = pl.Series(list(map(bytes, found)), dtype=pl.Binary)
    yield Sent("vectors", leaders.select(*_CLUSTER, *_LEADER, vector=column))


def sample_vectors(run: Run, *, vectors: pl.DataFrame) -> Sending:
    # A corpus that cannot fill one cell needs none.
    chosen = cells.sampled(run.found) & (run.found > cells.CELL_SIZE)
    yield Sent("sample", vectors.filter(chosen)["centre", "vector"], FIRST)


def find_cells(run: Run, *, sample: pl.DataFrame) -> Sending:
    found = cells.centroids(as_matrix(sample.sort("centre")), run.found)
    yield Sent(
        "centroids", pl.DataFrame({"vector": map(bytes, found)}, {"vector": pl.Binary}), "all"
    )


def send_to_cells(run: Run, *, vectors: pl.DataFrame, centroids: pl.DataFrame) -> Sending:
    vectors = vectors.select(*_CLUSTER, "vector")
    nearest = cells.nearest(as_matrix(vectors), as_matrix(centroids if len(vectors) else vectors))
    for cell in nearest.T:
        yield Sent("vectors", vectors.with_columns(cell=cell), pl.col("cell"))


def nominate_neighbours(run: Run, *, vectors: pl.DataFrame, rule: Rule) -> Sending:
    yield _nominated("neighbours", vectors.clear(), vectors.clear(), np.empty(0), "embedding")
    for cell in vectors.sort("centre").partition_by("cell"):
        calibration = rule.model.calibration(chosen_encoder(run.settings).identity.name)
        cosines, found = neighbours(as_matrix(cell), cells.NEIGHBOURS + 1, run.settings.device)
        near, columns = np.nonzero((found >= 0) & (cosines >= calibration.nominates))
        closeness = cosines[near, columns] - calibration.neutral
        evidence = _NEIGHBOUR_PRIOR + calibration.weight * closeness
        cell = cell.select(_CLUSTER)
        yield _nominated(
            "neighbours", cell[near], cell[found[near, columns]], evidence, "embedding"
        )


def place_hosts(run: Run, *, doubts: pl.DataFrame, placed: pl.DataFrame) -> Sending:
    """With `place_guests`, nominate again the pairs that the MinHash method left to the LLM."""
    hosts = doubts.join(placed["text", *_CLUSTER], left_on="host", right_on="text")
    yield Sent("doubts", hosts.drop("host").unique(), pl.col("guest_at"))


def place_guests(run: Run, *, doubts: pl.DataFrame, placed: pl.DataFrame) -> Sending:
    guests = doubts.select(text="guest").join(placed, "text", "left", maintain_order="left")
    yield _nominated("doubts", doubts, guests, np.zeros(len(doubts)), "minhash")


def as_matrix(vectors: pl.DataFrame) -> Vectors:
    return matrix(vectors["vector"], np.float32, width_of(vectors["vector"], np.float32))


def _nominated(
    stream: str, a: pl.DataFrame, b: pl.DataFrame, evidence: np.ndarray, method: str
) -> Sent:
    """Send pairs of clusters to the home of the `larger`. Of equals, that is the first."""
    both = a.select(_CLUSTER).hstack(b.select(pl.col(_CLUSTER).name.suffix("_b")))
    size, centre = pl.col("size"), pl.col("centre")
    a_leads = (size > pl.col("size_b")) | (size == pl.col("size_b")) & (centre < pl.col("centre_b"))

    def of(larger: bool, column: str) -> pl.Expr:
        return pl.when(a_leads == larger).then(column).otherwise(f"{column}_b")

    pairs = both.select(
        larger=of(True, "centre"),
        size=of(True, "size"),
        home=of(True, "home"),
        smaller=of(False, "centre"),
        smaller_home=of(False, "home"),
        evidence=pl.Series(evidence, dtype=pl.Float64),
        method=pl.lit(method),
    )
    return Sent(stream, pairs.filter(pl.col("larger") != pl.col("smaller")), HOME)
