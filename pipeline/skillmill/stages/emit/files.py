"""The table `blobs`: each distinct file of a release once, in order of hash."""

import math

import polars as pl
import pyarrow as pa

from skillmill.engine.run import Run
from skillmill.engine.steps import FIRST, Sending, Sent
from skillmill.stages.emit.draft import Draft
from skillmill.warehouse import blobs

BYTES_PER_PART = 32 << 20


def count_parts(run: Run, *, sizes: pl.DataFrame) -> Sending:
    """A file that several parts of the tables share counts in each, which only makes more parts."""
    count = max(1, math.ceil(sizes["size"].sum() / BYTES_PER_PART))
    yield Sent("file_parts", pl.DataFrame({"count": [count]}), "all")


def send_to_parts(run: Run, *, wanted: pl.DataFrame, file_parts: pl.DataFrame) -> Sending:
    first_bits = pl.col("sha256").str.head(8).str.to_integer(base=16)
    part = first_bits * file_parts.item() // 2**32
    yield Sent("wanted", wanted.with_columns(part=part), pl.col("part"))


def batch_parts(run: Run, *, wanted: pl.DataFrame) -> Sending:
    distinct = wanted.group_by("sha256").max().sort("sha256")
    return (Sent("wanted", part) for part in distinct.partition_by("part") or [distinct])


def write_part(run: Run, *, wanted: pl.DataFrame) -> Sending:
    if hashes := wanted["sha256"].to_list():
        content = blobs.get_all(run.layout, wanted["sha256", "pack"].rows())
        table = pa.table({"sha256": hashes, "content": [content[sha256] for sha256 in hashes]})
        Draft(run.layout, run.release).write_table("blobs", wanted["part"][0], table)
    yield Sent("written", wanted.clear(), FIRST)
