"""Which row each of a build's rulings is about. Licence overrides are rulings too.

A ruling is placed among the `ruled`: those few rows of the whole corpus that any could concern.
"""

from collections.abc import Sequence

import polars as pl

from skillmill.core import rulings
from skillmill.core.errors import UsageError
from skillmill.core.places import Places
from skillmill.core.rulings import KINDS, Kind, Placed, Ruling
from skillmill.engine.run import Run
from skillmill.engine.steps import Sending, Sent


def send_ruled(run: Run, *, rows: pl.DataFrame) -> Sending:
    given = [ruling for file in _files(run) for ruling in file]
    rows = rows.select("skill_id", "repo", "path", "content_hash")
    reached = sorted(rulings.within_reach(given, rows["repo", "path"].rows())) if given else []
    named = pl.col("skill_id", "content_hash").is_in([ruling.value for ruling in given])
    yield Sent("ruled", pl.concat([rows[reached], rows.filter(pl.any_horizontal(named))]), "all")


def wanted_to_explain(run: Run, rows: pl.DataFrame, ruled: pl.DataFrame) -> pl.Series:
    """Mark the rows that tell what came of the rulings: the ruled, their copies, and hints."""
    wanted = rows["content_hash"].is_in(ruled["content_hash"].implode())
    skills = ruled["repo", "path"].unique().rows()
    if lost := [place for file in _files(run) for place in rulings.hinted_places(file, skills)]:
        places = Places(rows["repo", "path"].rows())
        wanted.scatter(sorted({at for place in lost for at in places.near(place)}), True)
    return wanted


def place(run: Run, ruled: pl.DataFrame, kinds: Sequence[Kind] = KINDS) -> list[Placed]:
    """Place the rulings of some kinds, each at a position in `ruled`."""
    files = [[ruling for ruling in file if ruling.kind in kinds] for file in _files(run)]
    if not any(files):
        return []
    ordered = ruled.with_row_index().unique("skill_id").sort("repo", "path")
    skills, placed = ordered["repo", "path"].rows(), []
    settled: dict[tuple[int, str], int] = {}
    for file, given in enumerate(files):
        for ruling, at in rulings.locate(given, skills):
            if isinstance(at, int):
                if (earlier := settled.get((at, ruling.question))) == file:
                    raise UsageError(f"{'/'.join(skills[at])} has two rulings on {ruling.question}")
                settled[at, ruling.question] = file
                at = at if earlier is None else "gives way to --license-overrides"
            placed.append((ruling, at))
    placed = rulings.follow_moves(placed, ordered["content_hash"].to_list())
    return [(one, ordered["index"][at] if isinstance(at, int) else at) for one, at in placed]


def found(run: Run, ruled: pl.DataFrame, kind: Kind) -> list[tuple[Ruling, str, str]]:
    """The rulings of one kind that have a skill, each with its id and its content hash."""
    # Where a moved skill's keep goes depends on the drops, and the other way round.
    placed = place(run, ruled, ("keep", "drop") if kind in ("keep", "drop") else (kind,))
    return [
        (one, ruled["skill_id"][at], ruled["content_hash"][at])
        for one, at in placed
        if one.kind == kind and isinstance(at, int)
    ]


def _files(run: Run) -> tuple[Sequence[Ruling], Sequence[Ruling]]:
    return list(rulings.from_overrides(run.settings.license_overrides)), run.rulings
