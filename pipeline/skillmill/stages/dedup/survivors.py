"""Which member of a cluster survives: a declared order with no ties, and then the judge's word."""

import polars as pl

from skillmill.core.settings import LicensePolicy
from skillmill.engine.rows import ALIVE, DISTRUST, FIRST_PARTY, KEPT, drop, releasable

_WORDING = {
    "exact_duplicate": "the same files as ",
    "same_body": "the same body, with other front matter or bundled files, as ",
    "near_duplicate": "a copy or revision of ",
}


def rank(rows: pl.DataFrame, policy: LicensePolicy) -> pl.DataFrame:
    """Number each cluster's members from 0: releasable, then the origin, then the most complete."""
    members = _with_credit(rows.filter(pl.col("cluster_id").is_not_null()))
    order = [
        ~releasable(policy),
        ~KEPT,
        ~FIRST_PARTY,
        DISTRUST,
        pl.col("credits"),
        -pl.col("renown"),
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


def _with_credit(members: pl.DataFrame) -> pl.DataFrame:
    """Add whether each member `credits` a fellow member's owner, and its own owner's `renown`.

    A skill credits an owner by a link, or by a path such as `copied/OWNER@REPO/`. Few forks credit
    their origin in every skill, but the origin is what other repositories point to.
    """
    folders = pl.col("path").str.to_lowercase().str.replace_all("@|--|__", "/").str.split("/")
    members = members.with_columns(
        owner=pl.col("repo").str.to_lowercase().str.extract("([^/]+)/[^/]+$")
    )
    owners = members.select("cluster_id", credited="owner").unique()
    credits = members.select(
        "skill_id",
        "cluster_id",
        "owner",
        credited=folders.list.concat(pl.col("linked_owners").fill_null([])),
    ).explode("credited")
    to_another = pl.col("credited").ne_missing(pl.col("owner"))
    copies = credits.filter(to_another).join(owners, on=["cluster_id", "credited"], how="semi")
    # What an owner says of itself counts, but for less than the word of any other.
    renown = (
        credits.unique(["owner", "credited"])
        .group_by("credited")
        .agg(renown=pl.len() + to_another.sum())
    )
    return members.join(renown, left_on="owner", right_on="credited", how="left").with_columns(
        pl.col("renown").fill_null(0).cast(pl.Int32),
        credits=pl.col("skill_id").is_in(copies["skill_id"].implode()),
    )


def drop_others(rows: pl.DataFrame) -> pl.DataFrame:
    """Leave at most one member of each cluster alive. The batch must hold whole clusters.

    That member is the one the judge passed. If the judge dropped all it saw, the first of those
    stands for the rest. If it saw none, none was releasable, and the first goes on to the licence
    gate. A copy of a member that the judge dropped always names that member.
    """
    failed = pl.col("stage").eq_missing("judge")
    passed = ALIVE & pl.col("judge").is_not_null()
    standing = pl.when(passed).then(0).when(failed).then(1).when(ALIVE).then(2).otherwise(3)

    def first(column: str) -> pl.Expr:
        return pl.col(column).sort_by(standing, "rank").first().over("cluster_id")

    failed_twin = pl.when(failed).then("skill_id").min().over("cluster_id", "content_hash")
    duplicate = (
        ALIVE & pl.col("cluster_id").is_not_null() & (first("skill_id") != pl.col("skill_id"))
    )
    reason = (
        pl.when(failed_twin.is_not_null() | (first("content_hash") == pl.col("content_hash")))
        .then(pl.lit("exact_duplicate"))
        .when(first("body_hash") == pl.col("body_hash"))
        .then(pl.lit("same_body"))
        .otherwise(pl.lit("near_duplicate"))
    )
    marked = rows.with_columns(
        duplicate_of=pl.when(duplicate).then(pl.coalesce(failed_twin, first("skill_id"))),
        why=reason,
        copies=pl.when(passed).then(pl.len().over("cluster_id") - 1),
    )
    places = rows.select(
        duplicate_of="skill_id", place=pl.concat_str("repo", "path", separator="/")
    )
    marked = marked.join(places, on="duplicate_of", how="left", maintain_order="left")
    detail = pl.col("why").replace_strict(_WORDING) + pl.col("place")
    return drop(marked, pl.col("duplicate_of").is_not_null(), "dedup", pl.col("why"), detail)
