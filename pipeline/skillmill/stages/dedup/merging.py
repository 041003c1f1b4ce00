"""Join whole clusters that the MinHash tier left apart, when every member bears it out."""

import numpy as np
import polars as pl

from skillmill.engine.rows import releasable
from skillmill.engine.run import Run
from skillmill.index.vectors import neighbours
from skillmill.stages.dedup import candidates
from skillmill.stages.dedup.candidates import Pairs
from skillmill.stages.dedup.corpus import Corpus, Links
from skillmill.stages.dedup.model import BORDERLINE, LIKELY, Calibration, Model
from skillmill.stages.dedup.referee import ask_about
from skillmill.stages.dedup.words import Positions
from skillmill.stages.shared.embeddings import embed_rows, run_encoder

NEIGHBOURS = 4

_NEIGHBOUR_PRIOR = -1.0
"""In log odds. The model was fitted on pairs that share text or a name; far more of those that
only an embedding brings together are independent skills on one topic."""


def leaders(run: Run, rows: pl.DataFrame) -> pl.DataFrame:
    """The rows that would survive as things stand. No others are worth embedding."""
    return rows.filter(releasable(run.settings.license_policy) & (pl.col("rank") == 0))


def find_merges(run: Run, rows: pl.DataFrame, corpus: Corpus, model: Model) -> Links:
    """Link the members of each cluster that should join another to that other's centre."""
    text_of = corpus.members.select(centre_id="skill_id", centre="text")
    placed = rows.select("skill_id", "centre_id").join(text_of, on="centre_id")
    placed = placed.join(corpus.members, on="skill_id")
    centre = np.empty(len(corpus.texts), np.intp)
    centre[placed["text"]] = placed["centre"]
    leading = leaders(run, rows).join(text_of, on="centre_id").sort("centre")

    nominated = _by_meaning(run, leading, model)
    if run.settings.llm:
        nominated = pl.concat([_by_text(corpus, centre), nominated])
    trials = _trials(run, corpus, model, centre, nominated.unique(["a", "b"], keep="first"))
    if run.settings.llm:
        trials = _refereed(run, corpus, trials, leading["centre"])
    joined = _without_chains(trials.filter(pl.col("accepted").all().over("host", "guest")))
    member, host, score, tier = joined.select("member", "host", "score", "tier")
    return Links(member.to_numpy(), host.to_numpy(), score.to_numpy(), tier.to_numpy().astype(str))


def _by_meaning(run: Run, leading: pl.DataFrame, model: Model) -> pl.DataFrame:
    """Nominate the centres of clusters whose leaders' embeddings are neighbours."""
    if leading.height < 2:
        return _nominations(np.empty((0, 2), np.intp), np.empty(0), "embedding")
    name = run_encoder(run).identity.name
    calibration = model.embeddings.get(name, Calibration())
    vectors = embed_rows(run, leading)
    cosines, found = neighbours(vectors, NEIGHBOURS + 1, run.settings.device)
    rows, columns = np.nonzero((found >= 0) & (cosines >= calibration.nominates))
    pairs = np.sort(np.column_stack((rows, found[rows, columns])), axis=1)
    closeness = cosines[rows, columns] - calibration.neutral
    evidence = _NEIGHBOUR_PRIOR + calibration.weight * closeness
    nominated = _nominations(leading["centre"].to_numpy()[pairs], evidence, "embedding")
    return nominated.filter(pl.col("a") != pl.col("b"))


def _by_text(corpus: Corpus, centre: Positions) -> pl.DataFrame:
    """Nominate again the pairs that the MinHash tier left to the LLM."""
    representatives = np.unique(corpus.representative)
    pairs = candidates.distinct(centre[candidates.nominate(corpus.texts, representatives)])
    return _nominations(pairs, np.zeros(len(pairs)), "minhash")


def _nominations(pairs: Pairs, evidence: np.ndarray, tier: str) -> pl.DataFrame:
    a, b = pairs.astype(np.intp).T
    columns = {"a": a, "b": b, "evidence": evidence.astype(np.float64)}
    return pl.DataFrame(columns).with_columns(tier=pl.lit(tier))


def _trials(
    run: Run, corpus: Corpus, model: Model, centre: Positions, nominated: pl.DataFrame
) -> pl.DataFrame:
    """Score every member of the smaller cluster, the guest, against the centre of the host."""
    floor = BORDERLINE[0] if run.settings.llm else LIKELY

    def scored(pairs: pl.DataFrame, member: str) -> pl.DataFrame:
        pairs = pairs.sort("host", member)
        chances = model.chance(
            corpus.texts, pairs.select("host", member).to_numpy(), pairs["evidence"].to_numpy()
        )
        return pairs.with_columns(score=chances, accepted=chances >= LIKELY)

    members = np.unique(corpus.representative)
    sizes = np.bincount(centre[members], minlength=len(centre))
    a, b = nominated["a"].to_numpy(), nominated["b"].to_numpy()
    host = np.where(sizes[b] > sizes[a], b, a)
    centres = nominated.with_columns(host=host, guest=a + b - host, size=sizes[host])
    hopeful = scored(centres, "guest").filter(pl.col("score") >= floor)
    guests = pl.DataFrame({"guest": centre[members], "member": members})
    trials = scored(hopeful.join(guests, on="guest"), "member")
    return trials.filter(pl.col("score").min().over("host", "guest") >= floor)


def _refereed(run: Run, corpus: Corpus, trials: pl.DataFrame, releasing: pl.Series) -> pl.DataFrame:
    """Let the LLM overrule the model where it is unsure, if either cluster may be released."""
    matters = pl.any_horizontal(pl.col("host", "guest").is_in(releasing.cast(pl.Int64).implode()))
    unsure = trials.filter(matters, pl.col("score") < BORDERLINE[1]).select("host", "member")
    rulings = pl.Series(ask_about(run, corpus.firsts, unsure.to_numpy()), dtype=pl.Boolean)
    ruled = unsure.with_columns(accepted=rulings, tier=pl.lit("llm")).drop_nulls()
    return trials.update(ruled, on=["host", "member"])


def _without_chains(trials: pl.DataFrame) -> pl.DataFrame:
    """Let no cluster be both guest and host. The larger hosts choose first."""
    hosts: set[int] = set()
    host_of: dict[int, int] = {}
    offers = trials.sort(-pl.col("size"), "host", "guest").select("host", "guest")
    for host, guest in offers.iter_rows():
        if host not in host_of and guest not in host_of and guest not in hosts:
            hosts.add(host)
            host_of[guest] = host
    chosen = pl.DataFrame(
        list(host_of.items()), {"guest": pl.Int64, "host": pl.Int64}, orient="row"
    )
    return trials.join(chosen, on=["host", "guest"], how="semi")
