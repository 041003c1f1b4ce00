"""Warning of a repository that copies from many others and is not marked as an aggregator.

Its root licence would be taken to cover what it copied. Sharing skills with many repositories is
no sign of that, since a popular original does too. A mirror differs in that it holds the
collections of others: each of several unrelated repositories is found in it for the most part.
"""

import polars as pl

from skillmill import progress
from skillmill.crawl import state
from skillmill.run import Run

_FEWEST_COPIES = 10
_FEWEST_ORIGINS = 3
_SMALLEST_SHARE = 0.2
_MOST_WARNINGS = 10


def warn_of_mirrors(run: Run, rows: pl.DataFrame) -> pl.DataFrame:
    """A step that changes no row."""
    suspects = likely_mirrors(rows).filter(~pl.col("repo").is_in(state.load_ranked(run.layout)))
    for repo, skills, copies, origins in suspects.head(_MOST_WARNINGS).iter_rows():
        progress.note(
            f"warning: {repo} looks like a mirror: {copies:,} of its {skills:,} skills are also in "
            f"{origins:,} other repositories. Its root licence is taken to cover them, unless the "
            f"registry has `tiers: {{{repo}: aggregator}}`"
        )
    if rest := suspects["repo"][_MOST_WARNINGS:].to_list():
        progress.note(f"warning: these look like mirrors too: {', '.join(rest)}")
    return rows


def likely_mirrors(rows: pl.DataFrame) -> pl.DataFrame:
    """Return `repo`, `skills`, `copies` and `origins` for each suspect, most copies first."""
    held = (
        rows.lazy()
        .filter(pl.col("cluster_id").is_not_null(), pl.col("tier") != "aggregator")
        .select("repo", "tier", "cluster_id")
        .unique()
        .with_columns(skills=pl.len().over("repo"))
    )
    # A skill's likeliest origin is its most trusted holder, and then the one with the least else.
    origin = pl.col("repo").sort_by(pl.col("tier") == "community", "skills", "repo").first()
    return (
        held.with_columns(origin=origin.over("cluster_id"))
        .filter(pl.col("tier") == "community", pl.col("origin") != pl.col("repo"))
        .group_by("repo")
        .agg(pl.col("skills").first(), copies=pl.len(), origins=pl.col("origin").n_unique())
        .filter(
            pl.col("copies") >= _FEWEST_COPIES,
            pl.col("copies") >= _SMALLEST_SHARE * pl.col("skills"),
            pl.col("origins") >= _FEWEST_ORIGINS,
        )
        .sort("copies", "repo", descending=[True, False])
        .collect()
    )
