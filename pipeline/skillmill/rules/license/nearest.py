"""Which of the licence files around a skill count."""

import posixpath
from collections.abc import Collection, Mapping
from dataclasses import replace

from skillmill.core.legal_files import may_be_page
from skillmill.rules.license import catalog, expressions, pointers
from skillmill.rules.license.evidence import Evidence, Exhibit
from skillmill.rules.license.fields import Reading

Files = dict[Exhibit, Reading]


def read_files(evidence: Evidence, readings: Mapping[str, Reading]) -> Files:
    """Return every licence file, less bare copyright lines and pages about licences."""
    files = {
        file: readings[file.sha256]
        if file.sha256
        else Reading(doubt=f"could not be read ({file.problem})")
        for file in evidence.files
        if file.role != "notice"
    }
    terms = {f.height for f, read in files.items() if f.role == "license" and read.form == "terms"}

    def is_evidence(file: Exhibit, reading: Reading) -> bool:
        if file.path in evidence.targets.values() or reading.form == "terms":
            return True
        if reading.form == "page":
            return not may_be_page(file.path)
        # As the whole of a folder's one LICENSE, "All rights reserved" is meant.
        named = posixpath.basename(file.path).lower().startswith("copyright")
        accompanies = file.role == "license" and file.height in terms
        return bool(reading.license) and not named and not accompanies

    return {file: reading for file, reading in files.items() if is_evidence(file, reading)}


def nearest_height(files: Files) -> int | None:
    return min((file.height for file in files if file.role == "license"), default=None)


def that_count(files: Files, targets: Collection[str | None]) -> Files:
    """Return the nearest and the bundled files, the targets, and any file that they point to."""
    by_path = {file.path: file for file in files}
    nearest = ("license", nearest_height(files))
    queue = [
        file
        for file in files
        if file.role == "bundled" or (file.role, file.height) == nearest or file.path in targets
    ]
    found: Files = {}
    for file in queue:
        found[file] = reading = files[file]
        for name in reading.pointers:
            others = by_path.keys() - {file.path}
            target = pointers.resolve(name, posixpath.dirname(file.path), others)
            if target is None:
                found[file] = replace(reading, doubt=pointers.missing(name))
            elif by_path[target] not in queue:
                queue.append(by_path[target])
    return found


def passed_over(files: Files, field: Reading, targets: Collection[str | None]) -> set[Exhibit]:
    """Of licence files side by side, return those that the field, or a note among them, sets aside.

    Only a published licence is an alternative. Terms of the author's own may be an addition.
    """
    place = ("license", nearest_height(files))
    nearest = {file: read for file, read in files.items() if (file.role, file.height) == place}
    notes = {f for f, read in nearest.items() if " OR " in (read.license or "") and not read.doubt}
    if notes and not field.license and not targets:
        offered = expressions.ids(nearest[min(notes)].license)
        return {file for file in nearest.keys() - notes if _is_among(nearest[file], offered)}
    if len(nearest) < 2 or field.doubt or any(read.pointers for read in nearest.values()):
        return set()
    pointed = {file for file in nearest if file.path in targets}
    named = expressions.ids(field.license)
    picked = pointed or {file for file, read in nearest.items() if _is_among(read, named)}
    if not picked:
        return set()
    alternatives = {file for file, read in nearest.items() if _is_published(read)}
    if not pointed and " OR " in (field.license or "") and len(picked) > 1:
        # The field offers a choice between these files, so its own status speaks for them.
        return alternatives
    return alternatives - picked


def _is_among(reading: Reading, named: frozenset[str]) -> bool:
    """A file has no way to tell GPL-3.0-only from GPL-3.0-or-later."""
    held = expressions.ids(reading.license)
    named |= {one.replace("-or-later", "-only") for one in named}
    return bool(held) and not reading.doubt and held <= named


def _is_published(reading: Reading) -> bool:
    found = [catalog.find(license_id) for license_id in expressions.ids(reading.license)]
    return bool(found) and not reading.doubt and all(one and one.name for one in found)
