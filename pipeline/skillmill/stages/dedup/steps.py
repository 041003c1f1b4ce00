"""The steps of deduplication.

Linking gives each skill that passed the filter a cluster, a link to that cluster's centre and a
rank. Who survives is known only when the judge has gone through the ranks.
"""

import functools
from collections.abc import Callable

import numpy as np
import polars as pl

from skillmill.engine.rows import ALIVE, KEPT, releasable
from skillmill.engine.run import Run
from skillmill.models.llm.client import Client
from skillmill.sources import state
from skillmill.stages.dedup import (
    aggregators,
    borderline,
    clusters,
    compendia,
    deny,
    merging,
    paper,
    separation,
    survivors,
)
from skillmill.stages.dedup.clusters import Pairs
from skillmill.stages.dedup.corpus import Corpus, Links, cluster_id, load, sketch_rows, write_links
from skillmill.stages.dedup.model import Model, shipped_model, thresholds
from skillmill.stages.shared.embeddings import chosen_encoder, embed_rows
from skillmill.stages.shared.rulings import found
from skillmill.warehouse import takedowns
from skillmill.warehouse.replies import Replies

_CLUSTERED = pl.col("cluster_id").is_not_null()


def sign_rows(run: Run, rows: pl.DataFrame) -> pl.DataFrame:
    """Cache the sketch of each body, for `link_texts` to find."""
    sketch_rows(run.layout, rows.filter(ALIVE))
    return rows


def link_texts(
    run: Run, rows: pl.DataFrame, model: Model | None = None, threshold: float | None = None
) -> pl.DataFrame:
    """Cluster all rows by the exact and MinHash methods."""
    alive = rows.filter(ALIVE | _CLUSTERED)
    if alive.is_empty():
        return rows
    corpus = load(run.layout, alive, keep=True)
    members = np.unique(corpus.representative)
    candidates = clusters.nominate(corpus.texts, members)
    least = thresholds(_has_llm_method(run), threshold).sure
    model = model or shipped_model()
    centre, score = compendia.stars(corpus.texts, model, candidates, least)
    return write_links(rows, corpus, Links(members, centre[members], score[members], "minhash"))


def rank_members(run: Run, rows: pl.DataFrame) -> pl.DataFrame:
    return survivors.rank(rows, run.settings.license_policy)


def embed_likely_survivors(run: Run, rows: pl.DataFrame) -> pl.DataFrame:
    """Cache their embeddings, for `link_meanings` to find."""
    if (likely := _likely_survivors(run, rows)).height:
        embed_rows(run.layout, likely, chosen_encoder(run.settings))
    return rows


def link_meanings(
    run: Run, rows: pl.DataFrame, model: Model | None = None, threshold: float | None = None
) -> pl.DataFrame:
    """Merge clusters whose likely survivors mean the same, and decide the borderline pairs."""
    clustered = rows.filter(_CLUSTERED)
    if clustered.is_empty():
        return rows
    corpus, model = load(run.layout, clustered), model or shipped_model()
    likely = merging.with_centres(_likely_survivors(run, clustered), corpus)
    encoder = chosen_encoder(run.settings)
    vectors = embed_rows(run.layout, likely, encoder)
    nominated = merging.by_meaning(
        likely, vectors, model.calibration(encoder.identity.name), run.settings.device
    )
    ask = _asker(run, corpus) if _has_llm_method(run) else None
    at = thresholds(ask is not None, threshold)
    links = merging.find_merges(clustered, corpus, model, nominated, likely["centre"], ask, at)
    return write_links(rows, corpus, links)


def link_as_set(run: Run, rows: pl.DataFrame) -> pl.DataFrame:
    """Cluster again, if the settings name another rule or threshold.

    Takedowns and restrictions have spread through the usual clusters by now, so that a narrower
    rule cannot release a copy of what is withheld.
    """
    rule, threshold = run.settings.dedup, run.settings.dedup_threshold
    usual = rule in ("all", "embedding") and not threshold
    if usual or (clustered := rows.filter(_CLUSTERED)).is_empty():
        return rows
    if rule == "none":
        own = pl.when(_CLUSTERED).then("skill_id")
        rows = rows.with_columns(centre_id=own, link_method=None, link_score=None)
        rows = rows.with_columns(cluster_id=rows["centre_id"].map_elements(cluster_id, pl.String))
    elif rule in ("exact", "paper"):
        corpus = load(run.layout, clustered)
        texts = np.unique(corpus.representative)
        rows = write_links(rows, corpus, Links(texts, texts, np.ones(len(texts)), "exact"))
        if rule == "paper":
            rows = write_links(rows, corpus, _by_the_paper(run, rank_members(run, rows), corpus))
    else:
        rows = link_texts(run, rows, threshold=threshold)
        if rule != "minhash":
            rows = link_meanings(run, rank_members(run, rows), threshold=threshold)
    return rank_members(run, rows)


def apply_takedowns(run: Run, rows: pl.DataFrame) -> pl.DataFrame:
    return deny.deny_rows(run.layout, rows, run.settings.deny)


def separate_ruled(run: Run, rows: pl.DataFrame) -> pl.DataFrame:
    """Undo wrong merges. A takedown or a restriction that has reached a member stays with it."""
    pairs = [(rows["skill_id"][at], one.value) for one, at in found(run, rows, "distinct_from")]
    pairs += separation.kept_together(rows.filter(KEPT & releasable(run.settings.license_policy)))
    return rank_members(run, separation.separate(rows, pairs)) if pairs else rows


def warn_of_changed_takedowns(run: Run, rows: pl.DataFrame) -> pl.DataFrame:
    """Compare the rows that are about to be released with the last release."""
    for last in run.layout.releases()[-1:]:
        deny.warn_of_changes(rows, takedowns.ledger(run.layout, last), last)
    return rows


def warn_of_aggregators(run: Run, rows: pl.DataFrame) -> pl.DataFrame:
    aggregators.warn(rows, ranked=set(state.load_ranked(run.layout)))
    return rows


def drop_duplicates(run: Run, rows: pl.DataFrame) -> pl.DataFrame:
    return survivors.drop_others(rows)


def _has_llm_method(run: Run) -> bool:
    return run.settings.llm is not None and run.settings.dedup == "all"


def _asker(run: Run, corpus: Corpus) -> Callable[[Pairs], list[bool | None]] | None:
    if run.settings.llm is None:
        return None
    client = Client(run.settings.llm, Replies(run.layout, in_build=True))
    ask = borderline.count_calls if run.estimating else borderline.ask_about
    return functools.partial(ask, client, run.layout, corpus.firsts)


def _by_the_paper(run: Run, rows: pl.DataFrame, corpus: Corpus) -> Links:
    settings = run.settings
    best = merging.with_centres(rows.filter(pl.col("rank") == 0), corpus)
    return paper.link(
        best["centre"].to_numpy(),
        embed_rows(run.layout, best, chosen_encoder(settings)),
        best.select(releasable(settings.license_policy)).to_series().to_numpy(),
        settings.dedup_threshold or paper.MERGES,
        _asker(run, corpus),
        settings.device,
    )


def _likely_survivors(run: Run, rows: pl.DataFrame) -> pl.DataFrame:
    """The rows that would survive as things stand. No others are worth embedding."""
    return rows.filter(releasable(run.settings.license_policy) & (pl.col("rank") == 0))
