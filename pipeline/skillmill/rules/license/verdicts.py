"""Weighs one skill's evidence under a policy."""

import posixpath
from collections.abc import Mapping
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Literal

from skillmill.rules.license import catalog, expressions, pointers, wording
from skillmill.rules.license.evidence import Evidence, Exhibit
from skillmill.rules.license.fields import Reading, read_declaration
from skillmill.rules.license.policy import Policy

Status = Literal["allowed", "restricted", "unresolved", "none"]
Kind = Literal["field", "file", "bundled", "site", "override", "origin", "notice"]


class Reason(StrEnum):
    NONE = "no_license"
    UNRESOLVED = "license_unresolved"
    RESTRICTED = "license_restricted"
    DENIED = "license_denied"
    COPY = "restricted_origin"


@dataclass(frozen=True, slots=True)
class Piece:
    """The `evidence` struct of the release. One with no status is recorded and does not count."""

    kind: Kind
    path: str | None = None
    sha256: str | None = None
    license: str | None = None
    status: Status | None = None
    note: str | None = None


@dataclass(frozen=True, slots=True)
class Verdict:
    license: str | None
    status: Status
    reason: Reason | None
    detail: str | None
    own: bool
    """The restriction is in the skill's field, or in a file in its folder."""
    pieces: tuple[Piece, ...]


def weigh(evidence: Evidence, readings: Mapping[str, Reading], policy: Policy) -> Verdict:
    """Every piece of evidence must be allowed, and one must cover the skill itself."""
    pieces = []
    field = Reading()
    if evidence.field:
        field = read_declaration(evidence.field)
        if missing := [name for name, path in evidence.targets.items() if path is None]:
            field = replace(field, doubt=f"points to {missing[0]}, which is not there")
        elif not field.license and not evidence.targets:
            field = replace(field, doubt=field.doubt or "names no licence that can be identified")
        pieces.append(_piece(Piece("field", note=wording.quote(evidence.field)), field, policy))
    if evidence.site:
        site = read_declaration(evidence.site)
        if site.pointers:
            site = replace(site, doubt="points to a file that was not fetched")
        pieces.append(_piece(Piece("site", note=wording.quote(evidence.site)), site, policy))

    files = _files_that_count(evidence, readings)
    passed_over = _passed_over(files, field, evidence)
    for file, reading in files.items():
        piece = Piece("bundled" if file.role == "bundled" else "file", file.path, file.sha256)
        if file in passed_over:
            pieces.append(replace(piece, license=reading.license, note="the field picks another"))
        else:
            pieces.append(_piece(piece, reading, policy))
    pieces += [Piece("notice", f.path, f.sha256) for f in evidence.files if f.role == "notice"]
    return _verdict(pieces, {file.path for file in files if file.role == "own"}, policy)


def overrule(verdict: Verdict, license: str, reason: str, policy: Policy) -> Verdict:
    """Put the user's ruling in place of the evidence, which stays on record."""
    ruling = _piece(Piece("override", note=reason), Reading(license), policy)
    return _verdict([ruling, *(replace(p, status=None) for p in verdict.pieces)], set(), policy)


def _verdict(pieces: list[Piece], own_paths: set[str], policy: Policy) -> Verdict:
    license = expressions.all_of(piece.license for piece in pieces if piece.status)
    restricted = [piece for piece in pieces if piece.status == "restricted"]
    unresolved = [piece for piece in pieces if piece.status == "unresolved"]
    own = any(p.kind in ("field", "override") or p.path in own_paths for p in restricted)

    def verdict(status: Status, reason: Reason | None, detail: str | None) -> Verdict:
        return Verdict(license, status, reason, detail, own, tuple(pieces))

    if restricted:
        reason = Reason.DENIED if license and policy.denies(license) else Reason.RESTRICTED
        return verdict("restricted", reason, _describe(restricted[0]))
    if unresolved:
        return verdict("unresolved", Reason.UNRESOLVED, _describe(unresolved[0]))
    if any(piece.status and piece.license and piece.kind != "bundled" for piece in pieces):
        return verdict("allowed", None, None)
    if any(piece.status and piece.kind != "bundled" for piece in pieces):
        return verdict("unresolved", Reason.UNRESOLVED, "its evidence only points to other files")
    license = None
    return verdict("none", Reason.NONE, "no license field, and no licence file that covers it")


def _piece(piece: Piece, reading: Reading, policy: Policy) -> Piece:
    status: Status = "unresolved" if reading.doubt else "allowed"
    finding = reading.doubt
    if reading.license and not policy.allows(reading.license):
        status, finding = "restricted", policy.objection(reading.license)
        if reading.restriction and piece.path:
            finding += f": {reading.restriction}"
    separator = ": " if status == "restricted" else " "
    note = separator.join(filter(None, (piece.note, finding))) or None
    return replace(piece, license=reading.license, status=status, note=note)


def _describe(piece: Piece) -> str:
    if piece.path:
        return f"{piece.path}{':' if piece.status == 'restricted' else ''} {piece.note}"
    subject = {"field": "the license field", "site": "the site's licence"}
    return f"{subject.get(piece.kind, 'overridden:')} {piece.note}"


def _files_that_count(
    evidence: Evidence, readings: Mapping[str, Reading]
) -> dict[Exhibit, Reading]:
    """Read the nearest and the bundled files, and any that they or the field point to."""
    by_path = {file.path: file for file in evidence.files if file.role != "notice"}
    targets = evidence.targets.values()
    queue = [file for file in by_path.values() if file.role != "spare" or file.path in targets]
    found: dict[Exhibit, Reading] = {}
    for file in queue:
        if file.sha256 is None:
            found[file] = Reading(doubt=f"could not be read ({file.problem})")
            continue
        found[file] = reading = readings[file.sha256]
        for name in reading.pointers:
            others = by_path.keys() - {file.path}
            target = pointers.resolve(name, posixpath.dirname(file.path), others)
            if target is None:
                found[file] = replace(reading, doubt=f"points to {name}, which is not there")
            elif by_path[target] not in queue:
                queue.append(by_path[target])
    return found


def _passed_over(
    files: Mapping[Exhibit, Reading], field: Reading, evidence: Evidence
) -> set[Exhibit]:
    """Of licence files side by side, return those that the field chooses against.

    Only a published licence is an alternative. Terms of the author's own may be an addition.
    """
    nearest = {file: read for file, read in files.items() if file.role in ("own", "inherited")}
    if len(nearest) < 2 or field.doubt or any(read.pointers for read in nearest.values()):
        return set()
    named = expressions.ids(field.license)
    pointed = {file for file in nearest if file.path in evidence.targets.values()}
    picked = pointed or {
        file
        for file, read in nearest.items()
        if read.license and not read.doubt and _same(expressions.ids(read.license), named)
    }
    if not picked:
        return set()
    alternatives = {file for file, read in nearest.items() if _is_published(read)}
    if not pointed and " OR " in (field.license or "") and len(picked) > 1:
        # The field offers a choice between these files, so its own status speaks for them.
        return alternatives
    return alternatives - picked


def _same(held: frozenset[str], named: frozenset[str]) -> bool:
    """A file has no way to tell GPL-3.0-only from GPL-3.0-or-later."""
    return held <= named | {one.replace("-or-later", "-only") for one in named}


def _is_published(reading: Reading) -> bool:
    found = [catalog.find(license_id) for license_id in expressions.ids(reading.license)]
    return bool(found) and not reading.doubt and all(one and one.name for one in found)
