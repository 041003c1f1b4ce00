"""Weighs one skill's evidence under a policy."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Literal

from skillmill.core.legal_files import covered_folder, may_be_page
from skillmill.rules.license import expressions, nearest, pointers, wording
from skillmill.rules.license.evidence import Evidence, Exhibit
from skillmill.rules.license.fields import Reading, loose_family, read_declaration
from skillmill.rules.license.nearest import Files
from skillmill.rules.license.policy import Policy
from skillmill.rules.license.statements import Statement

Status = Literal["allowed", "restricted", "unresolved", "none"]
Kind = Literal[
    "field",
    "file",
    "bundled",
    "manifest",
    "tag",
    "readme",
    "body",
    "site",
    "column",
    "override",
    "origin",
    "notice",
]

_PLAIN_FILE = re.compile(r"(?i)(?:\./)?licen[cs]e(?:\.md|\.txt)?")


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
    """The restriction is in the skill's field or body, or in a file in its folder."""
    pieces: tuple[Piece, ...]


def weigh(evidence: Evidence, readings: Mapping[str, Reading], policy: Policy) -> Verdict:
    """Every piece of evidence must be allowed, and one must cover the skill itself."""
    files = nearest.read_files(evidence, readings)
    pieces = []
    field = Reading()
    if evidence.field:
        field = _completed(read_declaration(evidence.field), evidence.field, files, 0)
        field = _with_targets(field, evidence.targets)
        pieces.append(_piece(Piece("field", note=wording.quote(evidence.field)), field, policy))
    if evidence.site:
        pieces.append(_hearsay("site", evidence.site, policy))
    if evidence.column:
        pieces.append(_hearsay("column", evidence.column, policy))

    targets = set(evidence.targets.values())
    parts: list[Piece] = []
    last_resort: list[Piece] = []
    for one in evidence.statements:
        if one.force in ("covers", "part", "borrowed"):
            reading, pointed = _read(one, files)
            piece = _piece(Piece(one.kind, one.path, one.sha256, note=one.quote), reading, policy)
            if one.force != "covers":
                (last_resort if one.force == "part" else parts).append(_unless_font(piece, policy))
                continue
            pieces.append(piece)
            targets |= pointed

    counted = nearest.that_count(files, targets)
    passed_over = nearest.passed_over(counted, field, evidence.targets.values())
    for file, reading in counted.items():
        piece = Piece("bundled" if file.role == "bundled" else "file", file.path, file.sha256)
        if file.role == "bundled":
            parts.append(_unless_font(_piece(piece, reading, policy), policy))
        elif file in passed_over:
            pieces.append(replace(piece, license=reading.license, note="another is picked"))
        else:
            pieces.append(_piece(piece, reading, policy))
    if not pieces:
        pieces += _readme_grants(evidence, files, policy)
    (parts if any(piece.status for piece in pieces) else pieces).extend(last_resort)
    parts += _restrictions(evidence, files, policy)
    parts += [Piece("notice", f.path, f.sha256) for f in _notices(evidence, files)]
    own = {file.path for file in counted if (file.role, file.height) == ("license", 0)}
    whole = (one for one in evidence.statements if one.force not in ("part", "borrowed"))
    own |= {one.path for one in whole if not one.height}
    return _verdict(pieces, parts, own, policy)


def overrule(verdict: Verdict, license: str, reason: str, policy: Policy) -> Verdict:
    """Put the user's ruling in place of the evidence, which stays on record."""
    ruling = _piece(Piece("override", note=reason), Reading(license), policy)
    return _verdict([ruling], [replace(p, status=None) for p in verdict.pieces], set(), policy)


def _verdict(
    covering: list[Piece], rest: list[Piece], own_paths: set[str], policy: Policy
) -> Verdict:
    pieces = covering + rest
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
    if any(piece.status and piece.license for piece in covering):
        return verdict("allowed", None, None)
    if any(piece.status for piece in covering):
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


def _hearsay(kind: Kind, text: str, policy: Policy) -> Piece:
    """What is declared of a skill by whoever passes it on."""
    reading = read_declaration(text)
    if reading.pointers:
        reading = replace(reading, doubt="points to a file that was not fetched")
    return _piece(Piece(kind, note=wording.quote(text)), reading, policy)


def _describe(piece: Piece) -> str:
    if piece.path:
        quoted = piece.status == "restricted" or (piece.note or "").startswith('"')
        return f"{piece.path}{':' if quoted else ''} {piece.note}"
    subject = {
        "field": "the license field",
        "site": "the site's licence",
        "column": "the table's licence column",
    }
    return f"{subject.get(piece.kind, 'overridden:')} {piece.note}"


def _completed(reading: Reading, text: str, files: Files, height: int) -> Reading:
    """Resolve a loose name, such as "BSD", by that licence's text in the same folder."""
    family = loose_family(text) if not reading.license else None
    held = {
        read.license
        for file, read in files.items()
        if (file.role, file.height) == ("license", height) and not read.doubt
        if family and read.license and re.fullmatch(rf"{family}(?:-\S+)?", read.license, re.I)
    }
    return replace(reading, license=held.pop(), doubt=None) if len(held) == 1 else reading


def _with_targets(reading: Reading, targets: Mapping[str, str | None]) -> Reading:
    if missing := [name for name, path in targets.items() if path is None]:
        return replace(reading, doubt=pointers.missing(missing[0]))
    return reading


def _read(statement: Statement, files: Files) -> tuple[Reading, set[str | None]]:
    """Return what a statement says, and the files that it points to."""
    folder = (covered_folder(statement.path) or "").rstrip("/")
    paths = [file.path for file in files]
    targets = {name: pointers.resolve(name, folder, paths) for name in statement.pointers}
    reading = Reading(statement.license, statement.doubt)
    reading = _completed(reading, statement.quote or "", files, statement.height)
    return _with_targets(reading, targets), set(targets.values())


def _readme_grants(evidence: Evidence, files: Files, policy: Policy) -> Iterator[Piece]:
    """The nearest licence section counts if it names a licence. Its translations must agree."""
    sections = [one for one in evidence.statements if one.force == "fallback"]
    named = [one for one in sections if one.license]
    echoes = [one for one in evidence.statements if one.force == "echo" and named]
    for one in named + echoes or sections:
        piece = Piece(one.kind, one.path, one.sha256, one.license, note=one.quote)
        # At a root, "MIT, see LICENSE" means a file that was never added. Deeper down it is
        # nearly always a copy that left the file behind, and the copyright notice with it.
        at_root = "/" not in one.path.replace("../", "")
        needed = [name for name in one.pointers if not (at_root and _PLAIN_FILE.fullmatch(name))]
        reading, _ = _read(one._replace(pointers=needed), files)
        if len({other.license for other in named}) > 1:
            reading = replace(reading, doubt="names another licence than its translation does")
        yield _piece(piece, reading, policy) if named and policy.readmes else piece


def _restrictions(evidence: Evidence, files: Files, policy: Policy) -> Iterator[Piece]:
    """A README gives way to a nearer licence file, as the licence file beside it would.

    It does not if it names this skill, or restricts the skills beyond what that file says.
    """
    height = nearest.nearest_height(files)
    for one in evidence.statements:
        beside = [read.license for file, read in files.items() if file.height == one.height]
        repeats = not all(expressions.is_permissive(license) for license in beside if license)
        near = height is None or one.height <= height
        if one.force == "named" or (one.force == "skills" and not repeats):
            near = True
        if near and one.force in ("named", "skills", "work"):
            reading = Reading(one.license, one.doubt, one.quote)
            yield _piece(Piece(one.kind, one.path, one.sha256), reading, policy)


def _notices(evidence: Evidence, files: Files) -> list[Exhibit]:
    """NOTICE files travel with a skill, and so does a file with just a copyright line."""
    aside = [f for f in evidence.files if f not in files and not may_be_page(f.path)]
    return [file for file in evidence.files if file.role == "notice" or file in aside]


def _unless_font(piece: Piece, policy: Policy) -> Piece:
    fonts = piece.license and re.fullmatch(r"OFL-\S+", piece.license)
    if fonts and not policy.denies(fonts[0]):
        return replace(piece, status=None, note="covers a font, and ships with it")
    return piece
