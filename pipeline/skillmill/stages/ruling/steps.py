"""The steps that bring rulings into the rows."""

import polars as pl

from skillmill.engine.rows import KEPT, drop, update
from skillmill.engine.run import Run
from skillmill.engine.steps import Sending, Sent
from skillmill.stages.shared.rulings import found


def mark_rows(run: Run, *, rows: pl.DataFrame, ruled: pl.DataFrame) -> Sending:
    """Mark what is kept or recategorised. A category holds for the same files anywhere."""
    keeps = [(one, key) for one, key, files in found(run, ruled, "keep") if one.value == files]
    rows = update(
        rows, ({"skill_id": key, "kept": True, "pardoned_risk": one.risk} for one, key in keeps)
    )
    if categories := sorted(found(run, ruled, "category"), key=lambda it: it[0].value):
        of_files = {files: one.value for one, _, files in reversed(categories)}
        copied = pl.col("content_hash").replace_strict(of_files, default=None)
        own = ({"skill_id": key, "ruled_category": one.value} for one, key, _ in categories)
        rows = update(rows.with_columns(ruled_category=copied), own)
    yield Sent("rows", rows)


def drop_rows(run: Run, *, rows: pl.DataFrame, ruled: pl.DataFrame) -> Sending:
    """Drop what is ruled out, and the copies that would bring the same files back in.

    Other versions in its cluster stay, as nobody has ruled on them, and the next stands in.
    """
    if drops := found(run, ruled, "drop"):
        named = pl.col("skill_id").is_in([key for _, key, _ in drops])
        # `drop: true` names no files, and so is about one place alone.
        with_files = [(ruling.value, key) for ruling, key, _ in drops if ruling.names_files]
        spreads = pl.col("skill_id").is_in([key for _, key in with_files])
        as_ruled = pl.col("content_hash").is_in([content_hash for content_hash, _ in with_files])
        # After an edit, its mirrors still go with it. An origin that it caught up with does not.
        first = pl.when(spreads).then("rank").min().over("cluster_id", "content_hash")
        copy = (as_ruled | (pl.col("rank") > first)) & ~KEPT
        rows = drop(rows, named, "ruling", pl.lit("ruled_out"), pl.lit("a ruling drops it"))
        detail = pl.lit("it has the same files as a skill that a ruling drops")
        rows = drop(rows, copy, "ruling", pl.lit("ruled_out_copy"), detail)
    yield Sent("rows", rows)
