"""The steps that write a release's tables and indexes, and then its manifest."""

import polars as pl

from skillmill.core.settings import chosen_weights
from skillmill.engine.rows import ALIVE, KEPT
from skillmill.engine.run import Run
from skillmill.engine.steps import FIRST, Sending, Sent
from skillmill.stages.emit import indexes, manifest, parts, privacy, rulings, selection
from skillmill.stages.emit.draft import Draft
from skillmill.stages.shared.embeddings import chosen_encoder
from skillmill.stages.shared.rulings import wanted_to_explain

SKILLS_PER_PART = 1_000
"""Few enough that a small release keeps every core busy."""
ROWS_PER_PART = 20_000
PARTS_PER_INDEX = 48

_ORDER = ("piece", "repo", "path")
_INDEXED = ("skill_id", "content_hash", "name", "shard", *_ORDER)


def count_pieces(run: Run, *, rows: pl.DataFrame) -> Sending:
    yield Sent("pieces", rows.group_by("piece").agg(skills=ALIVE.sum(), rows=pl.len()), FIRST)
    yield Sent("rows", rows, pl.col("piece"))


def share_offsets(run: Run, *, pieces: pl.DataFrame) -> Sending:
    """Tell each piece how many skills and rows come before it."""
    counts = pl.col("skills", "rows").cast(pl.Int64)
    before = pieces.group_by("piece").sum().sort("piece").select("piece", counts.cum_sum() - counts)
    yield Sent("offsets", before, pl.col("piece"))


def cut_into_parts(
    run: Run, *, rows: pl.DataFrame, offsets: pl.DataFrame, ruled: pl.DataFrame
) -> Sending:
    """Number the parts in order of repository and path, whatever the partitions."""
    placed = rows.join(offsets, on="piece").sort(_ORDER)
    # Counting only up to the last skill keeps a tail of dropped rows from making an empty part.
    skill = (pl.col("skills") + ALIVE.cum_sum().over("piece") - 1).clip(0)
    row = pl.col("rows") + pl.int_range(pl.len()).over("piece")
    numbered = placed.with_columns(
        part=skill // SKILLS_PER_PART + row // ROWS_PER_PART,
        explains=wanted_to_explain(run, placed, ruled),
    )
    yield Sent("parts", numbered.drop("skills", "rows"), pl.col("part"))


def batch_parts(run: Run, *, parts: pl.DataFrame) -> Sending:
    return (Sent("parts", one) for one in parts.sort(_ORDER).partition_by("part") or [parts])


def write_tables(run: Run, *, parts: pl.DataFrame) -> Sending:
    rows = privacy.screen_rows(run, _selected(run, parts))
    wanted = _write_part(run, rows)
    yield Sent("wanted", wanted["sha256", "pack"])
    yield Sent("sizes", wanted.select(pl.col("size").sum()), FIRST)
    yield Sent(
        "explaining", privacy.as_found(rows.filter("explains")).select(rulings.COLUMNS), FIRST
    )
    index = pl.col("part") // PARTS_PER_INDEX
    yield Sent("indexed", rows.filter(ALIVE).select(*_INDEXED, index=index), pl.col("index"))


def write_rulings(run: Run, *, explaining: pl.DataFrame) -> None:
    rulings.write(Draft(run.layout, run.release), run, explaining)


def write_indexes(run: Run, *, indexed: pl.DataFrame) -> None:
    for rows in indexed.sort(_ORDER).partition_by("index"):
        draft, encoder = Draft(run.layout, run.release), chosen_encoder(run.settings)
        indexes.write(draft, rows["index"][0], rows, encoder, run.settings.device)


def publish(run: Run, *, written: pl.DataFrame) -> None:
    manifest.publish(run, chosen_encoder(run.settings))


def _selected(run: Run, rows: pl.DataFrame) -> pl.DataFrame:
    """Apply the quality floor and the condition. Scores are settled, so neither moves one."""
    settings, alive = run.settings, rows.filter(ALIVE & ~KEPT)
    if alive.is_empty() or not (settings.min_quality or settings.where):
        return rows
    skills = parts.skills_of(run.layout, alive, chosen_weights(settings))
    return selection.select(rows, skills, settings)


def _write_part(run: Run, rows: pl.DataFrame) -> pl.DataFrame:
    """Return the files that it refers to. A partition that has no part still gets a batch."""
    if rows.is_empty() and run.found:
        return parts.NO_FILES
    # Counting terms here, a part at a time, leaves less for the few tasks that write indexes.
    indexes.terms_of(run.layout, rows.filter(ALIVE))
    draft, settings = Draft(run.layout, run.release), run.settings
    return parts.write_part(draft, rows, chosen_weights(settings), settings.dropped)
