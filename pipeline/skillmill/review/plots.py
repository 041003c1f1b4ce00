"""The report's plots of gains: a point and its interval on each line, beside a line at zero."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

from skillmill.warehouse.database import Database

MOST_LINES = 30
_TICK = 10

_QUERIES = {
    "uplift": """
        SELECT concat_ws(' / ', nullif(agent, ''), nullif(model, '')) AS tried_by, arm AS name, *
        FROM uplift WHERE scope = 'all'""",
    "skill_gains": "SELECT model AS tried_by, * FROM skill_gains",
}


class Plot(NamedTuple):
    view: str
    lines: list[dict[str, Any]]
    left_out: int
    low: int
    high: int

    def x(self, points: float) -> str:
        """Where a gain lies along the axis."""
        return f"{(points - self.low) / (self.high - self.low):.1%}"

    @property
    def ticks(self) -> list[int]:
        step = _TICK if self.high - self.low <= 8 * _TICK else 25
        return [tick for tick in range(self.low, self.high + 1) if tick % step == 0]


def plots(database: Database) -> Iterator[Plot]:
    """Of many lines, those with the most tasks are kept: the largest gains are often chance."""
    for view, query in _QUERIES.items():
        if rows := database.dicts(f"{query} ORDER BY tasks DESC, trials DESC, tried_by, name"):
            lines = sorted(rows[:MOST_LINES], key=lambda row: -row["gain"])
            ends = [row[end] or 0 for row in lines for end in ("gain", "gain_low", "gain_high")]
            low, high = math.floor(min(0, *ends) / _TICK), math.ceil(max(1, *ends) / _TICK)
            yield Plot(view, lines, len(rows) - len(lines), low * _TICK, high * _TICK)
