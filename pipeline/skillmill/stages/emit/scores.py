"""The scores that depend on the whole corpus. Only counts are gathered, so order cannot matter."""

import math
from functools import partial
from itertools import starmap

import polars as pl

from skillmill.core import rubric
from skillmill.core.errors import UsageError
from skillmill.core.settings import chosen_weights
from skillmill.engine.rows import ALIVE, releasable
from skillmill.engine.run import Run
from skillmill.engine.steps import FIRST, Sending, Sent

_FACETS = ("utility", "robustness", "safety")


def count_facets(run: Run, *, rows: pl.DataFrame) -> Sending:
    released = rows.filter(ALIVE)
    gated = pl.col("judge").is_not_null() & releasable(run.settings.license_policy)
    if not released.select(gated.all()).item():
        raise UsageError("EmitRelease must follow JudgeSkills and GateLicenses")
    yield Sent("facets", released.group_by("repo", *_FACETS).len("skills"), FIRST)


def share_priors(run: Run, *, facets: pl.DataFrame) -> Sending:
    counts = facets.group_by("repo", *_FACETS).sum()
    totals = counts.with_columns(total=_content_scores(run, counts) * counts["skills"])
    corpus_mean = math.fsum(totals["total"]) / max(int(totals["skills"].sum()), 1)
    repos = totals.group_by("repo").agg(pl.col("skills").sum(), "total").rows()
    priors = [
        (repo, rubric.source_prior(skills, math.fsum(own) / skills, corpus_mean))
        for repo, skills, own in repos
    ]
    schema = {"repo": pl.String, "source_prior": pl.Float64}
    yield Sent("priors", pl.DataFrame(priors, schema, orient="row"), "all")


def score_rows(run: Run, *, rows: pl.DataFrame, priors: pl.DataFrame) -> Sending:
    released = rows.filter(ALIVE)
    scored = released.select("skill_id", "repo", content_score=_content_scores(run, released))
    yield Sent("rows", rows.update(scored.join(priors, on="repo"), on="skill_id"))


def _content_scores(run: Run, rows: pl.DataFrame) -> pl.Series:
    weights = chosen_weights(run.settings)
    scores = list(starmap(partial(rubric.content_score, weights=weights), rows[_FACETS].rows()))
    return pl.Series(scores, dtype=pl.Float64)
