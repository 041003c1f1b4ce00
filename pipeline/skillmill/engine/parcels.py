"""A piece of a stream, on its way to a partition or waiting in one."""

import hashlib
import io
import os
import uuid
from typing import NamedTuple

import polars as pl

from skillmill.engine.run import Run
from skillmill.engine.steps import Sent
from skillmill.warehouse import storage

_MOST_BYTES = 32 << 20
_SPILLED_FROM = 2 << 10


class Parcel(NamedTuple):
    stream: str
    partition: int
    step: int
    """Which step sent it. Of two streams with one name, the later stands."""
    rows: int
    data: pl.DataFrame | bytes | str
    """Between tasks it is Arrow, compressed, or the path of a file that holds that."""


def address(sent: Sent, origin: int, partitions: int) -> list[tuple[int, pl.DataFrame]]:
    """Return each partition's share of a frame. What moves is cut to a size that runners carry."""
    frame = sent.frame
    if frame.is_empty():
        return []
    if isinstance(sent.to, str):
        return [(to, frame) for to in (range(partitions) if sent.to == "all" else [origin])]
    if partitions == 1:
        return [(0, frame)]
    length = 1 + int(len(frame) * _MOST_BYTES / max(frame.estimated_size(), 1))
    shares = split(frame, sent.to % partitions)
    return [(to, piece) for to, share in shares.items() for piece in share.iter_slices(length)]


def split(frame: pl.DataFrame, by: pl.Expr) -> dict[int, pl.DataFrame]:
    groups = frame.with_columns(_by=by).partition_by("_by", as_dict=True, include_key=False)
    return {int(key): group for (key,), group in groups.items()}


def packed(run: Run, parcel: Parcel) -> Parcel:
    if not isinstance(parcel.data, pl.DataFrame):
        return parcel
    sink = io.BytesIO()
    parcel.data.write_ipc_stream(sink, compression="lz4", compat_level=pl.CompatLevel.oldest())
    if not run.spill or sink.tell() < _SPILLED_FROM:
        return parcel._replace(data=sink.getvalue())
    storage.write(path := storage.join(run.spill, uuid.uuid4().hex), sink.getvalue())
    return parcel._replace(data=path)


def opened(parcel: Parcel) -> pl.DataFrame:
    data = parcel.data
    if isinstance(data, pl.DataFrame):
        return data
    return pl.read_ipc_stream(storage.read(data) if isinstance(data, str) else data)


def discard(parcel: Parcel) -> None:
    if isinstance(parcel.data, str):
        os.remove(parcel.data)


def hashed(column: str) -> pl.Expr:
    """Number texts evenly. Polars' own hash may differ from one machine to another."""

    def numbers(texts: pl.Series) -> pl.Series:
        digests = (hashlib.blake2b(text.encode(), digest_size=7).digest() for text in texts)
        return pl.Series(list(map(int.from_bytes, digests)), dtype=pl.Int64)

    return pl.col(column).map_batches(numbers, pl.Int64)
