"""What a release knows of one skill. `why` prints it, and the review page draws it."""

import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict
from typing import Any

from skillmill.core.errors import UsageError
from skillmill.review import rulings
from skillmill.rules.safety.credentials import redact
from skillmill.warehouse import ruling_files
from skillmill.warehouse.database import Database

Row = Mapping[str, Any]

RISK_MEANINGS = {
    "clear": "nothing was found",
    "caution": "risky by its nature, and open about it",
    "suspect": "a doubt, and no proof of harm; read it before you use it",
    "dangerous": "do not use it",
    "not_scanned": "nothing is known of its safety",
}
_MEMBERS = """
SELECT skill_id, repo, path, outcome, reason, link.tier AS method, score
FROM ledger LEFT JOIN duplicates AS link USING (skill_id)
WHERE ledger.cluster_id = $cluster
ORDER BY outcome DESC, duplicate_of IS NOT NULL, skill_id <> $id, score DESC, repo, path
"""
_FINDINGS = """
SELECT file, line, quotation, risk, string_agg(DISTINCT rule, ', ' ORDER BY rule) AS rules,
    string_agg(DISTINCT flag, ', ' ORDER BY flag) AS flags
FROM findings WHERE skill_id = ?
GROUP BY file, line, quotation, risk
ORDER BY list_position(['dangerous', 'suspect', 'caution'], risk), count(flag) = 0,
    file, line, quotation
"""
_RULINGS = """
SELECT rulings.*, accepted_risk AS risk FROM rulings LEFT JOIN ledger USING (skill_id)
WHERE skill_id = $id OR value IN ($id, $hash) OR (ruling = 'category' AND content_hash = $hash)
ORDER BY skill_id <> $id, skill_id, ruling, value
"""
_JUDGED_TWIN = """
SELECT skill_id FROM ledger
WHERE content_hash = $hash AND cluster_id = $cluster AND skill_id <> $id
    AND (outcome = 'released' OR stage = 'judge')
"""
_FILE_DIFFERENCES = """
SELECT path, CASE
    WHEN theirs.path IS NULL THEN 'only in this skill'
    WHEN ours.path IS NULL THEN 'only in the survivor'
    WHEN (ours.sha256, ours.mode) IS DISTINCT FROM (theirs.sha256, theirs.mode) THEN 'differs'
END AS difference
FROM (FROM files WHERE skill_id = $id) AS ours
FULL JOIN (FROM files WHERE skill_id = $survivor) AS theirs USING (path)
WHERE difference IS NOT NULL
ORDER BY path
"""


def one(database: Database, columns: str, view: str, skill_id: str) -> Row:
    """Return a skill's row of a view, which is empty if it has none."""
    rows = database.dicts(f"SELECT {columns} FROM {view} WHERE skill_id = ?", [skill_id])
    return rows[0] if rows else {}


def rulings_on(database: Database, skill: Row) -> list[Row]:
    """Its own rulings, built or waiting, and those on other skills that reach it."""
    key, layout = skill["skill_id"], database.release.layout
    rows: list[Row] = [*database.dicts(_RULINGS, {"id": key, "hash": skill["content_hash"]})]
    if layout and layout.releases()[-1:] == [database.release.name]:
        with suppress(UsageError):  # a broken file is for `build` to report
            made = rulings.standing(database, ruling_files.read(ruling_files.find_file(layout)))
            rows += [
                asdict(ruling) | {"skill_id": key, "ruling": ruling.kind, "detail": status}
                for ruling, on, status in made
                if (on, status) == (key, rulings.WAITING)
            ]
    return rows


def copyrights(database: Database, skill_id: str) -> list[str]:
    texts = "SELECT DISTINCT unnest(copyrights) AS line FROM license_texts WHERE skill_id = ?"
    return [row["line"] for row in database.dicts(f"{texts} ORDER BY line", [skill_id])]


def why_not_scanned(database: Database) -> str:
    if database.release.manifest["settings"].get("scan") == "all":
        return "It was not scanned, because its files could not be fetched whole."
    return "It was not scanned. To scan dropped skills, build again with --scan all."


def judged_twin(database: Database, skill: Row) -> str | None:
    """Name the exact copy that was scanned in this skill's place, and so holds its findings."""
    twin = {"id": skill["skill_id"], "hash": skill["content_hash"], "cluster": skill["cluster_id"]}
    return next((row["skill_id"] for row in database.dicts(_JUDGED_TWIN, twin)), None)


def findings(database: Database, skill_id: str) -> list[Row]:
    """One row for each quotation, the gravest first, with its `rules` and a `label` in words."""
    return [row | {"label": _label(row)} for row in database.dicts(_FINDINGS, [skill_id])]


def _label(finding: Row) -> str:
    flags, risk = finding["flags"], finding["risk"]
    if risk == "suspect":
        return f"a doubt about {flags}" if flags else "a doubt"
    return str(flags or ("a doubt that the LLM cleared" if risk == "clear" else risk or "caution"))


def members(database: Database, skill: Row) -> list[dict[str, Any]]:
    """The skill's cluster: its survivor, then the skill itself, then the closest copies."""
    return database.dicts(_MEMBERS, {"cluster": skill["cluster_id"], "id": skill["skill_id"]})


def file_differences(database: Database, skill_id: str, survivor: str) -> list[dict[str, Any]]:
    return database.dicts(_FILE_DIFFERENCES, {"id": skill_id, "survivor": survivor})


def comparable(front_matter: Mapping[str, Any], body: str) -> list[str]:
    """Redacted lines for a diff, in which quoting and the order of fields make no difference."""
    fields = sorted(front_matter.items())
    header = [f"{key}: {json.dumps(value, ensure_ascii=False)}" for key, value in fields]
    return redact("\n".join([*header, "---", body])).split("\n")


def parsed(database: Database, skill_id: str, *columns: str) -> Row:
    """Read a skill's parsed text: from the release, else from the private shard that has it."""
    released = one(database, ", ".join(columns), "skills", skill_id)
    layout = database.release.layout
    if released or layout is None or not database.has_private_side:
        return released
    import polars as pl

    from skillmill.warehouse import cache, shards

    row = one(database, "skill_id, content_hash, shard", database.scan("ledger"), skill_id)
    if not row.get("shard") or cache.is_damaged(layout.private(row["shard"])):
        return {}
    return shards.read(layout, pl.DataFrame([row]), columns).row(0, named=True)
