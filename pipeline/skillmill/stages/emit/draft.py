"""Writing the files of a release that is not yet published.

Any worker may write one, and may be asked to again. Each leaves a receipt, from which the
manifest is made without reading the release back.
"""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import polars as pl
import pyarrow as pa

from skillmill.core.records import digest
from skillmill.warehouse import checksums, parquet, storage
from skillmill.warehouse.layout import Layout
from skillmill.warehouse.tables import WHERE_STORED, arrow_schema

Side = Literal["public", "private"]

# Small groups let a reader fetch one skill or one file without decoding thousands.
_ROW_GROUPS = {"skills": 1024, "blobs": 256}


@dataclass(frozen=True)
class Draft:
    layout: Layout
    release: str

    def write_file(self, path: str, data: bytes, **facts: int) -> None:
        storage.write(self.layout.draft(self.release, path), data)
        self._leave_receipt("public", path, checksums.entry(data) | facts)

    def write_private_file(self, path: str, data: bytes) -> None:
        storage.write(self.layout.build(self.release, path), data)
        self._leave_receipt("private", path, checksums.entry(data))

    def write_table(self, table: str, part: int, rows: pl.DataFrame | pa.Table) -> None:
        """Write one part of a published table, in that table's schema."""
        data = parquet.encode(
            _conform(rows, arrow_schema(table)), level=3, row_group_size=_ROW_GROUPS.get(table)
        )
        self.write_part(table, part, data, len(rows))

    def write_part(self, table: str, part: int, data: bytes, rows: int) -> None:
        self.write_file(f"data/{table}/part-{part:05}.parquet", data, rows=rows)

    def write_private_table(self, table: str, part: int, rows: pl.DataFrame | pa.Table) -> None:
        schema = arrow_schema(table)
        if table in WHERE_STORED:
            schema = schema.append(pa.field(WHERE_STORED[table], pa.string()))
        data = parquet.encode(_conform(rows, schema))
        self.write_private_file(f"{table}/part-{part:05}.parquet", data)

    def scan_table(self, table: str, columns: Sequence[str]) -> Iterator[pl.DataFrame]:
        return self._scan(self.layout.draft(self.release, "data", table), columns)

    def scan_private_table(self, table: str, columns: Sequence[str]) -> Iterator[pl.DataFrame]:
        return self._scan(self.layout.build(self.release, table), columns)

    def _scan(self, folder: str, columns: Sequence[str]) -> Iterator[pl.DataFrame]:
        for name in storage.names(folder):
            yield pl.DataFrame(parquet.read(storage.join(folder, name), columns))

    def receipts(self, side: Side) -> dict[str, dict[str, Any]]:
        folder = self.layout.work("receipts", side)
        found: dict[str, dict[str, Any]] = {}
        for name in storage.names(folder):
            found |= json.loads(storage.read(storage.join(folder, name)))
        return dict(sorted(found.items()))

    def _leave_receipt(self, side: Side, path: str, entry: dict[str, Any]) -> None:
        location = self.layout.work("receipts", side, digest(path))
        storage.write(location, json.dumps({path: entry}).encode())


def _conform(rows: pl.DataFrame | pa.Table, schema: pa.Schema) -> pa.Table:
    if not len(rows):
        return schema.empty_table()
    chosen = rows.select(schema.names)
    return (chosen.to_arrow() if isinstance(chosen, pl.DataFrame) else chosen).cast(schema)
