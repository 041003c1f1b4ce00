"""The steps that bring rulings into the rows."""

import polars as pl

from skillmill.engine.rows import KEPT, drop, update
from skillmill.engine.run import Run
from skillmill.stages.shared.rulings import found


def mark_rows(run: Run, rows: pl.DataFrame) -> pl.DataFrame:
    """Mark what is kept or recategorised. A category holds for the same files anywhere."""
    if not run.rulings:
        return rows
    ids, hashes = rows["skill_id"], rows["content_hash"]
    keeps = [(one, ids[at]) for one, at in found(run, rows, "keep") if one.value == hashes[at]]
    categories = [(one, ids[at]) for one, at in found(run, rows, "category")]
    rows = update(
        rows, ({"skill_id": key, "kept": True, "pardoned_risk": one.risk} for one, key in keeps)
    )
    rows = update(rows, ({"skill_id": key, "ruled_category": one.value} for one, key in categories))
    category = pl.col("ruled_category")
    return rows.with_columns(category.fill_null(category.min().over("content_hash")))


def drop_rows(run: Run, rows: pl.DataFrame) -> pl.DataFrame:
    """Drop what is ruled out, and the copies that would bring the same files back in.

    Other versions in its cluster stay, as nobody has ruled on them, and the next stands in.
    """
    drops = found(run, rows, "drop")
    if not drops:
        return rows
    named = pl.col("skill_id").is_in([rows["skill_id"][at] for _, at in drops])
    # `drop: true` names no files, and so is about one place alone.
    with_files = [(ruling.value, at) for ruling, at in drops if ruling.names_files]
    spreads = pl.col("skill_id").is_in([rows["skill_id"][at] for _, at in with_files])
    as_ruled = pl.col("content_hash").is_in([content_hash for content_hash, _ in with_files])
    # After an edit, its mirrors still go with it. An origin that it has caught up with does not.
    mirror = pl.col("rank") > pl.when(spreads).then("rank").min().over("content_hash")
    rows = drop(rows, named, "ruling", pl.lit("ruled_out"), pl.lit("a ruling drops it"))
    detail = pl.lit("it has the same files as a skill that a ruling drops")
    return drop(rows, (as_ruled | mirror) & ~KEPT, "ruling", pl.lit("ruled_out_copy"), detail)
