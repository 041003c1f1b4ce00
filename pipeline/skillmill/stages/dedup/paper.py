"""The rule of the SkillCorpus paper, for comparison: the cosine of two embeddings decides."""

from collections.abc import Callable

import numpy as np
import polars as pl
from numpy.typing import NDArray

from skillmill.core.settings import Device
from skillmill.core.words import Positions
from skillmill.engine.run import Run
from skillmill.engine.steps import FIRST, Sending, Sent
from skillmill.index.vectors import Vectors, neighbours
from skillmill.stages.dedup import borderline, clusters
from skillmill.stages.dedup.by_meaning import as_matrix
from skillmill.stages.dedup.cells import NEIGHBOURS
from skillmill.stages.dedup.clusters import Pairs, Values
from skillmill.stages.dedup.links import tally

NOMINATES = 0.90
MERGES = 0.995


def gather_vectors(run: Run, *, vectors: pl.DataFrame) -> Sending:
    """The paper searches one index of them all."""
    yield Sent("vectors", vectors, FIRST)


def choose(run: Run, *, vectors: pl.DataFrame) -> Sending:
    """Give the `merges` that `merging.merge` takes."""
    settings, leaders = run.settings, vectors.sort("centre")
    merges = settings.dedup_threshold or MERGES

    def ask(pairs: Pairs) -> list[bool | None]:
        return borderline.decide(run, 0, *(leaders[side] for side in pairs.T))

    centre, score, counts = np.empty(0, np.intp), np.empty(0), (0, 0)
    if len(leaders):
        releasable = leaders["releasable"].to_numpy()
        asks = ask if settings.llm else None
        centre, score, counts = link(as_matrix(leaders), releasable, merges, asks, settings.device)
    links = leaders[centre]["centre", "centre_id", "home"].with_columns(
        text=leaders["centre"],
        left=leaders["home"],
        score=score,
        method=pl.when(pl.Series(score >= merges))
        .then(pl.lit("embedding"))
        .otherwise(pl.lit("llm")),
    )
    yield Sent("merges", links.filter(pl.col("text") != pl.col("centre")), pl.col("left"))
    yield Sent("by_meaning", tally("embedding", *counts))


def link(
    vectors: Vectors,
    releasable: NDArray[np.bool_],
    merges: float,
    ask: Callable[[Pairs], list[bool | None]] | None,
    device: Device,
) -> tuple[Positions, Values, tuple[int, int]]:
    """Return each vector's centre and its cosine with it. From the cosine `merges` up, pairs merge.

    An LLM decides those from `NOMINATES` up of which either side may be released. Last come the
    numbers of pairs that were nominated and accepted.
    """
    least = min(NOMINATES, merges)

    def accepted(pairs: Pairs) -> Values:
        left, right = vectors[pairs.T]
        # Rounded, so that equal vectors reach a threshold of 1.
        cosines = np.einsum("pw,pw->p", left, right, dtype=np.float64).round(5)
        same = cosines >= merges
        if ask:
            unsure = (cosines >= least) & ~same & releasable[pairs].any(axis=1)
            same[unsure] = [answer is True for answer in ask(pairs[unsure])]
        return np.where(same, cosines, 0)

    cosines, found = neighbours(vectors, NEIGHBOURS + 1, device)
    near, columns = np.nonzero((found >= 0) & (cosines >= least - 1e-4))
    candidates = clusters.distinct(np.column_stack((near, found[near, columns])))
    known = accepted(candidates)
    centre, score = clusters.stars(len(vectors), candidates, known, accepted, least)
    return centre, score, (len(candidates), int(np.count_nonzero(known)))
