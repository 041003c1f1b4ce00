"""The report's two plots of each stream: its arms' rewards, and its library, step by step."""

import math
from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

from skillmill.warehouse.database import Database

MOST_STREAMS = 12

_LATEST = """
SELECT agent, model, stream FROM _steps GROUP BY ALL ORDER BY max(finished_at) DESC, stream"""
_OF_ONE = "(agent, model, stream) = ($agent, $model, $stream)"
_REWARDS = f"""
SELECT
    arm AS name, step,
    100 * avg(avg(reward)) OVER (PARTITION BY arm ORDER BY step) AS value
FROM _steps WHERE {_OF_ONE} GROUP BY arm, step ORDER BY arm, step"""
_SKILLS = f"""
WITH counts AS (
    SELECT
        step, library_skills AS held,
        (SELECT count(*) FROM _written WHERE trial_id = here.trial_id AND list_min(used_in) <= step)
            AS reused
    FROM _steps AS here WHERE {_OF_ONE} AND library_skills IS NOT NULL
)
SELECT name, step, avg(value) AS value FROM counts UNPIVOT (value FOR name IN (held, reused))
GROUP BY ALL ORDER BY ALL"""
_GAINS = f"FROM learning WHERE scope = 'stream' AND {_OF_ONE}"
_LIBRARY = f"""
SELECT avg(size) AS size, avg(reuse) AS reuse, avg(fragmentation) AS fragmentation,
    avg(quality) AS quality
FROM library WHERE {_OF_ONE}"""
_STROKES = {"learn": "first", "held": "first", "history": "second", "reused": "second"}


class Chart(NamedTuple):
    """Its lines lie in a square of 100, which the page stretches."""

    lines: dict[str, list[tuple[int, float]]]
    steps: int
    top: int

    def points(self, name: str) -> str:
        places = ((step / self.steps, 1 - value / self.top) for step, value in self.lines[name])
        return " ".join(f"{100 * x:.1f},{100 * y:.1f}" for x, y in places)

    def stroke(self, name: str) -> str:
        return _STROKES.get(name, "unsure" if name == "none" else "other")


class Curves(NamedTuple):
    title: str
    rewards: Chart
    gains: list[dict[str, Any]]
    skills: Chart
    library: dict[str, Any]


def curves(database: Database) -> Iterator[Curves]:
    """Of the streams that ran last."""
    for key in database.dicts(_LATEST)[:MOST_STREAMS]:
        rewards, skills = database.dicts(_REWARDS, key), database.dicts(_SKILLS, key)
        steps = max(row["step"] for row in rewards)
        most = max([1, *(row["value"] for row in skills)])
        yield Curves(
            title=f"{key['stream']} · {key['agent']} / {key['model']}",
            rewards=Chart(_lines(rewards), steps, 100),
            gains=database.dicts(_GAINS, key),
            skills=Chart(_lines(skills), steps, 2 * math.ceil(most / 2)),
            library=database.dicts(_LIBRARY, key)[0],
        )


def _lines(rows: list[dict[str, Any]]) -> dict[str, list[tuple[int, float]]]:
    lines = defaultdict(list)
    for row in rows:
        lines[row["name"]].append((row["step"], row["value"]))
    return dict(lines)
