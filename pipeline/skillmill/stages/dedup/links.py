"""What dedup found, written on the rows and counted."""

import polars as pl

from skillmill.engine.run import Run
from skillmill.stages.dedup.clusters import cluster_id
from skillmill.stages.dedup.texts import TEXT_ID

_CHANGED = ("cluster_id", "centre_id", "link_method", "link_score", "home")


def relink(rows: pl.DataFrame, links: pl.DataFrame) -> pl.DataFrame:
    """Put all skills that some texts stand for into new clusters.

    `links` gives each `text` its `centre`, with that one's `centre_id` and `home`, and the `method`
    and `score` that tie the two.
    """
    ids = pl.Series(map(cluster_id, links["centre_id"].to_list()), dtype=pl.String)
    linked = pl.col("skill_id") != pl.col("centre_id")
    method = pl.when(pl.col("text") == pl.col("centre")).then(pl.lit("exact")).otherwise("method")
    changes = (
        rows.select("skill_id", "text")
        .join(links.with_columns(cluster_id=ids), on="text")
        .with_columns(
            link_method=pl.when(linked).then(method),
            link_score=pl.when(linked).then(pl.col("score").cast(pl.Float32)),
        )
    )
    return rows.update(changes["skill_id", *_CHANGED], on="skill_id", include_nulls=True)


def each_text_alone(run: Run, rows: pl.DataFrame) -> pl.DataFrame:
    """Leave only the links of the exact method. `rows` must hold whole clusters."""
    own = rows.filter(pl.col("text") == TEXT_ID).select(
        "text", "home", centre="text", centre_id="skill_id", method=pl.lit("exact"), score=1.0
    )
    return relink(rows, own)


def each_skill_alone(run: Run, rows: pl.DataFrame) -> pl.DataFrame:
    own = pl.when(pl.col("cluster_id").is_not_null()).then("skill_id")
    rows = rows.with_columns(centre_id=own, link_method=None, link_score=None)
    return rows.with_columns(cluster_id=rows["centre_id"].map_elements(cluster_id, pl.String))


def tally(method: str, nominated: int, accepted: int) -> pl.DataFrame:
    """Count some of a method's pairs, for the table `dedup_pairs`."""
    return pl.DataFrame({"method": [method], "nominated": [nominated], "accepted": [accepted]})
