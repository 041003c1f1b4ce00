"""What each tab of a skill's page draws, by the names that its template uses."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import islice
from typing import Any, NamedTuple

from skillmill.core.errors import UsageError
from skillmill.core.records import File
from skillmill.review import evidence
from skillmill.review.evidence import Row
from skillmill.review.site import diffs, markdown
from skillmill.review.site.folders import Folder
from skillmill.review.site.passages import Line, part_of
from skillmill.rules.license.remedies import remedy
from skillmill.rules.safety.credentials import redact

LINES_A_PAGE = 1_500
_MOST_FILE_DIFFS = 10
_MOST_LICENCE_TEXTS = 8
_LICENCE_CHARS = 50_000

Context = dict[str, Any]


class Visit(NamedTuple):
    folder: Folder
    findings: Sequence[Row]
    other: str | None
    """The member of its cluster to compare it with."""
    file: int
    page: int
    link: Callable[..., str]
    """Gives the address of this skill's page, with the parameters that it is given."""

    def file_links(self) -> dict[str, str]:
        """A file is known by its number, since even a name can hold a credential."""
        base = self.link(tab="files")
        return {path: f"{base}&file={at}" for at, path in enumerate(self.folder.files, 1)}


def body(visit: Visit) -> Context:
    if (document := visit.folder.document()) is None:
        return files(visit) | {"fields": None}
    # A field's name can be all that shows its value to be a credential.
    fields = [
        redact(f"{key}: {_as_text(value)}").partition(": ")
        for key, value in document.front_matter.items()
        if key not in ("name", "description")
    ]
    return {"fields": fields, "body": markdown.render(document.body, visit.file_links())}


def _as_text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def findings(visit: Visit) -> Context:
    links = visit.file_links()
    return {
        "quoted": [{**one, **_context(visit.folder, one, links)} for one in visit.findings],
        "not_scanned": evidence.why_not_scanned(visit.folder.database),
    }


def _context(folder: Folder, finding: Row, links: Mapping[str, str]) -> Context:
    file = folder.files.get(finding["file"])
    found = folder.read(file) if file else ""
    if isinstance(found, str) or (part := part_of(finding, found)) is None:
        return {"lines": [], "member": "", "url": None}
    mark = part.find(finding)
    position = part.line_of(mark.start) + sum(len(one.lines) for one in found[: found.index(part)])
    url = f"{links[finding['file']]}&page={position // LINES_A_PAGE + 1}#L{position + 1}"
    return {"lines": part.around(mark), "member": part.name, "url": url}


def files(visit: Visit) -> Context:
    """An archive's members follow each other, and all are paged as one text."""
    folder = visit.folder
    if folder.problem:
        return {"file": None}
    if visit.file > len(folder.files):
        raise UsageError(f"the skill has no file number {visit.file}")
    file = list(folder.files.values())[visit.file - 1]
    found = folder.read(file)
    parts = [] if isinstance(found, str) else found
    here = [(part_of(one, parts), one) for one in visit.findings if one["file"] == file.path]
    marks = {part: [part.find(one) for owner, one in here if owner is part] for part in parts}
    places = enumerate(((part, at) for part in parts for at in range(len(part.lines))), 1)
    shown: dict[str, dict[int, Line]] = {}
    start = (visit.page - 1) * LINES_A_PAGE
    for position, (part, at) in islice(places, start, start + LINES_A_PAGE):
        shown.setdefault(part.name, {})[position] = part.line(at, marks[part])
    risks = {one["file"]: one["risk"] or "caution" for one in reversed(visit.findings)}
    released = evidence.one(folder.database, "missing_files", "skills", folder.skill["skill_id"])
    return {
        "file": file,
        "listed": sorted(folder.files.values(), key=lambda each: each.path not in risks),
        "risks": risks,
        "shown": shown,
        "unshown": None if parts else found,
        "pages": -(-sum(len(part.lines) for part in parts) // LINES_A_PAGE),
        "links": visit.file_links(),
        "missing": released.get("missing_files") or (),
    }


def licence(visit: Visit) -> Context:
    folder, skill = visit.folder, visit.folder.skill
    stored = folder.database.scan("ledger")  # the listing does not hold this column in memory
    row = evidence.one(folder.database, "license_evidence", stored, skill["skill_id"])
    pieces = row["license_evidence"] or []
    texts = {}
    for piece in pieces[:_MOST_LICENCE_TEXTS] if not folder.problem else ():
        if piece["sha256"] and piece["path"]:
            found = folder.read(File(piece["path"], piece["sha256"], 0, 0o100644))
            if not isinstance(found, str):
                texts[piece["sha256"]] = found[0].text[:_LICENCE_CHARS]
    return {
        "pieces": sorted(pieces, key=lambda piece: piece["status"] in ("allowed", None)),
        "texts": texts,
        "remedy": remedy(skill["reason"], skill["tier"], pieces),
    }


def cluster(visit: Visit) -> Context:
    if visit.other is None:
        return {}
    theirs = Folder(visit.folder.database, visit.other)
    return {
        "theirs": theirs.skill,
        "uncompared": visit.folder.problem or theirs.problem,
        "differences": list(_differences(theirs, visit.folder)),
    }


def _differences(theirs: Folder, ours: Folder) -> Iterator[tuple[str, str, list[diffs.Row]]]:
    """Yield a path, how it differs, and the lines that do."""
    if theirs.problem or ours.problem:
        return
    (_, *their_paths), (main, *our_paths) = theirs.files, ours.files
    if (old := theirs.document()) and (new := ours.document()):
        rows = diffs.diff(evidence.comparable(*old), evidence.comparable(*new))
        yield main, "differs" if rows else "reads the same", rows
    else:
        yield main, "is no longer in the warehouse", []
    shared = sorted({*their_paths} & {*our_paths})
    changed = [path for path in shared if theirs.files[path] != ours.files[path]]
    for number, path in enumerate(changed):
        compared = (_lines(theirs, path), _lines(ours, path)) if number < _MOST_FILE_DIFFS else None
        yield path, "differs", diffs.diff(*compared) if compared else []
    yield from ((path, "only in this skill", []) for path in our_paths if path not in theirs.files)
    yield from ((path, "only in the other", []) for path in their_paths if path not in ours.files)


def _lines(folder: Folder, path: str) -> list[str]:
    found = folder.read(folder.files[path])
    return [] if isinstance(found, str) else [line for part in found for line in part.lines]


TABS: dict[str, Callable[[Visit], Context]] = {
    "body": body,
    "findings": findings,
    "files": files,
    "licence": licence,
    "cluster": cluster,
}
