"""Restrictions that come with what a bundle takes in: nested skills, archives, links' targets."""

import posixpath
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress

from skillmill.core.legal_files import covered_folder
from skillmill.core.records import File
from skillmill.rules.license import expressions, wording
from skillmill.rules.license.fields import read_declaration
from skillmill.rules.license.statements import Load, Placed, Statement, statements
from skillmill.rules.parse.codes import Rejection
from skillmill.rules.parse.skill import parse_document


def imported_restrictions(
    home: str, bundle: Mapping[str, File], linked: Sequence[File], load: Load
) -> Iterator[Statement]:
    """`linked` has the READMEs, manifests and SKILL.md files that stand over a link's target."""
    homes = {path: path[: path.rfind("/") + 1] for path in bundle if _is_skill(path)}
    above = {folder for path in homes for folder in _folders_below(home, path)}
    # Only an archive is both a file and a folder.
    nested = above | {f"{path}/" for path in bundle}
    documents = {file.path: file for file in linked} | {
        path: file
        for path, file in bundle.items()
        if homes.get(path, covered_folder(path)) in nested
    }
    for path, file in sorted(documents.items()):
        if _is_skill(path):
            said = [*_field(path, file, load), *statements(path, [file], [], load)]
        else:
            stand_in = File("SKILL.md", None, 0, file.mode)
            place = posixpath.join(covered_folder(path) or "", stand_in.path)
            said = statements(place, [stand_in], [Placed(path, file, 0)], load)
        for one in said:
            if one.license and not expressions.is_permissive(one.license):
                yield one._replace(force="borrowed", doubt=None, pointers=())


def _field(path: str, file: File, load: Load) -> Iterator[Statement]:
    with suppress(Rejection):
        if file.sha256 and (field := parse_document(load(file.sha256), path, "").license_field):
            license = read_declaration(field).license
            yield Statement("body", "borrowed", path, file.sha256, 0, wording.quote(field), license)


def _folders_below(home: str, path: str) -> Iterator[str]:
    return (path[: at + 1] for at in range(len(home) + 1, len(path)) if path[at] == "/")


def _is_skill(path: str) -> bool:
    return posixpath.basename(path).lower() == "skill.md"
