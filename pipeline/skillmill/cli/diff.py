"""`skillmill diff`: what changed between two releases."""

from collections import Counter

import click

from skillmill.cli.options import format_option, warehouse_option
from skillmill.cli.output import print_rows
from skillmill.core import progress
from skillmill.core.errors import UsageError
from skillmill.review.diff import Change, compare
from skillmill.warehouse.database import Database
from skillmill.warehouse.releases import Release, find_release


@click.command("diff")
@click.argument("old", required=False)
@click.argument("new", required=False)
@format_option
@warehouse_option
def command(old: str | None, new: str | None, output_format: str, warehouse: str) -> None:
    """List the skills added, changed and removed, with reasons.

    OLD and NEW are names of the warehouse's releases, or folders of releases. NEW is by default the
    latest, and OLD the one before it.
    """
    later = find_release(warehouse) if new is None else _find(warehouse, new)
    earlier = _previous(later) if old is None else _find(warehouse, old)
    with Database(earlier) as before, Database(later) as after:
        changes = compare(before, after)
    print_rows(Change._fields, changes, output_format)
    counts = Counter(change.change for change in changes)
    progress.note(
        f"{earlier.name} to {later.name}: {counts['added']:,} added, "
        f"{counts['changed']:,} changed, {counts['removed']:,} removed"
    )


def _find(warehouse: str, given: str) -> Release:
    return find_release(warehouse, given) if given.isdecimal() else find_release(given)


def _previous(latest: Release) -> Release:
    if latest.layout and (earlier := latest.layout.releases()[:-1]):
        return find_release(latest.layout.root, earlier[-1])
    raise UsageError(f"release {latest.name} is the only one here: name another to compare it with")
