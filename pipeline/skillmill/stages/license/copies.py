"""A copy cannot be freer than its origin."""

import polars as pl

from skillmill.core.records import TIERS
from skillmill.engine.rows import DISTRUST
from skillmill.rules.license.verdicts import Reason

_AGGREGATOR = TIERS.index("aggregator")
_RESTRICTED_ITSELF = pl.col("license_status").eq_missing("restricted") & pl.col(
    "license_reason"
).ne_missing(Reason.COPY.value)


def restrict_copies(rows: pl.DataFrame) -> pl.DataFrame:
    """Restrict the copies of a restricted skill, within each `cluster_id`.

    A restricted skill outside the aggregators withholds its copies in aggregators. If the
    restriction is its own, it withholds those in every less trusted tier. An inherited one goes no
    further, or a GPL repository that copied an Apache skill would block the original.
    """
    kind = pl.element().struct.field("kind")
    overridden = pl.col("license_evidence").list.eval(kind == "override")
    withheld = (
        (pl.col("first_tier") <= DISTRUST).fill_null(False)
        & ~_RESTRICTED_ITSELF
        & ~overridden.list.any().fill_null(False)
    )
    # An origin from an earlier pass gives way to this one.
    evidence = pl.col("license_evidence").list.filter(kind != "origin")
    values = {
        "license_status": pl.lit("restricted"),
        "license_reason": pl.lit(Reason.COPY.value),
        "license_detail": pl.col("origin_detail"),
        "license_evidence": pl.concat_list(evidence, "origin_piece"),
    }
    return (
        rows.join(_origins(rows), on="cluster_id", how="left", maintain_order="left")
        .with_columns(
            pl.when(withheld).then(value).otherwise(column).alias(column)
            for column, value in values.items()
        )
        .select(rows.columns)
    )


def _origins(rows: pl.DataFrame) -> pl.DataFrame:
    """For each cluster, the restriction that reaches furthest, and the first tier it reaches."""
    place = pl.format("{}/{}", "repo", "path")
    license = pl.col("license").fill_null("restricted")
    piece = pl.struct(
        kind=pl.lit("origin"),
        path=place,
        sha256=pl.lit(None, pl.String),
        license="license",
        status=pl.lit("restricted"),
        note=pl.format("a duplicate of this restricted skill, whose tier is {}", "tier"),
    )
    return (
        rows.filter(_RESTRICTED_ITSELF, DISTRUST < _AGGREGATOR, pl.col("cluster_id").is_not_null())
        .with_columns(first_tier=pl.when("license_own").then(DISTRUST + 1).otherwise(_AGGREGATOR))
        .sort("first_tier", DISTRUST, "skill_id")
        .unique("cluster_id", keep="first")
        .select(
            "cluster_id",
            "first_tier",
            origin_detail=pl.format("a copy of {}, which is {}", place, license),
            origin_piece=piece,
        )
    )
