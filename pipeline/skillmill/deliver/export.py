"""Released skills as installable folders, written once. `sync` keeps them in step instead."""

import os
import tempfile
from collections.abc import Iterable
from pathlib import Path

from skillmill.core.errors import UsageError
from skillmill.deliver.files import list_files, write_files
from skillmill.deliver.layouts import FOLDERS
from skillmill.deliver.notes import note_written
from skillmill.deliver.subsets import read_chosen
from skillmill.warehouse.reader import Warehouse, database_of
from skillmill.warehouse.releases import Location


def export_skills(
    warehouse: Warehouse, skill_ids: Iterable[str], to: Location, overwrite: bool = False
) -> dict[str, Path]:
    """Write each skill into a folder of its own under `to`, and map the ids to those folders.

    If a folder is already there, nothing at all is written unless `overwrite` is set. Folders are
    written in a temporary one, and moved into place when all are whole.
    """
    database = database_of(warehouse)
    skills = FOLDERS.named(read_chosen(database, list(skill_ids)), {})
    if not skills:
        return {}
    for name in skills:
        _check_free(Path(to, name), overwrite)
    names = {skill.skill_id: name for name, skill in skills.items()}
    files = list_files(database, names)
    try:
        os.makedirs(to, exist_ok=True)
        scratch = tempfile.TemporaryDirectory(prefix=".skillmill-", dir=to)
    except OSError as error:
        raise UsageError(f"cannot write to {os.fspath(to)}: {error.strerror}") from None
    with scratch:
        new, old = Path(scratch.name, "new"), Path(scratch.name, "old")
        write_files(database, {new / name: files[skill_id] for skill_id, name in names.items()})
        old.mkdir()
        for name in skills:
            if overwrite and os.path.lexists(Path(to, name)):
                Path(to, name).rename(old / name)
            (new / name).rename(Path(to, name))
    note_written(database, skills, skills)
    return {skill_id: Path(to, name) for skill_id, name in names.items()}


def _check_free(folder: Path, overwrite: bool) -> None:
    if not os.path.lexists(folder):
        return
    if not overwrite:
        raise UsageError(
            f"{folder} exists, so nothing was written: give --sync to keep it in step, "
            "or --overwrite to replace it"
        )
    # A skill chooses its own name, which must not be a way to delete `Documents`.
    replaceable = folder.is_symlink() or (
        folder.is_dir()
        and any(name.lower() == "skill.md" for name in os.listdir(folder) or ["skill.md"])
    )
    if not replaceable:
        raise UsageError(f"{folder} is not a skill's folder, so it will not be replaced")
