"""Finding damage in a warehouse, so that a build makes anew whatever it touched."""

import json

from skillmill.core import progress
from skillmill.core.errors import SkillmillError
from skillmill.sources import state
from skillmill.warehouse import blobs, storage, sweeping
from skillmill.warehouse.layout import RECORD, Layout
from skillmill.warehouse.releases import Release, check, checksums_of, find_release


def heal_fetches(layout: Layout) -> None:
    """After one bad blob, look at them all: what damaged it may have damaged others."""
    if blobs.damage_was_seen(layout):
        sweeping.remove_damaged(layout)
        state.forget_incomplete(layout)
        blobs.forget_damage(layout)


def standing_release(layout: Layout, inputs: str) -> Release | None:
    """Return the latest release if `build` made it from these very inputs and it is undamaged."""
    if not layout.releases():
        return None
    try:
        release = find_release(layout.root)
        # A pipeline of the user's own may have done anything with the same inputs.
        if not release.record.get("stock_pipeline") or release.record.get("inputs") != inputs:
            return None
        # An object keeps its ETag until it is written again, which spares a download.
        tags, known = etags(release), release.record.get("etags", {})
        check(release, (it for it in checksums_of(release) if tags.get(it, 0) != known.get(it)))
    except SkillmillError as error:
        cause = str(error).rpartition(": ")[0]
        progress.warn("damaged_release", f"{cause}: a new release takes its place")
        return None
    if tags != known:
        record(release, etags=tags)
    return release


def etags(release: Release) -> dict[str, str]:
    """Map the release's objects to their ETags. A local file has none."""
    if not storage.is_remote(release.folder):
        return {}
    listed = storage.remote().etags(release.folder) | storage.remote().etags(release.private)
    return {location: listed[location] for location in checksums_of(release) if location in listed}


def record(release: Release, **facts: object) -> None:
    assert release.private
    location = storage.join(release.private, RECORD)
    storage.write(location, json.dumps(release.record | facts).encode())
