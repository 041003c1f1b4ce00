"""What every step is told about the build that it belongs to."""

import io
import pickle
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import polars as pl
import pyarrow as pa

from skillmill.core.errors import RunError
from skillmill.core.settings import Settings
from skillmill.engine.rows import SCHEMA
from skillmill.warehouse.layout import Layout


@dataclass(frozen=True, kw_only=True)
class Run:
    """One build of one warehouse. It is small, and travels to every worker."""

    layout: Layout
    settings: Settings = field(default_factory=Settings)
    release: str = "0001"
    """The name that the release will have."""
    found: int = 0
    """How many SKILL.md files the crawl found, which is how many rows every stage must hold."""
    workers: int = 1
    """Processes that one Beam worker may keep busy."""
    beam_args: tuple[str, ...] = field(default=(), repr=False)


Step = Callable[[Run, pl.DataFrame], pl.DataFrame]


def numbered(function: Callable[[Run, Any], Any], run: Run, item: bytes) -> bytes:
    position, value = pickle.loads(item)
    return pickle.dumps((position, function(run, value)))


def on_arrow(step: Step, run: Run, batch: pa.Table) -> pa.Table:
    return step(run, pl.DataFrame(batch)).to_arrow()


def conserving(step: Step, run: Run, rows: pl.DataFrame) -> pl.DataFrame:
    """Apply a step, and fail the run unless every row that went in came out, kept or dropped."""
    if rows.is_empty():
        return rows
    result = step(run, rows)
    if not result["skill_id"].sort().equals(rows["skill_id"].sort()):
        raise RunError(f"{step.__name__} took {len(rows)} rows but did not return the same ones")
    return result.select(SCHEMA.names()).cast(SCHEMA)


def pack(frame: pl.DataFrame) -> bytes:
    """Compress a batch for a shuffle, all of which the local runner keeps in memory."""
    sink = io.BytesIO()
    frame.write_ipc_stream(sink, compression="zstd", compat_level=pl.CompatLevel.oldest())
    return sink.getvalue()


def unpack(data: bytes) -> pl.DataFrame:
    return pl.read_ipc_stream(data)


def unpack_arrow(data: bytes) -> pa.Table:
    return unpack(data).to_arrow()
