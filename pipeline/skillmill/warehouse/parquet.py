"""Parquet files in a warehouse, local or remote."""

from collections.abc import Sequence

import pyarrow as pa
import pyarrow.parquet as pq

from skillmill.warehouse import storage
from skillmill.warehouse.checksums import DamagedError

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
        write_page_checksum=True,
    )
    return bytes(sink.getvalue())


def opened(location: str) -> pq.ParquetFile:
    source = storage.remote().RangedFile(location) if storage.is_remote(location) else location
    return pq.ParquetFile(source, page_checksum_verification=True)


def read(location: str, columns: Sequence[str] | None = None) -> pa.Table:
    """Read a file. Only its footer and the columns asked for are touched."""
    try:
        with opened(location) as file:
            table = file.read(columns=None if columns is None else list(columns), use_threads=False)
        return table if columns is None else table.select(columns)
    except (pa.ArrowException, OSError, KeyError, UnicodeError) as error:
        # Arrow's complaint about a page is an OSError too, but has neither a number nor a cause.
        if isinstance(error, OSError) and (error.errno or error.__cause__):
            raise
        raise DamagedError(f"{location} is damaged: delete it and build again") from error
