"""Keeping a folder in step with a release.

The whole export is first written aside, and then compared with the folder and its record. The
record is saved before anything moves and again after, and each file moves in one step. So a run
that is killed leaves only files that the next run knows, and the user's are never moved at all.
"""

import shutil
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import filelock

from skillmill.core.errors import UsageError
from skillmill.deliver import trees
from skillmill.deliver.changes import Change, Place, describe
from skillmill.deliver.files import list_files, write_files
from skillmill.deliver.indexes import Listing, read_listing
from skillmill.deliver.layouts import Layout, Listed, json_bytes
from skillmill.deliver.notes import note_written
from skillmill.deliver.record import RECORD, Choice, Record, Written, read_record
from skillmill.deliver.steps import plan_step, under_way
from skillmill.deliver.subsets import Chosen, read_chosen
from skillmill.warehouse.database import Database

_WORK = ".skillmill-work"


@dataclass(frozen=True)
class Synced:
    changes: list[Change]
    unchanged: int
    in_step: bool
    """Whether the folder already was. An edit matters only if it holds a change back."""
    lingering: list[Path]
    """Skills that should have gone, and were kept for their edits."""


def sync(
    database: Database,
    ids: Sequence[str],
    choice: Choice,
    folder: Path,
    layout: Layout,
    *,
    force: bool = False,
    dry_run: bool = False,
) -> Synced:
    """Make `folder` hold these skills, and no others that an earlier sync wrote."""
    _refuse_links(folder, layout)
    top = folder / layout.top
    with _scratch(folder, dry_run) as scratch:
        record = read_record(folder, layout)
        listing = read_listing(folder, layout.index) if layout.index else None
        skills = _named(read_chosen(database, ids), layout, record, listing)
        entries = _stage(database, skills, layout, scratch)
        places = [
            _plan(name, record.skills.get(name), skills.get(name), layout, top, scratch, force)
            for name in sorted({*record.skills, *skills})
        ]
        changes = describe(database, places, top)
        index = _revised(listing, entries, places) if listing else None
        if index:
            changes.append(Change("updated", None, str(index.path), "index", ""))
        if not dry_run:
            record.choice = choice
            _save(folder / RECORD, _recording(record, places, finished=False), scratch)
            for place in places:
                trees.remove(top, place.step.delete)
                trees.move(scratch, top, place.step.write)
            if index:
                _save(index.path, index.document, scratch)
            _save(folder / RECORD, _recording(record, places, finished=True), scratch)
    note_written(database, skills, {place.name for place in places if place.step.write})
    return Synced(
        changes,
        unchanged=sum(not place.is_due and not place.step.obstacles for place in places),
        in_step=not index and not any(place.is_due for place in places),
        lingering=[top / p.path for p in places if p.is_leaving and p.step.obstacles],
    )


def _refuse_links(folder: Path, layout: Layout) -> None:
    shared = [_WORK, layout.top, *([layout.index.path] if layout.index else [])]
    for path in (part for each in shared for part in trees.lineage(each) if part != "."):
        if (folder / path).is_symlink():
            raise UsageError(f"{folder / path} is a link, and a sync follows none: move it away")


@contextmanager
def _scratch(folder: Path, dry_run: bool) -> Iterator[Path]:
    """A real run locks the folder, works on its file system, and clears up after killed runs."""
    if dry_run:
        with tempfile.TemporaryDirectory(prefix="skillmill-") as scratch:
            yield Path(scratch)
        return
    try:
        (folder / _WORK).mkdir(parents=True, exist_ok=True)
        held = filelock.FileLock(folder / _WORK / "lock").acquire(blocking=False)
    except filelock.Timeout:
        raise UsageError(f"another export is writing to {folder}: wait for it") from None
    except OSError as error:
        raise UsageError(f"cannot write to {folder}: {error.strerror}") from None
    with held:
        try:
            yield Path(tempfile.mkdtemp(dir=folder / _WORK))
        finally:
            shutil.rmtree(folder / _WORK, ignore_errors=True)


def _named(
    skills: Sequence[Chosen], layout: Layout, record: Record, listing: Listing | None
) -> dict[str, Chosen]:
    earlier = {written.skill_id: name for name, written in record.skills.items()}
    taken = listing.foreign_names() - record.skills.keys() if listing else ()
    return layout.named(skills, earlier, taken)


def _stage(
    database: Database, skills: Mapping[str, Chosen], layout: Layout, scratch: Path
) -> dict[str, Listed]:
    """Write the whole export aside, and return the entries of its index."""
    names = {skill.skill_id: name for name, skill in skills.items()}
    files = list_files(database, names)
    write_files(
        database, {scratch / layout.files.format(names[each]): files[each] for each in names}
    )
    if not layout.index:
        return {}
    return {name: layout.index.entry(scratch, name, skill) for name, skill in skills.items()}


def _plan(
    name: str,
    was: Written | None,
    skill: Chosen | None,
    layout: Layout,
    top: Path,
    scratch: Path,
    force: bool,
) -> Place:
    path, recorded = layout.place.format(name), was.files if was else {}
    wanted = trees.survey(scratch, path) if skill else {}
    found = trees.survey(top, path, only={*recorded, *wanted})
    step = plan_step(recorded, found, wanted, force, layout.mark.format(name))
    return Place(name, path, was, skill, found, wanted, step)


def _revised(
    listing: Listing, entries: Mapping[str, Listed], places: Sequence[Place]
) -> Listing | None:
    """None if it needs no change. A skill that should go is delisted, even if its edits stay."""
    new = {p.name: entries[p.name] for p in places if p.skill and not p.step.obstacles}
    revised = listing.revised(new, gone={place.name for place in places if place.is_leaving})
    return None if revised == listing and listing.path.exists() else revised


def _recording(record: Record, places: Sequence[Place], *, finished: bool) -> dict[str, Any]:
    skills = {}
    for place in places:
        if place.step.obstacles:
            written = place.was
        elif finished:
            written = place.now
        elif written := place.was or place.now:
            files = under_way(place.was.files if place.was else {}, place.wanted, place.step)
            written = written.model_copy(update={"files": files})
        if written:
            skills[place.name] = written
    return record.model_copy(update={"skills": skills}).model_dump()


def _save(path: Path, document: object, scratch: Path) -> None:
    (scratch / ".json").write_bytes(json_bytes(document))
    path.parent.mkdir(parents=True, exist_ok=True)
    (scratch / ".json").replace(path)
