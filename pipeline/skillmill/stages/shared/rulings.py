"""Which row each of a build's rulings is about. Licence overrides are rulings too."""

from collections.abc import Sequence

import polars as pl

from skillmill.core.errors import UsageError
from skillmill.core.rulings import KINDS, Kind, Placed, Ruling, follow_moves, from_overrides, locate
from skillmill.engine.run import Run


def place(run: Run, rows: pl.DataFrame, kinds: Sequence[Kind] = KINDS) -> list[Placed]:
    """Place the rulings of some kinds among all of a build's rows."""
    files = [
        [ruling for ruling in rulings if ruling.kind in kinds]
        for rulings in (from_overrides(run.settings.license_overrides), run.rulings)
    ]
    if not any(files):
        return []
    ordered = rows.select("repo", "path", "content_hash").with_row_index().sort("repo", "path")
    skills, placed = ordered["repo", "path"].rows(), []
    settled: dict[tuple[int, str], int] = {}
    for file, rulings in enumerate(files):
        for ruling, at in locate(rulings, skills):
            if isinstance(at, int):
                if (earlier := settled.get((at, ruling.question))) == file:
                    raise UsageError(f"{'/'.join(skills[at])} has two rulings on {ruling.question}")
                settled[at, ruling.question] = file
                at = at if earlier is None else "gives way to --license-overrides"
            placed.append((ruling, at))
    placed = follow_moves(placed, ordered["content_hash"].to_list())
    return [(one, ordered["index"][at] if isinstance(at, int) else at) for one, at in placed]


def found(run: Run, rows: pl.DataFrame, kind: Kind) -> list[tuple[Ruling, int]]:
    """The rulings of one kind that have a row, each with its position."""
    # Where a moved skill's keep goes depends on the drops, and the other way round.
    placed = place(run, rows, ("keep", "drop") if kind in ("keep", "drop") else (kind,))
    return [(one, at) for one, at in placed if one.kind == kind and isinstance(at, int)]
