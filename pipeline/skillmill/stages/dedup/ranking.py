"""Which member of a cluster should survive: a declared order with no ties."""

import polars as pl

from skillmill.engine.rows import DISTRUST, releasable
from skillmill.engine.run import Run


def rank_members(run: Run, rows: pl.DataFrame) -> pl.DataFrame:
    """Number each cluster's members from 0: releasable, then the origin, then the most complete."""
    members = rows.filter(pl.col("cluster_id").is_not_null())
    order = [
        ~releasable(run.settings.license_policy),
        DISTRUST,
        pl.col("skill_id").is_in(_filed_under_another_owner(members).implode()),
        -pl.col("bundled_files"),
        -pl.col("body_chars"),
        pl.col("path").str.count_matches("/"),
        pl.col("skill_id"),
    ]
    ranks = (
        members.lazy()
        .sort(order, nulls_last=True)
        .select("skill_id", rank=pl.int_range(pl.len(), dtype=pl.Int32).over("cluster_id"))
    )
    return rows.update(ranks.collect(), on="skill_id")


def _filed_under_another_owner(members: pl.DataFrame) -> pl.Series:
    """Find the copies whose path credits a fellow member, as `mirrors/OWNER@REPO/` does."""
    owned = members.select(
        "skill_id",
        "cluster_id",
        owner=pl.col("repo").str.to_lowercase().str.extract("([^/]+)/[^/]+$"),
        credited=pl.col("path").str.to_lowercase().str.replace_all("@|--|__", "/").str.split("/"),
    )
    owners = owned.select("cluster_id", credited="owner").unique()
    return (
        owned.explode("credited")
        .filter(pl.col("credited").ne_missing(pl.col("owner")))
        .join(owners, on=["cluster_id", "credited"], how="semi")["skill_id"]
    )
