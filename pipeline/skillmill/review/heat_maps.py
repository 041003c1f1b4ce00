"""The report's maps of skill entropy: a row for the domain left, a column for the one entered."""

from collections.abc import Iterator
from itertools import groupby
from operator import itemgetter
from typing import Any, NamedTuple

from skillmill.warehouse.database import Database

_QUERY = """
SELECT *,
    CASE WHEN entropy_low > 1 THEN 'harms' WHEN entropy_high < 1 THEN 'helps' ELSE 'unsure' END
        AS verdict,
    -- Twice as hard and half as hard both have the deepest shade.
    round(0.6 * least(abs(log2(entropy)), 1), 2) AS shade
FROM switching WHERE scope = 'domains' ORDER BY model
"""


class HeatMap(NamedTuple):
    model: str
    domains: list[str]
    cells: dict[tuple[str, str], dict[str, Any]]


def heat_maps(database: Database) -> Iterator[HeatMap]:
    for model, rows in groupby(database.dicts(_QUERY), itemgetter("model")):
        cells = {(row["first_domain"], row["second_domain"]): row for row in rows}
        yield HeatMap(model, sorted({domain for switch in cells for domain in switch}), cells)
