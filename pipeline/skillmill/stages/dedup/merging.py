"""Join whole clusters that the MinHash method left apart, when every member bears it out."""

from collections.abc import Callable

import numpy as np
import polars as pl

from skillmill.core.settings import Device
from skillmill.core.words import Positions
from skillmill.index.vectors import Vectors, neighbours
from skillmill.stages.dedup import clusters, compendia
from skillmill.stages.dedup.clusters import Pairs
from skillmill.stages.dedup.corpus import Corpus, Links
from skillmill.stages.dedup.model import Calibration, Model, Thresholds

NEIGHBOURS = 4

_NEIGHBOUR_PRIOR = -1.0
"""In log odds. The model was fitted on pairs that share text or a name; far more of those that
only an embedding brings together are independent skills on one topic."""


def with_centres(rows: pl.DataFrame, corpus: Corpus) -> pl.DataFrame:
    """Add the position of each row's `centre` among the texts, and sort by it."""
    text_of = corpus.members.select(centre_id="skill_id", centre="text")
    return rows.join(text_of, on="centre_id").sort("centre")


def by_meaning(
    rows: pl.DataFrame, vectors: Vectors, calibration: Calibration, device: Device
) -> pl.DataFrame:
    """Nominate the centres of the rows whose embeddings are neighbours."""
    if rows.height < 2:
        return _nominations(np.empty((0, 2), np.intp), np.empty(0), "embedding")
    cosines, found = neighbours(vectors, NEIGHBOURS + 1, device)
    near, columns = np.nonzero((found >= 0) & (cosines >= calibration.nominates))
    pairs = np.sort(np.column_stack((near, found[near, columns])), axis=1)
    closeness = cosines[near, columns] - calibration.neutral
    evidence = _NEIGHBOUR_PRIOR + calibration.weight * closeness
    nominated = _nominations(rows["centre"].to_numpy()[pairs], evidence, "embedding")
    return nominated.filter(pl.col("a") != pl.col("b"))


def find_merges(
    rows: pl.DataFrame,
    corpus: Corpus,
    model: Model,
    nominated: pl.DataFrame,
    releasing: pl.Series,
    ask: Callable[[Pairs], list[bool | None]] | None,
    at: Thresholds,
) -> Links:
    """Link the members of each cluster that should join another to that other's centre.

    With `ask`, an LLM overrules the model where it is unsure, if either centre is `releasing`.
    """
    placed = with_centres(rows.select("skill_id", "centre_id"), corpus)
    placed = placed.join(corpus.members, on="skill_id")
    centre = np.empty(len(corpus.texts), np.intp)
    centre[placed["text"]] = placed["centre"]

    if ask:
        nominated = pl.concat([_by_text(corpus, centre), nominated])
    scored = _score(corpus, model, centre, nominated.unique(["a", "b"], keep="first"), at)
    if ask:
        matters = pl.col("larger", "smaller").is_in(releasing.cast(pl.Int64).implode())
        unsure = scored.filter(pl.any_horizontal(matters), pl.col("score") < at.sure)
        unsure = unsure.select("larger", "member")
        answers = pl.Series(ask(unsure.to_numpy()), dtype=pl.Boolean)
        ruled = unsure.with_columns(accepted=answers, method=pl.lit("llm")).drop_nulls()
        scored = scored.update(ruled, on=["larger", "member"])
    cut = compendia.to_a_part(corpus.texts, model, scored.select("larger", "member").to_numpy())
    scored = scored.with_columns(accepted=scored["accepted"] & ~pl.Series(cut))
    joined = _without_chains(scored.filter(pl.col("accepted").all().over("larger", "smaller")))
    member, larger, score, method = joined.select("member", "larger", "score", "method")
    return Links(
        member.to_numpy(), larger.to_numpy(), score.to_numpy(), method.to_numpy().astype(str)
    )


def _by_text(corpus: Corpus, centre: Positions) -> pl.DataFrame:
    """Nominate again the pairs that the MinHash method left to the LLM."""
    representatives = np.unique(corpus.representative)
    pairs = clusters.distinct(centre[clusters.nominate(corpus.texts, representatives)])
    return _nominations(pairs, np.zeros(len(pairs)), "minhash")


def _nominations(pairs: Pairs, evidence: np.ndarray, method: str) -> pl.DataFrame:
    a, b = pairs.astype(np.intp).T
    columns = {"a": a, "b": b, "evidence": evidence.astype(np.float64)}
    return pl.DataFrame(columns).with_columns(method=pl.lit(method))


def _score(
    corpus: Corpus, model: Model, centre: Positions, nominated: pl.DataFrame, at: Thresholds
) -> pl.DataFrame:
    """Score every member of the smaller cluster against the centre of the larger."""

    def scored(pairs: pl.DataFrame, member: str) -> pl.DataFrame:
        pairs = pairs.sort("larger", member)
        chances = model.chance(
            corpus.texts, pairs.select("larger", member).to_numpy(), pairs["evidence"].to_numpy()
        )
        return pairs.with_columns(score=chances, accepted=chances >= at.likely)

    members = np.unique(corpus.representative)
    sizes = np.bincount(centre[members], minlength=len(centre))
    a, b = nominated["a"].to_numpy(), nominated["b"].to_numpy()
    larger = np.where(sizes[b] > sizes[a], b, a)
    centres = nominated.with_columns(larger=larger, smaller=a + b - larger, size=sizes[larger])
    plausible = scored(centres, "smaller").filter(pl.col("score") >= at.least)
    joining = pl.DataFrame({"smaller": centre[members], "member": members})
    pairs = scored(plausible.join(joining, on="smaller"), "member")
    return pairs.filter(pl.col("score").min().over("larger", "smaller") >= at.least)


def _without_chains(pairs: pl.DataFrame) -> pl.DataFrame:
    """Let no cluster both join another and be joined. The largest choose first."""
    joined: set[int] = set()
    joins: dict[int, int] = {}
    offers = pairs.sort(-pl.col("size"), "larger", "smaller").select("larger", "smaller")
    for larger, smaller in offers.iter_rows():
        if larger not in joins and smaller not in joins and smaller not in joined:
            joined.add(larger)
            joins[smaller] = larger
    chosen = pl.DataFrame(
        list(joins.items()), {"smaller": pl.Int64, "larger": pl.Int64}, orient="row"
    )
    return pairs.join(chosen, on=["larger", "smaller"], how="semi")
