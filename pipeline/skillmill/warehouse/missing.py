"""What skills lack, with the cause of each gap."""

from collections.abc import Sequence

from skillmill.warehouse.database import Database

_QUERY = """
WITH chosen AS (SELECT unnest(?) AS skill_id)
SELECT skill_id, path, coalesce(problem, 'the skill refers to it, and does not hold it') AS cause
FROM (FROM files SEMI JOIN chosen USING (skill_id) WHERE sha256 IS NULL)
FULL JOIN (
    SELECT skill_id, unnest(missing_files) AS path FROM skills SEMI JOIN chosen USING (skill_id)
) USING (skill_id, path)
ORDER BY ALL
"""


def missing_files(database: Database, ids: Sequence[str]) -> list[tuple[str, str, str]]:
    """Return the skill's id, the path and the cause."""
    return [(row["skill_id"], row["path"], row["cause"]) for row in database.dicts(_QUERY, [ids])]
