"""What the driver of a build leaves in the warehouse for the pipeline to read."""

import json
from dataclasses import asdict, dataclass
from typing import Any

from skillmill.core.records import Snapshot
from skillmill.warehouse import storage
from skillmill.warehouse.layout import Layout


@dataclass(frozen=True)
class Journal:
    snapshots: tuple[Snapshot, ...]
    sources: list[dict[str, Any]]
    """The rows of the `sources` table."""
    repositories: list[dict[str, Any]]
    """The rows of the `repositories` table."""
    lock: str
    inputs: str
    """A digest of all that decides the release's rows."""
    judge_weights: str
    scope: dict[str, Any]
    """The crawl's options that leave sources out, by key."""
    gains: list[dict[str, Any]]
    """The rows of `skill_gains`, if they are to be published, whether released or not."""


def write(layout: Layout, journal: Journal) -> None:
    storage.write(layout.work("journal.json"), json.dumps(asdict(journal)).encode())
    urls = {row["repo"]: row["url"] for row in journal.repositories}
    storage.write(layout.work("urls.json"), json.dumps(urls).encode())


def read_urls(layout: Layout) -> dict[str, Any]:
    """Each repository's URL, or None: all that a part of a release needs of the journal."""
    return dict(json.loads(storage.read(layout.work("urls.json"))))


def write_pairs(layout: Layout, rows: list[dict[str, Any]]) -> None:
    """Keep the rows of `dedup_pairs`."""
    storage.write(layout.work("dedup-pairs.json"), json.dumps(rows).encode())


def read_pairs(layout: Layout) -> list[dict[str, Any]]:
    """A pipeline of the user's own may have no dedup."""
    location = layout.work("dedup-pairs.json")
    return list(json.loads(storage.read(location))) if storage.exists(location) else []


def mark_unsettled(layout: Layout) -> None:
    """Say that a result may come out better next time, so the same inputs are built again."""
    storage.write(layout.work("unsettled"), b"")


def is_unsettled(layout: Layout) -> bool:
    return storage.exists(layout.work("unsettled"))


def read(layout: Layout) -> Journal:
    fields = json.loads(storage.read(layout.work("journal.json")))
    snapshots = (
        Snapshot(**snapshot | {"parts": tuple(map(tuple, snapshot["parts"]))})
        for snapshot in fields["snapshots"]
    )
    return Journal(**fields | {"snapshots": tuple(snapshots)})
