"""The four steps of deduplication, in the order that they are wired."""

import polars as pl

from skillmill.embed.summaries import embed_rows
from skillmill.records import TIERS
from skillmill.rows import ALIVE, releasable
from skillmill.run import Run


def sign_rows(run: Run, rows: pl.DataFrame) -> pl.DataFrame:
    return rows


def link_texts(run: Run, rows: pl.DataFrame) -> pl.DataFrame:
    trust = pl.col("tier").replace_strict(TIERS, range(len(TIERS)), return_dtype=pl.Int8)
    centre = pl.col("skill_id").first().over("body_hash")
    links = (
        rows.filter(ALIVE)
        .sort(~releasable(run), trust, "skill_id")
        .select(
            "skill_id",
            cluster_id=centre,
            centre_id=centre,
            link_tier=pl.when(pl.col("skill_id") != centre).then(pl.lit("exact")),
            link_score=pl.when(pl.col("skill_id") != centre).then(pl.lit(1, pl.Float32)),
            rank=pl.int_range(pl.len(), dtype=pl.Int32).over("body_hash"),
        )
    )
    return rows.update(links, on="skill_id")


def embed_leaders(run: Run, rows: pl.DataFrame) -> pl.DataFrame:
    embed_rows(run, rows.filter(releasable(run) & (pl.col("rank") == 0)))
    return rows


def link_meanings(run: Run, rows: pl.DataFrame) -> pl.DataFrame:
    return rows
