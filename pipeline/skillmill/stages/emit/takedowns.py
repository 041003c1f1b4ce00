"""Warnings of the takedowns that differ between a draft and the release before it."""

import polars as pl

from skillmill.core import progress
from skillmill.stages.emit.draft import Draft
from skillmill.warehouse import takedowns

_MOST_LISTED = 10


def warn_of_changes(draft: Draft, last: str) -> None:
    """Say what this build lets back in, and what the `last` release has yet to lose."""
    rows, before = (takedowns.ledger(draft.layout, one) for one in (draft.release, last))
    if len(back := takedowns.denied_in(rows, before)):
        progress.warn(
            "denied_readmitted",
            f"this build readmits what release {last} denied: {_listed(back)}. Give "
            "--deny to every build, and deny a skill that moves or goes by its files' SHA-256",
        )
    if len(left := takedowns.denied_in(before, rows)):
        progress.warn(
            "denied_in_earlier_release",
            f"release {last} still holds what is now denied: {_listed(left)}. "
            "Earlier ones may too: run `skillmill prune` to remove all that do",
        )


def _listed(rows: pl.DataFrame) -> str:
    places = [f"{repo}/{path}" for repo, path in rows["repo", "path"].head(_MOST_LISTED).rows()]
    more = len(rows) - len(places)
    return ", ".join(places) + (f" and {more:,} more" if more else "")
