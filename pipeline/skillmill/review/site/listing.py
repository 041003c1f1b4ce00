"""Every skill of a release in one table in memory, and the lists and queues cut from it."""

import functools
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple
from urllib.parse import urlencode

from skillmill.core.errors import UsageError
from skillmill.core.rulings import Kind
from skillmill.warehouse.database import Database

FACETS = {
    "outcome": "Outcome",
    "reason": "Dropped for",
    "risk": "Risk",
    "license_status": "Licence",
    "category": "Category",
    "tier": "Tier",
    "source": "Source",
}
_MOST_WORDS = 12

# Looking one skill up in Parquet opens every part. A temporary table hides the view of its name.
_HELD = {
    "ledger": "* EXCLUDE (license_evidence)",
    "verdicts": "*",
    "scans": "*",
    "duplicates": "*",
    "findings": "*",
}
_LISTING = """
CREATE TABLE listing AS
SELECT
    ledger.rowid AS place, skill_id, repo, outcome, stage, reason, source, tier,
    license, license_status, coalesce(name, split_part(repo || '/' || path, '/', -2)) AS name,
    risk, safety, category, quality, centre_id, method, score, doubts, proofs,
    lower(concat_ws(' ', skill_id, name, repo || '/' || path, license, rules)) AS words
FROM ledger
JOIN scans USING (skill_id)
LEFT JOIN (SELECT skill_id, category FROM verdicts) USING (skill_id)
LEFT JOIN (SELECT skill_id, quality_score AS quality FROM skills) USING (skill_id)
LEFT JOIN (SELECT skill_id, centre_id, tier AS method, score FROM duplicates) USING (skill_id)
LEFT JOIN (
    SELECT skill_id, countif(risk = 'suspect') AS doubts, countif(risk = 'dangerous') AS proofs,
        string_agg(concat_ws(' ', flag, rule), ' ') AS rules
    FROM findings GROUP BY skill_id
) USING (skill_id)
"""
_ROWS = """
SELECT listing.*, path, description, detail
FROM listing JOIN ledger USING (skill_id) WHERE skill_id IN (SELECT unnest(?))
"""
# Lowering the case of every description would slow the start more than it would speed a search.
_HAS_WORD = """(
    contains(words, {0})
    OR place IN (SELECT rowid FROM ledger WHERE regexp_matches(description, {0}, 'il'))
)"""


class Queue(NamedTuple):
    title: str
    about: str
    where: str
    order: str
    """The most doubtful first."""
    tab: str
    """Where a skill's evidence for it is."""
    answers: tuple[Kind, ...] = ("keep", "drop")
    """The rulings that settle a skill."""


QUEUES = {
    "suspect": Queue(
        "Suspect skills",
        "The scan has a doubt and no proof, and nothing else withholds them. The least safe first.",
        "risk = 'suspect' AND coalesce(stage, 'judge') = 'judge'",
        "safety, doubts DESC",
        "findings",
    ),
    "dropped": Queue(
        "Dropped skills",
        "The judge's drops, from the least evidence up. Then those of the filter.",
        "stage IN ('judge', 'filter') AND reason NOT IN ('alias', 'credential')",
        """if(stage = 'judge', safety, NULL) DESC, stage = 'filter', coalesce(proofs, 0),
        license_status <> 'allowed', reason NOT IN ('body_too_long', 'description_too_short')""",
        "findings",
    ),
    "merges": Queue(
        "Weak merges",
        "Skills taken for duplicates though their text differs. The least certain come first.",
        "method <> 'exact' AND coalesce(reason, '') NOT IN ('exact_duplicate', 'same_body')",
        "score",
        "cluster",
        ("distinct_from", "keep", "drop"),
    ),
    "licences": Queue(
        "Unresolved licences",
        "Withheld because some evidence could not be identified. Those with a grant come first.",
        "license_status = 'unresolved' AND stage = 'license'",
        "license IS NULL",
        "licence",
        ("license", "drop"),
    ),
}


class Selection(NamedTuple):
    """What a list shows. A skill's page carries it along, and so knows which skill is next."""

    queue: str = ""
    q: str = ""
    filters: tuple[tuple[str, str], ...] = ()

    @classmethod
    def of(cls, query: Mapping[str, str]) -> "Selection":
        queue, typed = query.get("queue", ""), query.get("q", "").split()
        if queue and queue not in QUEUES:
            raise UsageError(f"there is no queue {queue!r}: choose from {', '.join(QUEUES)}")
        if len(typed) > _MOST_WORDS:
            raise UsageError(f"a search may have {_MOST_WORDS} words, and this has {len(typed):,}")
        filters = tuple((key, query[key]) for key in (*FACETS, "repo") if query.get(key))
        return cls(queue, " ".join(typed), filters)

    def url(self, path: str = "/", **changes: object) -> str:
        """A change to None takes that parameter out."""
        query = {"queue": self.queue, "q": self.q, **dict(self.filters), **changes}
        encoded = urlencode({key: value for key, value in query.items() if value not in ("", None)})
        return f"{path}?{encoded}" if encoded else path


class Found(NamedTuple):
    ids: Sequence[str]
    facets: Mapping[str, list[tuple[str, int]]]
    """The values of each facet among them, the commonest first."""


class Listing:
    def __init__(self, database: Database) -> None:
        self._database = database
        for view, columns in _HELD.items():
            database.execute(f"CREATE TEMP TABLE {view} AS SELECT {columns} FROM {view}")
        database.execute(_LISTING)
        self.find = functools.lru_cache(16)(self._find)

    def rows(self, ids: Sequence[str]) -> dict[str, dict[str, Any]]:
        return {row["skill_id"]: row for row in self._database.dicts(_ROWS, [list(ids)])}

    def _find(self, selection: Selection) -> Found:
        queue = QUEUES.get(selection.queue)
        words = {f"word{at}": word for at, word in enumerate(selection.q.lower().split())}
        conditions = [queue.where if queue else "true"]
        conditions += (f"{key} = ${key}" for key, _ in selection.filters)
        conditions += (_HAS_WORD.format(f"${word}") for word in words)
        order = queue.order if queue else "quality DESC"
        if words and not queue:
            whole = " || '-' || ".join(f"${word}" for word in words)
            partly = " + ".join(f"contains(lower(name), ${word})::INT" for word in words)
            order = f"lower(name) <> {whole}, {partly} DESC, {order}"
        # One string reaches Python several times sooner than a list of them.
        ids = f"string_agg(skill_id, ' ' ORDER BY {order}, place) AS ids"
        counts = ", ".join(f"histogram({key}) AS {key}" for key in FACETS)
        query = f"SELECT {ids}, {counts} FROM listing WHERE {' AND '.join(conditions)}"
        (found,) = self._database.dicts(query, dict(selection.filters) | words)
        facets = {key: Counter(found[key]).most_common() for key in FACETS}
        return Found((found["ids"] or "").split(), facets)
