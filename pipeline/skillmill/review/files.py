"""The files of any skill in the ledger: released, dropped, or never parsed.

Whatever cannot be read is a `UsageError` that says why.
"""

import hashlib

from skillmill.core.errors import RunError, UsageError
from skillmill.core.records import File
from skillmill.warehouse import blobs
from skillmill.warehouse.database import Database

_FATE = "SELECT repo, path, outcome, stage, reason, detail FROM ledger WHERE skill_id = ?"
_FILES = "SELECT * EXCLUDE (skill_id) FROM {} WHERE skill_id = $id ORDER BY path <> $first, path"


def list_files(database: Database, skill_id: str) -> list[File]:
    """Return the SKILL.md, then its bundle."""
    found = database.dicts(_FATE, [skill_id])
    if not found:
        raise UsageError(f"{skill_id} is not a skill of release {database.release.name}")
    skill, place = found[0], f"{found[0]['repo']}/{found[0]['path']}"
    if skill["stage"] == "deny":
        raise UsageError(f"{place} was taken down ({skill['reason']}), so its files are not shown")
    if skill["outcome"] != "released" and not database.has_private_side:
        raise UsageError(
            f"{place} was not released ({skill['stage']}: {skill['reason']}), "
            "and its files are on the warehouse's private side, which is not here"
        )
    asked = {"id": skill_id, "first": skill["path"].rpartition("/")[2]}
    rows = database.dicts(_FILES.format(database.scan("files")), asked)
    if not rows:
        raise UsageError(f"no file of {place} was fetched: {skill['detail']}")
    return [File(**row) for row in rows]


def file_bytes(database: Database, file: File) -> bytes:
    """Return one of `list_files` exactly as it was fetched."""
    if file.sha256 is None:
        raise UsageError(f"{file.path} was not stored: {file.problem}")
    layout = database.release.layout
    if layout and (data := blobs.find(layout, file.sha256, file.pack)) is not None:
        return data
    for row in database.dicts("SELECT content FROM blobs WHERE sha256 = ?", [file.sha256]):
        data = bytes(row["content"] or b"")
        if hashlib.sha256(data).hexdigest() != file.sha256:
            raise RunError(f"{file.path} has been altered: run `skillmill verify`")
        return data
    raise UsageError(
        f"{file.path} is no longer in the warehouse: it was pruned or damaged, "
        "and the next build fetches it again"
    )
