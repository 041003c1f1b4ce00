"""The steps of deduplication, in order.

Linking gives each skill that passed the filter a cluster, a link to that cluster's centre and a
rank. Who survives is known only when the judge has gone through the ranks.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import polars as pl

from skillmill.core.settings import Settings
from skillmill.engine.rows import HOME, KEPT, batches, releasable
from skillmill.engine.run import Run
from skillmill.engine.steps import FIRST, Each, Function, Gather, Sending, Sent, Shuffle, Step
from skillmill.sources import state
from skillmill.stages.dedup import (
    aggregators,
    by_meaning,
    by_text,
    exact,
    links,
    merging,
    paper,
    separation,
    survivors,
)
from skillmill.stages.dedup.model import Model, Rule, shipped_model
from skillmill.stages.shared.embeddings import fits_the_pool
from skillmill.stages.shared.rulings import found
from skillmill.warehouse import journal

SIGN = Each("dedup: sign bodies", exact.sign_rows, exact.to_pieces)

_METHODS = {"none": (), "exact": ("exact",), "minhash": ("exact", "minhash")}
_METHODS["paper"] = ("exact", "embedding", "llm")


def usual_rule(settings: Settings, model: Model | None = None) -> Rule:
    return Rule(model or shipped_model(), None, bool(settings.llm) and settings.dedup == "all")


def link_texts(rule: Rule) -> list[Step]:
    """Cluster by the exact and MinHash methods. The rows go from their pieces to their clusters."""
    return [
        Shuffle("dedup: read sketches", exact.read_sketches),
        Shuffle("dedup: match bodies", exact.choose_representatives, exact.count_homes_and_credit),
        Shuffle("dedup: count names", exact.count_names),
        Shuffle("dedup: band sketches", by_text.send_keys),
        Shuffle("dedup: propose pairs", by_text.propose, by_text.count_uses),
        Gather("dedup: share counts", by_text.share_counts),
        Shuffle("dedup: bring pairs together", by_text.send_guests),
        Shuffle("dedup: verify pairs", partial(by_text.verify, rule=rule)),
        Gather("dedup: connect texts", by_text.join_forests),
        Shuffle("dedup: bring components together", by_text.send_components),
        Shuffle("dedup: choose centres", partial(by_text.make_stars, rule=rule)),
        Shuffle("dedup: link texts", by_text.write_links),
    ]


def link_meanings(
    settings: Settings,
    rule: Rule,
    on_leaders: Sequence[Function] = (),
    before_asking: Sequence[Function] = (),
) -> list[Step]:
    """Merge ranked clusters whose likely survivors mean the same, and decide borderline pairs."""
    nominate = partial(by_meaning.nominate_neighbours, rule=rule)
    steps = [
        *_embed(settings, by_meaning.send_likely_survivors, *on_leaders),
        Shuffle("dedup: sample vectors", by_meaning.sample_vectors),
        Gather("dedup: find cells", by_meaning.find_cells, *before_asking),
        Shuffle("dedup: fill cells", by_meaning.send_to_cells),
        Shuffle("dedup: find neighbours", nominate, pooled=fits_the_pool(settings)),
    ]
    if rule.asks_llm:
        steps += [
            Shuffle("dedup: place doubtful hosts", by_meaning.place_hosts),
            Shuffle("dedup: place doubtful guests", by_meaning.place_guests),
            Shuffle("dedup: add doubtful pairs", merging.add_doubts),
        ]
    steps += [
        Shuffle("dedup: bring neighbours together", merging.send_centres),
        Shuffle("dedup: verify neighbours", partial(merging.score, rule=rule)),
    ]
    if rule.asks_llm:
        steps.append(Shuffle("dedup: ask the LLM", partial(merging.ask, rule=rule), pooled=False))
    return [
        *steps,
        Gather("dedup: choose merges", merging.choose),
        Shuffle("dedup: link meanings", merging.merge),
    ]


def link_as_set(settings: Settings) -> list[Step]:
    """Cluster and rank again, if the settings name another rule or threshold.

    Takedowns and restrictions have spread through the usual clusters by now, so that a narrower
    rule cannot release a copy of what is withheld.
    """
    rank = Shuffle("dedup: rank", rank_members)
    rule = replace(usual_rule(settings), threshold=settings.dedup_threshold)
    if settings.dedup in ("all", "embedding") and not rule.threshold:
        return []
    if settings.dedup == "none":
        return [Shuffle("dedup: undo links", links.each_skill_alone, rank_members)]
    if settings.dedup in ("exact", "paper"):
        steps: list[Step] = [Shuffle("dedup: undo links", links.each_text_alone, rank_members)]
        if settings.dedup == "paper":
            steps += [
                *_embed(settings, by_meaning.send_all_leaders),
                Shuffle("dedup: gather vectors", paper.gather_vectors),
                Gather("dedup: compare cosines", paper.choose, pooled=False),
                Shuffle("dedup: link meanings", merging.merge),
                rank,
            ]
        return _again(steps)
    steps = [Shuffle("dedup: undo links", exact.to_pieces), *link_texts(rule), rank]
    if settings.dedup != "minhash":
        steps += [*link_meanings(settings, rule), Shuffle("dedup: rank clusters", rank_members)]
    return _again(steps)


def rank_members(run: Run, rows: pl.DataFrame) -> pl.DataFrame:
    return survivors.rank(rows, run.settings.license_policy)


def separate_ruled(run: Run, *, rows: pl.DataFrame, ruled: pl.DataFrame) -> Sending:
    """Undo wrong merges. A takedown or a restriction that has reached a member stays with it."""
    pairs = [(key, one.value) for one, key, _ in found(run, ruled, "distinct_from")]
    pairs += separation.kept_together(rows.filter(KEPT & releasable(run.settings.license_policy)))
    yield Sent("rows", rank_members(run, separation.separate(rows, pairs)) if pairs else rows)


def follow_leaders(run: Run, *, rows: pl.DataFrame) -> Sending:
    """Move each cluster to the piece of its first member, whose text the judge will read."""
    first = pl.col("piece").sort_by("rank").first().over("cluster_id")
    home = pl.when(pl.col("cluster_id").is_not_null()).then(first).otherwise("piece")
    yield Sent("rows", rows.with_columns(home=home), HOME)


def batch_clusters(run: Run, *, rows: pl.DataFrame) -> Sending:
    """Those with the most files to judge go first, so that no worker ends on a long one alone."""
    judged = releasable(run.settings.license_policy) & (pl.col("rank") == 0)
    files = (pl.col("bundled_files") + 1).filter(judged).sum()
    return (
        Sent("rows", one) for one in sorted(batches(rows), key=lambda it: -it.select(files).item())
    )


def count_holdings(run: Run, *, rows: pl.DataFrame) -> Sending:
    yield Sent("holdings", aggregators.holdings(rows), FIRST)


def warn_of_aggregators(run: Run, *, holdings: pl.DataFrame) -> None:
    aggregators.warn(holdings, ranked=set(state.load_ranked(run.layout)))


def record_pairs(
    run: Run, *, by_exact: pl.DataFrame, by_minhash: pl.DataFrame, by_meaning: pl.DataFrame
) -> None:
    """Leave the rows of `dedup_pairs` for the last stage."""
    counts = pl.concat([by_exact, by_minhash, by_meaning]).group_by("method", maintain_order=True)
    table = counts.sum().with_columns(rejected=pl.col("nominated") - pl.col("accepted"))
    used = _METHODS.get(run.settings.dedup, table["method"].to_list())
    rows = table.filter(pl.col("method").is_in(used), pl.col("nominated") > 0).to_dicts()
    journal.write_pairs(run.layout, rows)


def drop_duplicates(run: Run, rows: pl.DataFrame) -> pl.DataFrame:
    return survivors.drop_others(rows)


def _embed(settings: Settings, choose: Function, *on_leaders: Function) -> list[Step]:
    return [
        Shuffle("dedup: choose what to embed", choose),
        Shuffle("dedup: batch what to embed", by_meaning.batch_leaders),
        Each("dedup: embed", by_meaning.embed, *on_leaders, pooled=fits_the_pool(settings)),
    ]


def _again(steps: list[Step]) -> list[Step]:
    """Progress is counted by label, and most of these have been used."""
    return [type(one)(f"{one.label}, as set", *one.functions, pooled=one.pooled) for one in steps]
