"""Gathers a skill's licence evidence while it is parsed, without reading any of it."""

import json
import posixpath
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple

from skillmill.core.legal_files import (
    is_legal_file,
    is_license_file,
    is_notice_file,
    is_third_party,
)
from skillmill.core.records import File, Folder, Tier
from skillmill.rules.license import pointers
from skillmill.rules.license.fields import MAX_CHARS, is_evidence
from skillmill.rules.license.wording import plain

Role = Literal["own", "inherited", "bundled", "spare", "notice"]
"""`own` and `inherited` are the nearest licence files, in the skill's folder or above it. `bundled`
ones cover a part of the bundle. A `spare` one counts only if something points to it."""


NOTHING = "[null,null,[],{}]"
"""What `collect` gives for a skill with no evidence."""


class Exhibit(NamedTuple):
    role: Role
    path: str
    """Within the repository."""
    sha256: str | None
    problem: str | None


@dataclass(frozen=True, slots=True)
class Evidence:
    field: str | None
    site: str | None
    files: tuple[Exhibit, ...]
    targets: dict[str, str | None]
    """The path of each file that the field points to, or None if it is not there."""


def collect(folder: Folder, field: str | None, tier: Tier, site_license: str | None) -> str:
    """Return the evidence as JSON. Skills that share their evidence get the same string."""
    home = posixpath.dirname(folder.path)
    # An aggregator's root licence does not cover what it copied.
    above = [f for f in folder.inherited if "/" in f.path or tier != "aggregator"]
    above = [f for f in above if is_legal_file(f.path) and not f.path.startswith("../")]
    files = list(_legal_files(home, folder.files[1:], above))

    field = field[: MAX_CHARS + 1] if field and is_evidence(field) else None
    targets = {}
    if field and (names := pointers.take_pointers(plain(field).strip())[0]):
        reachable = {posixpath.join(home, file.path): file for file in folder.files[1:]}
        reachable |= {file.path: file for file in above}
        targets = {name: pointers.resolve(name, home, reachable) for name in names}
        listed = {file.path for file in files if file.role != "notice"}
        for path in sorted({path for path in targets.values() if path} - listed):
            role: Role = "own" if posixpath.dirname(path) == home else "spare"
            files.append(_exhibit(role, path, reachable[path]))
    site = site_license if is_evidence(site_license or "") else None
    return json.dumps([field, site, files, targets], separators=(",", ":"))


def decode(collected: str) -> Evidence:
    field, site, files, targets = json.loads(collected)
    return Evidence(field, site, tuple(Exhibit(*file) for file in files), targets)


def digests(collected: str) -> list[str]:
    """Return the SHA-256 of each text that must be identified to assess this evidence."""
    return [f.sha256 for f in decode(collected).files if f.sha256 and f.role != "notice"]


def _legal_files(home: str, bundle: tuple[File, ...], above: list[File]) -> Iterator[Exhibit]:
    has_own = False
    for file in sorted(bundle, key=lambda file: file.path):
        if is_license_file(file.path):
            own = "/" not in file.path and not is_third_party(file.path)
            has_own |= own
            yield _exhibit("own" if own else "bundled", posixpath.join(home, file.path), file)
        elif is_notice_file(file.path):
            yield _exhibit("notice", posixpath.join(home, file.path), file)

    licenses = {f.path for f in above if is_license_file(f.path) and not is_third_party(f.path)}
    closest = None if has_own else max((path.count("/") for path in licenses), default=None)
    for file in sorted(above, key=lambda file: file.path):
        if file.path not in licenses:
            yield _exhibit("notice", file.path, file)
        else:
            role: Role = "inherited" if file.path.count("/") == closest else "spare"
            yield _exhibit(role, file.path, file)


def _exhibit(role: Role, path: str, file: File) -> Exhibit:
    return Exhibit(role, path, file.sha256, file.problem)
