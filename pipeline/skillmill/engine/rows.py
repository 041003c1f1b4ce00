"""The table that flows between stages: one row per SKILL.md found, and no bodies.

A step fills in its own columns, and drops a skill by setting `stage` and `reason`, never by
removing the row.
"""

from collections.abc import Iterable, Mapping
from typing import Any

import polars as pl
import pyarrow as pa

from skillmill.core.records import TIERS
from skillmill.core.settings import LicensePolicy

FINDING = pl.Struct(
    {
        "flag": pl.String,
        "rule": pl.String,
        "file": pl.String,
        "line": pl.Int32,
        "quotation": pl.String,
        "risk": pl.String,
    }
)
PERSONAL_DATUM = pl.Struct(
    {"kind": pl.String, "value": pl.String, "file": pl.String, "line": pl.Int32}
)
EVIDENCE = pl.Struct(
    dict.fromkeys(("kind", "path", "sha256", "license", "status", "note"), pl.String)
)
SCHEMA = pl.Schema(
    {
        # Where the skill was found.
        "skill_id": pl.String(),
        "source": pl.String(),
        "repo": pl.String(),
        "tier": pl.String(),
        "first_party": pl.Boolean(),
        "commit": pl.String(),
        "path": pl.String(),
        "content_hash": pl.String(),
        "piece": pl.Int32(),  # of the parse plan: some hundred skills, numbered in order of place
        "home": pl.Int32(),  # the piece in whose partition the row lies: its own, or its cluster's
        # Parse.
        "shard": pl.String(),
        "name": pl.String(),
        "description_chars": pl.Int32(),
        "body_chars": pl.Int32(),
        "body_hash": pl.String(),
        "bundled_files": pl.Int32(),
        # Licence: where to look for evidence, as JSON, and then what was found there.
        "license_exhibits": pl.String(),
        "license_evidence": pl.List(EVIDENCE),
        "license": pl.String(),
        "license_status": pl.String(),
        "license_reason": pl.String(),  # the gate's reason code, unless the status is `allowed`
        "license_detail": pl.String(),
        "license_own": pl.Boolean(),  # the restriction is the skill's own, not inherited
        # Rulings.
        "kept": pl.Boolean(),
        "pardoned_risk": pl.String(),  # the highest risk that a person accepted in these files
        "ruled_category": pl.String(),
        # Dedup.
        "text": pl.Int64(),  # the id of the text that the exact method lets stand for it
        "cluster_id": pl.String(),
        "centre_id": pl.String(),
        "link_method": pl.String(),  # how it was tied to the centre; null for the centre itself
        "link_score": pl.Float32(),
        "linked_owners": pl.List(pl.String),  # of the repositories that its SKILL.md links to
        "renown": pl.Int32(),  # how many owners credit its own
        "rank": pl.Int32(),  # 0 for the member that should survive, 1 for the next, and so on
        # Judge.
        "judge": pl.String(),
        "category": pl.String(),
        "tags": pl.List(pl.String),
        "utility": pl.Int8(),
        "robustness": pl.Int8(),
        "safety": pl.Int8(),
        "flags": pl.List(pl.String),
        "risk": pl.String(),
        "findings": pl.List(FINDING),
        "unread_files": pl.List(pl.String),
        # Emit.
        "content_score": pl.Float64(),
        "source_prior": pl.Float64(),
        "copies": pl.Int32(),
        "personal_data": pl.List(PERSONAL_DATUM),
        "found_hash": pl.String(),  # of a redacted skill: its `content_hash` before
        "found_shard": pl.String(),
        # The outcome. A row whose `stage` is still null at the end is released.
        "stage": pl.String(),
        "reason": pl.String(),
        "detail": pl.String(),
        "duplicate_of": pl.String(),
    }
)

ALIVE = pl.col("stage").is_null()
HOME = pl.col("home").fill_null(0)
KEPT = pl.col("kept").fill_null(False)
"""A ruling keeps it: no filter or floor drops it, and it comes first in its cluster."""
FIRST_PARTY = pl.col("first_party").fill_null(False)
"""The user's own: no limit on length or licence drops it, and it comes first in its cluster."""
DISTRUST = pl.col("tier").replace_strict(TIERS, range(len(TIERS)), return_dtype=pl.Int8)
"""0 for a vendor, 3 for an aggregator, and 4 for an agent."""


def from_dicts(records: Iterable[Mapping[str, Any]]) -> pl.DataFrame:
    """Make rows; a column that is left out is null."""
    return _frame(list(records), SCHEMA)


def update(rows: pl.DataFrame, changes: Iterable[Mapping[str, Any]]) -> pl.DataFrame:
    """Set columns on the rows that `changes` name by `skill_id`. A None changes nothing."""
    records = list(changes)
    if not records:
        return rows
    named = {column for record in records for column in record}
    schema = pl.Schema({column: kind for column, kind in SCHEMA.items() if column in named})
    return rows.update(_frame(records, schema), on="skill_id")


def _frame(records: list[Mapping[str, Any]], schema: pl.Schema) -> pl.DataFrame:
    # Through Arrow, as Polars makes a Series of each list in a dictionary and is far slower.
    return pl.DataFrame(pa.Table.from_pylist(records, schema.to_arrow()))


def drop(
    rows: pl.DataFrame, where: pl.Expr, stage: str, reason: pl.Expr, detail: pl.Expr
) -> pl.DataFrame:
    """Drop the rows that match and are still alive."""
    values = {"stage": pl.lit(stage), "reason": reason, "detail": detail}
    return rows.with_columns(
        pl.when(ALIVE & where).then(value).otherwise(column).alias(column)
        for column, value in values.items()
    )


def releasable(policy: LicensePolicy) -> pl.Expr:
    """True for a row that is still alive and that the licence gate would let through."""
    if policy == "any":
        return ALIVE & (FIRST_PARTY | pl.col("license_reason").ne_missing("license_denied"))
    return ALIVE & (FIRST_PARTY | pl.col("license_status").eq_missing("allowed"))


def batches(rows: pl.DataFrame) -> list[pl.DataFrame]:
    """Make a batch for each home, so that no cluster is split. No rows make one batch."""
    return rows.sort("home", "repo", "path").partition_by("home") or [rows]


def by_piece(rows: pl.DataFrame) -> list[pl.DataFrame]:
    """Group the neighbours in a repository, whose texts and cached results lie together."""
    return rows.partition_by("piece")
