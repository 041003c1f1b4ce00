"""Gathers a skill's licence evidence while it is parsed. Licence files are identified later."""

import json
import posixpath
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from skillmill.core.legal_files import (
    covered_folder,
    is_font_license,
    is_legal_file,
    is_license_file,
    is_notice_file,
    is_third_party,
)
from skillmill.core.provenance import is_by_agent
from skillmill.core.records import File, Folder, Tier
from skillmill.rules.license import pointers
from skillmill.rules.license.fields import MAX_CHARS, is_evidence
from skillmill.rules.license.imports import imported_restrictions
from skillmill.rules.license.statements import Load, Placed, Statement, statements
from skillmill.rules.license.wording import plain

NOTHING = "[null,null,[],{},[]]"
"""What `collect` gives for a skill with no evidence."""


class Exhibit(NamedTuple):
    role: str
    """A `license` file speaks for the skill's folder or one above it, and a `bundled` one for a
    part of the bundle. A `spare` one counts only if something points to it. Or it is a `notice`."""
    path: str
    """Within the repository."""
    sha256: str | None
    problem: str | None
    height: int
    """How many folders above the skill's own it stands."""


@dataclass(frozen=True, slots=True)
class Evidence:
    field: str | None
    site: str | None
    files: tuple[Exhibit, ...]
    targets: dict[str, str | None]
    """The path of each file that the field points to, or None if it is not there."""
    statements: tuple[Statement, ...]
    column: str | None = None
    """What the licence column of its table says."""


def collect(
    folder: Folder, field: str | None, tier: Tier, site_license: str | None, load: Load
) -> str:
    """Return the evidence as JSON. Skills that share their evidence get the same string."""
    home = posixpath.dirname(folder.path)
    bundle = {posixpath.join(home, file.path): file for file in folder.files[1:]}
    placed = sorted(_placed(folder, tier), key=lambda one: one.path)
    if is_by_agent(folder.files):
        # An agent has no rights to grant. What it wrote counts only beside its owner's licence.
        placed = [one for one in placed if one.height]
        if not any(is_license_file(one.path) for one in placed):
            return NOTHING
    files = list(_legal_files(bundle, placed))

    field = field[: MAX_CHARS + 1] if field and is_evidence(field) else None
    targets = {}
    if field and (names := pointers.take_pointers(plain(field).strip())[0]):
        reachable = bundle | {one.path: one.file for one in placed if is_legal_file(one.path)}
        targets = {name: pointers.resolve(name, home, reachable) for name in names}
        listed = {file.path for file in files if file.role != "notice"}
        for path in sorted({path for path in targets.values() if path} - listed):
            role = "license" if posixpath.dirname(path) == home else "spare"
            files.append(_exhibit(role, path, reachable[path]))
    site = site_license if is_evidence(site_license or "") else None
    said = statements(folder.path, folder.files, placed, load)
    linked = [file for file in folder.inherited if not _stands_above(file.path, folder.path)]
    said += imported_restrictions(home, bundle, linked, load)
    column = [folder.stated_license] if is_evidence(folder.stated_license or "") else []
    return json.dumps([field, site, files, targets, said, *column], separators=(",", ":"))


def decode(collected: str) -> Evidence:
    field, site, files, targets, said, *column = json.loads(collected)
    exhibits = tuple(Exhibit(*file) for file in files)
    return Evidence(field, site, exhibits, targets, tuple(Statement(*one) for one in said), *column)


def digests(collected: str) -> list[str]:
    """Return the SHA-256 of each text that must be identified to assess this evidence."""
    return [f.sha256 for f in decode(collected).files if f.sha256 and f.role != "notice"]


def _placed(folder: Folder, tier: Tier) -> Iterator[Placed]:
    home = posixpath.dirname(folder.path)
    for file in folder.files[1:]:
        if covered_folder(file.path) == "":
            yield Placed(posixpath.join(home, file.path), file, 0)
    depth = folder.path.count("/")
    for file in folder.inherited:
        if not _stands_above(file.path, folder.path):
            continue
        steps = (covered_folder(file.path) or "").split("/")[:-1]
        level = len(steps) - 2 * steps.count("..")
        # What an aggregator says at its root does not cover what it copied.
        if level > 0 or tier != "aggregator":
            yield Placed(file.path, file, depth - level)


def _stands_above(path: str, skill: str) -> bool:
    covered = covered_folder(path)
    return covered is not None and ("../" in covered or skill.startswith(covered))


def _legal_files(bundle: dict[str, File], placed: Sequence[Placed]) -> Iterator[Exhibit]:
    own = {one.path for one in placed if not one.height and not _is_of_a_part(one.path)}
    for path, file in sorted(bundle.items()):
        if is_license_file(file.path):
            yield _exhibit("license" if path in own else "bundled", path, file)
        elif is_notice_file(file.path):
            yield _exhibit("notice", path, file)
    for path, file, height in placed:
        if path not in bundle and is_legal_file(path):
            role = "license" if is_license_file(path) and not _is_of_a_part(path) else "notice"
            yield _exhibit(role, path, file, height)


def _is_of_a_part(path: str) -> bool:
    return is_third_party(path) or is_font_license(path)


def _exhibit(role: str, path: str, file: File, height: int = 0) -> Exhibit:
    return Exhibit(role, path, file.sha256, file.problem, height)
