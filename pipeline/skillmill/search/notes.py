"""What a ranking cannot say: that it is a poor one, and why."""

from skillmill.core.text import one_line
from skillmill.models.encoders import summary
from skillmill.search.catalog import Catalog
from skillmill.search.ranking import Ranker, Ranking
from skillmill.search.selection import fitting
from skillmill.warehouse.database import Database

POOR_FIT = "no skill fits the task well"

_BEST = 3
_FITS = 0.25
"""Lower than for selection: leaving a skill out costs less than doubting a right one aloud."""
_NEAR = 0.4
"""The least similarity, above chance, of a withheld skill that is worth a word."""
_NEARER = 0.05
"""By how much it must be nearer than each of the best released skills."""

# Withheld skills are in no index. These are the few that share the most rare words with the task,
# where a word is its first five letters, or one Han character.
_WITHHELD = r"""
WITH withheld AS (
    SELECT skill_id, name, description, repo, reason FROM ledger
    WHERE outcome = 'dropped' AND name IS NOT NULL AND duplicate_of IS NULL
), words AS (
    SELECT DISTINCT
        skill_id, left(unnest(regexp_extract_all(lower(text), '\p{Han}|\pL{3,}')), 5) AS word
    FROM (
        SELECT skill_id, concat_ws(' ', name, description) AS text FROM withheld
        UNION ALL SELECT NULL, $task
    )
), shared AS (
    SELECT
        skill_id, ln(1 + (SELECT count(*) FROM withheld) / count(*) OVER (PARTITION BY word)) AS idf
    FROM words
    WHERE skill_id IS NOT NULL AND word IN (SELECT word FROM words WHERE skill_id IS NULL)
)
SELECT withheld.* FROM withheld JOIN shared USING (skill_id)
GROUP BY ALL ORDER BY round(sum(idf * idf), 6) DESC, skill_id LIMIT 8
"""


def on_ranking(ranker: Ranker, ranking: Ranking) -> list[str]:
    notes = []
    if not ranker.scale.can_read(ranking.terms):
        notes.append(
            "this release's model reads only English, so the task was matched by its words alone: "
            "ask in English, or build with --profile multilingual"
        )
    if not fitting(ranker, ranking, _FITS)[:_BEST].any():
        notes.append(POOR_FIT)
    return notes


def on_withheld(
    database: Database, catalog: Catalog, ranker: Ranker, task: str, ranking: Ranking
) -> list[str]:
    """Name a withheld skill that is clearly nearer to the task than the best released ones."""
    if not ranker.scale.can_read(ranking.terms):
        return []
    best = [catalog.entries[row] for row in ranking.rows[:_BEST]]
    found = database.dicts(_WITHHELD, {"task": task})
    withheld = [skill for skill in found if skill["name"] not in {each.name for each in best}]
    if not withheld:
        return []
    # A release that is on its own knows withheld skills only by name, so it compares names.
    texts = [summary(skill["name"], skill["description"] or "") for skill in withheld]
    texts += [summary(e.name, e.description if database.has_private_side else "") for e in best]
    near = list(map(ranker.scale.above_chance, ranker.similarities(task, texts)))
    place = max(range(len(withheld)), key=near.__getitem__)
    if near[place] < max([_NEAR, *(each + _NEARER for each in near[len(withheld) :])]):
        return []
    skill = withheld[place]
    return [
        one_line(
            f"a closer match was withheld ({skill['reason']}): {skill['name']} of {skill['repo']}. "
            f"See `skillmill why {skill['skill_id']}`"
        )
    ]
