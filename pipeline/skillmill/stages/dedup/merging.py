"""Join whole clusters that the MinHash method left apart, when every member bears it out."""

import polars as pl

from skillmill.engine.rows import HOME
from skillmill.engine.run import Run
from skillmill.engine.steps import FIRST, Sending, Sent
from skillmill.stages.dedup import borderline
from skillmill.stages.dedup.by_meaning import leaders_of
from skillmill.stages.dedup.links import relink, tally
from skillmill.stages.dedup.model import Rule
from skillmill.stages.dedup.rarity import Rarity
from skillmill.stages.dedup.texts import assemble

_PAIR = ("larger", "smaller")
_STORED = ("skill_id", "content_hash", "shard")
"""Enough of a row to read its text."""
_SMALLER_HOME = pl.col("smaller_home")


def add_doubts(run: Run, *, neighbours: pl.DataFrame, doubts: pl.DataFrame) -> Sending:
    yield Sent("neighbours", pl.concat([doubts, neighbours]))


def send_centres(
    run: Run, *, neighbours: pl.DataFrame, texts: pl.DataFrame, rows: pl.DataFrame
) -> Sending:
    """Send each nomination, with the centre of its larger cluster, to the smaller."""
    leaders = leaders_of(run, rows).select("centre_id", "releasable", larger="centre")
    # A pair that shares text needs no evidence from its embeddings.
    pairs = neighbours.sort(pl.col("method") != "minhash", "evidence").unique(_PAIR, keep="first")
    yield Sent("nominated", pairs.join(leaders, on="larger"), _SMALLER_HOME)
    visits = pairs.select(text="larger", to=_SMALLER_HOME % run.partitions).unique()
    yield Sent("guests", visits.join(texts, on="text"), pl.col("to"))


def score(
    run: Run,
    *,
    nominated: pl.DataFrame,
    guests: pl.DataFrame,
    texts: pl.DataFrame,
    rows: pl.DataFrame,
    words: pl.DataFrame,
    common: pl.DataFrame,
    rule: Rule,
) -> Sending:
    """Score every member of the smaller cluster against the centre of the larger."""
    present, rare = pl.concat([texts, guests[texts.columns]]), Rarity.of(words, common)

    def scored(pairs: pl.DataFrame, member: str) -> pl.DataFrame:
        arrays = assemble(present, pairs["larger", member], rare)
        positions = arrays.positions(pairs["larger", member])
        chances = rule.model.chance(arrays, positions, pairs["evidence"].to_numpy())
        return pairs.with_columns(score=chances, accepted=chances >= rule.at.likely)

    leaders = leaders_of(run, rows).select("cluster_id", smaller="centre", releasing="releasable")
    joining = rows.select("cluster_id", member="text").unique().join(leaders, on="cluster_id")
    plausible = scored(nominated, "smaller").filter(pl.col("score") >= rule.at.least)
    offers = scored(plausible.join(joining.drop("cluster_id"), on="smaller"), "member")
    offers = offers.filter(pl.col("score").min().over(_PAIR) >= rule.at.least)
    if rule.asks_llm:
        stored = present.select("text", stored=pl.struct(_STORED)).unique("text")
        for side in ("larger", "member"):
            offers = offers.join(stored.rename({"text": side, "stored": f"stored_{side}"}), on=side)
    offers = offers.with_columns(nominated_by="method")
    yield Sent("offers", offers, pl.col("smaller") % run.lanes if rule.asks_llm else FIRST)
    by_meaning = nominated.filter(method="embedding")
    yield Sent("by_meaning", tally("embedding", len(by_meaning), 0), FIRST)


def ask(run: Run, *, offers: pl.DataFrame, rule: Rule) -> Sending:
    """An LLM overrules the model where it is unsure, if either cluster may be released."""
    matters = pl.col("releasable") | pl.col("releasing")
    unsure = offers.filter(matters, pl.col("score") < rule.at.sure).sort("larger", "member")
    if len(unsure):
        a, b = (unsure[f"stored_{side}"].struct.unnest() for side in ("larger", "member"))
        lane = unsure["smaller"][0] % run.lanes
        answers = pl.Series(borderline.decide(run, lane, a, b), dtype=pl.Boolean)
        ruled = unsure.select("larger", "member", accepted=answers, method=pl.lit("llm"))
        offers = offers.update(ruled.drop_nulls(), on=["larger", "member"])
    yield Sent("offers", offers.drop("stored_larger", "stored_member"), FIRST)


def choose(run: Run, *, offers: pl.DataFrame, by_meaning: pl.DataFrame) -> Sending:
    borne_out = offers.filter(pl.col("accepted").all().over(_PAIR))
    merges = _without_chains(borne_out).select(
        *("centre_id", "home", "method", "score", "smaller_home"), text="member", centre="larger"
    )
    yield Sent("merges", merges, _SMALLER_HOME)
    accepted = borne_out.filter(nominated_by="embedding").unique(_PAIR)
    asked = offers.filter(method="llm")
    counts = (
        tally("embedding", 0, len(accepted)),
        tally("llm", len(asked), int(asked["accepted"].sum())),
    )
    yield Sent("by_meaning", pl.concat([by_meaning, *counts]))


def merge(run: Run, *, rows: pl.DataFrame, merges: pl.DataFrame) -> Sending:
    yield Sent("rows", relink(rows, merges), HOME)


def _without_chains(pairs: pl.DataFrame) -> pl.DataFrame:
    """Let no cluster both join another and be joined. The largest choose first."""
    joined: set[int] = set()
    joins: dict[int, int] = {}
    offers = pairs.sort("size", *_PAIR, descending=[True, False, False]).select(_PAIR)
    for larger, smaller in offers.iter_rows():
        if larger not in joins and smaller not in joins and smaller not in joined:
            joined.add(larger)
            joins[smaller] = larger
    chosen = pl.DataFrame(
        list(joins.items()), {"smaller": pl.Int64, "larger": pl.Int64}, orient="row"
    )
    return pairs.join(chosen, on=_PAIR, how="semi")
