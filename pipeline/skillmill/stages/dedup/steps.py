"""The four steps of deduplication, in the order that they are wired.

None drops a row. Together they give each skill that passed the filter a cluster, a link to that
cluster's centre and a rank; who survives is known only when the judge has walked the ranks.
"""

import functools

import numpy as np
import polars as pl

from skillmill.engine.rows import ALIVE
from skillmill.engine.run import Run
from skillmill.stages.dedup import candidates, clusters, merging
from skillmill.stages.dedup.corpus import Links, load, sketch_rows, write_links
from skillmill.stages.dedup.model import BORDERLINE, LIKELY, Model, shipped_model
from skillmill.stages.dedup.ranking import rank_members
from skillmill.stages.license.copies import withhold_copies
from skillmill.stages.shared.embeddings import embed_rows


def sign_rows(run: Run, rows: pl.DataFrame) -> pl.DataFrame:
    """Per batch: cache the sketch of each body, for `link_texts` to find."""
    sketch_rows(run.layout, rows.filter(ALIVE))
    return rows


def link_texts(run: Run, rows: pl.DataFrame, model: Model | None = None) -> pl.DataFrame:
    """Together: cluster by the exact and MinHash tiers."""
    alive = rows.filter(ALIVE)
    if alive.is_empty():
        return rows
    corpus = load(run.layout, alive, keep=True)
    members = np.unique(corpus.representative)
    centre, score = clusters.stars(
        len(corpus.texts),
        candidates.nominate(corpus.texts, members),
        functools.partial((model or shipped_model()).chance, corpus.texts),
        least=BORDERLINE[1] if run.settings.llm else LIKELY,
    )
    links = Links(members, centre[members], score[members], "minhash")
    return _settle(run, write_links(rows, corpus, links))


def embed_leaders(run: Run, rows: pl.DataFrame) -> pl.DataFrame:
    """Per batch: cache the embedding of each likely survivor, for `link_meanings` to find."""
    if (leading := merging.leaders(run, rows)).height:
        embed_rows(run, leading)
    return rows


def link_meanings(run: Run, rows: pl.DataFrame, model: Model | None = None) -> pl.DataFrame:
    """Together: merge clusters whose leaders mean the same, and decide the borderline pairs."""
    clustered = rows.filter(pl.col("cluster_id").is_not_null())
    if clustered.is_empty():
        return rows
    corpus = load(run.layout, clustered)
    links = merging.find_merges(run, clustered, corpus, model or shipped_model())
    return _settle(run, write_links(rows, corpus, links))


def _settle(run: Run, rows: pl.DataFrame) -> pl.DataFrame:
    """Rank after withholding, since a copy of a restricted skill must not lead its cluster."""
    return rank_members(run, withhold_copies(run, rows))
