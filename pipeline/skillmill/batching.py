"""How rows that were brought together are split into batches again."""

from collections.abc import Iterator

import polars as pl

from skillmill.warehouse.listings import PART_SIZE


def by_location(rows: pl.DataFrame) -> Iterator[pl.DataFrame]:
    """Batch neighbours in a repository, whose texts share a shard."""
    return slices(rows.sort("repo", "path"), PART_SIZE)


def by_cluster(rows: pl.DataFrame) -> Iterator[pl.DataFrame]:
    """Batch whole clusters, those whose leaders share a shard next to each other."""
    if rows.is_empty():
        return iter([rows])
    group = pl.coalesce("cluster_id", "skill_id")
    leader = [pl.col(name).sort_by("rank").first().over(group) for name in ("repo", "path")]
    ordered = rows.sort(*leader, "rank")
    start = pl.int_range(pl.len()).min().over(group)
    sizes = ordered.select((start // PART_SIZE).rle().struct.field("len"))["len"]
    return (
        ordered.slice(end - size, size) for size, end in zip(sizes, sizes.cum_sum(), strict=True)
    )


def slices(rows: pl.DataFrame, size: int) -> Iterator[pl.DataFrame]:
    """Cut rows into batches. No rows make one empty batch."""
    return (rows.slice(start, size) for start in range(0, max(len(rows), 1), size))
