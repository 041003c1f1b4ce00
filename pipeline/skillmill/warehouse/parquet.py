"""Parquet files in a warehouse, local or remote."""

from collections.abc import Sequence

import pyarrow as pa
import pyarrow.parquet as pq

from skillmill.warehouse import storage

_LONG_TEXTS = ("body", "content", "description", "front_matter", "value")


def encode(table: pa.Table, *, level: int = 1, row_group_size: int | None = None) -> bytes:
    sink = pa.BufferOutputStream()
    # Long texts and bytes are all different: a dictionary or a minimum and maximum is wasted.
    short = [f.name for f in table.schema if f.name not in _LONG_TEXTS and f.type != pa.binary()]
    pq.write_table(
        table,
        sink,
        compression="zstd",
        compression_level=level,
        row_group_size=row_group_size,
        use_dictionary=short,
        write_statistics=short,
    )
    return bytes(sink.getvalue())


def read(location: str, columns: Sequence[str] | None = None) -> pa.Table:
    """Read a file. Only its footer and the columns asked for are touched."""
    source = storage.remote().RangedFile(location) if storage.is_remote(location) else location
    with pq.ParquetFile(source) as file:
        return file.read(columns=None if columns is None else list(columns), use_threads=False)
