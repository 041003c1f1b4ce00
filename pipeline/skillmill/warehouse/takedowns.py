"""What one release denies and another holds, going by their tables."""

import json
from contextlib import suppress

import polars as pl

from skillmill.warehouse import parquet, storage
from skillmill.warehouse.checksums import DamagedError
from skillmill.warehouse.layout import MANIFEST, Layout

_DAMAGE = (DamagedError, OSError, ValueError, LookupError, TypeError, pl.exceptions.PolarsError)
_LEDGER = ("skill_id", "content_hash", "repo", "path", "stage")


def ledger(layout: Layout, release: str) -> pl.DataFrame:
    """A damaged ledger counts as empty: it must not stand in the way of the next release."""
    with suppress(*_DAMAGE):
        return _read(layout, release, "ledger", _LEDGER)
    return pl.DataFrame(schema=dict.fromkeys(_LEDGER, pl.String))


def denied_in(rows: pl.DataFrame, other: pl.DataFrame) -> pl.DataFrame:
    """Return the released `rows` that the `other` ledger denies, in that place or another."""
    denied = other.filter(stage="deny")
    # The same files may be denied in one repository and spared in a more trusted one.
    moved = ~pl.col("skill_id").is_in(other["skill_id"].implode())
    same = pl.col("content_hash").is_in(denied["content_hash"].implode())
    named = pl.col("skill_id").is_in(denied["skill_id"].implode())
    return rows.filter(pl.col("stage").is_null(), named | (moved & same)).sort("repo", "path")


def may_hold_denied_text(layout: Layout, release: str, latest: str) -> bool:
    """Whether a release may hold what the latest one was told to leave out.

    A denied skill may be gone from its source, and so from the ledger. So under another deny list,
    any file that the latest release lacks counts.
    """
    if len(denied_in(ledger(layout, release), ledger(layout, latest))):
        return True
    with suppress(*_DAMAGE):
        deny = _deny_list(layout, latest)
        if deny["entries"] and _deny_list(layout, release) != deny:
            old, new = (_read(layout, each, "blobs", ("sha256",)) for each in (release, latest))
            return len(old.join(new, on="sha256", how="anti")) > 0
    return False


def _deny_list(layout: Layout, release: str) -> dict[str, object]:
    return dict(json.loads(storage.read(layout.release(release, MANIFEST)))["settings"]["deny"])


def _read(layout: Layout, release: str, table: str, columns: tuple[str, ...]) -> pl.DataFrame:
    # The published ledger may leave out the skills that were dropped.
    folder = layout.build(release, table)
    if not storage.names(folder):
        folder = layout.release(release, "data", table)
    parts = (parquet.read(storage.join(folder, name), columns) for name in storage.names(folder))
    return pl.concat(map(pl.DataFrame, parts))
