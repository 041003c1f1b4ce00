"""Warning of a repository that copies from others and is not marked as an aggregator.

Its root licence would be taken to cover what it copied. Sharing skills with many repositories is
no sign of that, since a popular original does too. So a shared skill counts as a copy only if its
other holder is more trusted, or is a smaller collection that the suspect holds most of.
"""

from collections.abc import Collection

import polars as pl

from skillmill.core import progress
from skillmill.engine.rows import FIRST_PARTY

_MORE_THAN_ONE_AUTHOR_WRITES = 1_000
_MOST_WARNINGS = 10


def holdings(rows: pl.DataFrame) -> pl.DataFrame:
    """Count the `clusters` that each set of `holders` shares. `rows` must hold whole clusters."""
    holder = pl.struct("repo", trusted=pl.col("tier") != "community")
    return (
        rows.filter(pl.col("cluster_id").is_not_null(), ~FIRST_PARTY)
        .filter(~pl.col("tier").is_in(["aggregator", "agent"]))
        .unique(["cluster_id", "repo"])
        .sort("repo")
        .group_by("cluster_id")
        .agg(holders=holder)
        .group_by("holders")
        .len("clusters")
    )


def warn(holdings: pl.DataFrame, ranked: Collection[str]) -> None:
    """Warn of each likely aggregator, unless somebody chose its tier and so it is `ranked`."""
    suspects = [row for row in likely_aggregators(holdings).iter_rows() if row[0] not in ranked]
    for repo, skills, copies, origins in suspects[:_MOST_WARNINGS]:
        sign = f"it holds {skills:,} skills"
        if copies:
            others = "another repository" if origins == 1 else f"{origins:,} other repositories"
            sign = f"{copies:,} of its {skills:,} skills seem to come from {others}"
        progress.warn(
            "likely_aggregator",
            f"{repo} looks like an aggregator: {sign}. Its root licence is taken to cover "
            f"them, unless the registry has `tiers: {{{repo}: aggregator}}`",
        )
    if rest := [repo for repo, *_ in suspects[_MOST_WARNINGS:]]:
        progress.warn("likely_aggregator", f"these look like aggregators too: {', '.join(rest)}")


def likely_aggregators(holdings: pl.DataFrame) -> pl.DataFrame:
    """Return `repo`, `skills`, `copies` and `origins` for each suspect, most copies first."""
    skills, copies, origins, trusted = map(pl.col, ("skills", "copies", "origins", "trusted"))
    clusters = pl.col("clusters").sum()
    held = (
        holdings.lazy()
        .with_row_index("holding")
        .explode("holders")
        .unnest("holders")
        .with_columns(skills=clusters.over("repo"))
    )
    # A skill's likeliest origin is its most trusted holder, and then the one with the least else.
    firsts = (
        held.sort(~trusted, "skills", "repo")
        .unique("holding", keep="first")
        .select("holding", "trusted", origin="repo", origin_skills="skills")
    )
    suspects = held.filter(~trusted).drop("trusted")
    taken = (
        suspects.join(firsts, on="holding")
        .filter(pl.col("origin") != pl.col("repo"))
        .with_columns(copies=clusters.over("repo", "origin"))
        .filter(copies > 1, trusted | (2 * copies >= pl.col("origin_skills")))
        .group_by("repo")
        .agg(trusted.any(), copies=clusters, origins=pl.col("origin").n_unique())
    )
    return (
        suspects.select("repo", "skills")
        .unique()
        .join(taken, on="repo", how="left")
        .with_columns(copies.fill_null(0), origins.fill_null(0))
        .filter(
            ((copies >= 10) & (origins >= 3))
            | ((copies >= 5) & (2 * copies >= skills) & (trusted | (origins >= 2)))
            | (skills >= _MORE_THAN_ONE_AUTHOR_WRITES)
        )
        .select("repo", "skills", "copies", "origins")
        .sort("copies", "repo", descending=[True, False])
        .collect()
    )
