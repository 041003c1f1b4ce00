"""Which member of a cluster survives: a declared order with no ties, and then the judge's word."""

import polars as pl

from skillmill.core.settings import LicensePolicy
from skillmill.engine.rows import ALIVE, DISTRUST, FIRST_PARTY, KEPT, drop, releasable

OWNER = pl.col("repo").str.to_lowercase().str.extract("([^/]+)/[^/]+$")

_TO_ANOTHER = pl.col("credited").ne_missing(pl.col("owner"))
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
        -pl.col("renown").fill_null(0),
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


def credits(members: pl.DataFrame) -> pl.DataFrame:
    """List whom each member credits, by a link or by a path such as `copied/OWNER@REPO/`."""
    folders = pl.col("path").str.to_lowercase().str.replace_all("@|--|__", "/").str.split("/")
    named = folders.list.concat(pl.col("linked_owners").fill_null([]))
    return members.select("skill_id", "cluster_id", owner=OWNER, credited=named).explode("credited")


def renown_of(owners: pl.DataFrame, credited: pl.DataFrame) -> pl.DataFrame:
    """Few forks credit their origin in every skill, but it is what other repositories point to."""
    # What an owner says of itself counts, but for less than the word of any other.
    return (
        credited.unique(["owner", "credited"])
        .join(owners, left_on="credited", right_on="owner", how="semi")
        .group_by("credited")
        .agg(renown=(pl.len() + _TO_ANOTHER.sum()).cast(pl.Int32))
        .rename({"credited": "owner"})
    )


def _with_credit(members: pl.DataFrame) -> pl.DataFrame:
    """Add whether each member `credits` a fellow member's owner."""
    shared = members.filter(pl.len().over("cluster_id") > 1)
    owners = shared.select("cluster_id", credited=OWNER).unique()
    copies = credits(shared).filter(_TO_ANOTHER).join(owners, ["cluster_id", "credited"], "semi")
    return members.with_columns(credits=pl.col("skill_id").is_in(copies["skill_id"].implode()))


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
