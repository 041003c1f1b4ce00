"""The original bytes of released skills: each distinct file once, in order of its hash."""

from collections.abc import Iterator

import polars as pl
import pyarrow as pa

from skillmill.engine.run import Run
from skillmill.stages.emit import draft
from skillmill.warehouse import blobs

BYTES_PER_PART = 32 << 20


def plan(run: Run) -> Iterator[pl.DataFrame]:
    """Share out the files that the tables refer to among numbered parts."""
    licences = draft.scan_table(run, "license_texts", ["sha256"])
    wanted = [
        pl.DataFrame(schema={"sha256": pl.String, "size": pl.Int64}),
        *draft.scan_table(run, "files", ["sha256", "size"]),
        *(frame.unique().with_columns(size=pl.lit(0, pl.Int64)) for frame in licences),
    ]
    distinct = pl.concat(wanted).drop_nulls().group_by("sha256").max().sort("sha256")
    numbered = distinct.with_columns(part=(pl.col("size").cum_sum() // BYTES_PER_PART).rle_id())
    return iter(numbered.partition_by("part") or [numbered])


def write_part(run: Run, wanted: pl.DataFrame) -> pl.DataFrame:
    if len(wanted):
        hashes = wanted["sha256"].to_list()
        content = [blobs.get(run.layout, sha256) for sha256 in hashes]
        table = pa.table({"sha256": hashes, "content": content})
        draft.write_table(run, "blobs", wanted["part"][0], table)
    return wanted.clear()
