"""A table is fetched and locked as one thing, and enters the build as the repositories it names."""

import itertools
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from skillmill.core import progress
from skillmill.core.records import Tier, digest
from skillmill.sources.fetching import Outcome
from skillmill.sources.locks import Locked
from skillmill.sources.records import RepositoryRow, SourceRow
from skillmill.sources.trees import Contents

Fetched = tuple[Locked, Outcome | None]


def spread_tables(
    sources: Sequence[SourceRow], fetched: Sequence[Fetched]
) -> tuple[list[SourceRow], list[Fetched]]:
    """Put each table's repositories in its place. What was crawled keeps a contested name."""
    own = [it.row.repo for it, outcome in fetched if not _names(outcome) or "" in _names(outcome)]
    taken = {name.lower() for name in own}
    spread: list[Fetched] = []
    held: dict[str, list[RepositoryRow]] = defaultdict(list)
    for locked, outcome in fetched:
        if not outcome or not _names(outcome):
            spread.append((locked, outcome))
            continue
        for row, contents in _repositories(locked, outcome.contents, taken):
            spread.append((replace(locked, row=row), replace(outcome, contents=contents)))
            held[locked.source].append(row)
    counted = [
        replace(it, tier=rows[0].tier, repositories=len(rows)) if (rows := held[it.name]) else it
        for it in sources
    ]
    return counted, sorted(spread, key=lambda pair: pair[0].row.repo)


def _names(outcome: Outcome | None) -> list[str]:
    return [name for name, *_ in outcome.contents.repositories] if outcome else []


def _repositories(
    table: Locked, whole: Contents, taken: set[str]
) -> Iterator[tuple[RepositoryRow, Contents]]:
    tier, parts = _tier(table, whole), iter(whole.parts)
    for name, count, commit in whole.repositories:
        contents = Contents(tuple(itertools.islice(parts, count)))
        if name.lower() in taken:
            name = f"{name}~{digest(table.row.repo)[:6]}"
        repo, skills = name or table.row.repo, sum(size for _, size in contents.parts)
        taken.add(repo.lower())
        # Where a row came from is only the table's word, so its address stays the table's.
        yield replace(table.row, repo=repo, commit=commit, tier=tier, skills=skills), contents


def _tier(table: Locked, whole: Contents) -> Tier:
    """Whoever speaks for other people's skills is an aggregator."""
    if whole.states_licenses and table.ranked and table.row.tier != "aggregator":
        progress.warn(
            "table_tier",
            f"{table.row.repo} has a licence column, so its tier is aggregator and not "
            f'{table.row.tier}. To keep the tier, leave the column out: license = "" in `columns`',
        )
    names_others = any(name for name, *_ in whole.repositories) and not table.ranked
    return "aggregator" if whole.states_licenses or names_others else table.row.tier
