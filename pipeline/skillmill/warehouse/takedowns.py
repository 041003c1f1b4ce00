"""What one release denies and another holds, going by their tables."""

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress

import polars as pl

from skillmill.warehouse import parquet, storage
from skillmill.warehouse.checksums import DamagedError
from skillmill.warehouse.layout import MANIFEST, Layout

_DAMAGE = (DamagedError, OSError, ValueError, LookupError, TypeError, pl.exceptions.PolarsError)
_LEDGER = ("skill_id", "content_hash", "repo", "path", "stage")


Ledger = Callable[[], Iterator[pl.DataFrame]]
"""Reads a ledger from its start, a part at a time."""


def ledger(layout: Layout, release: str) -> Ledger:
    """The release may be a draft. Damage ends its ledger, and does not hold up the next release."""

    def parts() -> Iterator[pl.DataFrame]:
        yield pl.DataFrame(schema=dict.fromkeys(_LEDGER, pl.String))
        with suppress(*_DAMAGE):
            yield from _read(layout, release, "ledger", _LEDGER)

    return parts


def denied_in(rows: Ledger, other: Ledger) -> pl.DataFrame:
    """Return the released `rows` that the `other` ledger denies, in that place or another."""
    denied = pl.concat(part.filter(stage="deny") for part in other())
    if denied.is_empty():
        return denied
    same, named = (pl.col(key).is_in(denied[key].implode()) for key in ("content_hash", "skill_id"))
    found = pl.concat(part.filter(pl.col("stage").is_null(), same | named) for part in rows())
    # The same files may be denied in one repository and spared in a more trusted one.
    for part in other():
        found = found.filter(named | ~pl.col("skill_id").is_in(part["skill_id"].implode()))
    return found.sort("repo", "path")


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
            old, new = (
                pl.concat(_read(layout, one, "blobs", ["sha256"])) for one in (release, latest)
            )
            return len(old.join(new, on="sha256", how="anti")) > 0
    return False


def _deny_list(layout: Layout, release: str) -> dict[str, object]:
    return dict(json.loads(storage.read(layout.release(release, MANIFEST)))["settings"]["deny"])


def _read(
    layout: Layout, release: str, table: str, columns: Sequence[str]
) -> Iterator[pl.DataFrame]:
    # The published ledger may leave out the skills that were dropped.
    folder = layout.build(release, table)
    if not storage.names(folder):
        folder = layout.release(release, "data", table)
    for name in storage.names(folder):
        yield pl.DataFrame(parquet.read(storage.join(folder, name), columns))
