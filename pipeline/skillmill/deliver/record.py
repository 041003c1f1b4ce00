"""The record that a sync leaves in its folder.

It may have been edited, or cloned with a stranger's project. So its names are single, visible
components, its paths are only compared with those found on the disk, and its SQL is never run.
"""

import os
from pathlib import Path
from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, StringConstraints, ValidationError

from skillmill.core.errors import UsageError
from skillmill.core.text import read_file
from skillmill.core.validation import first_mistake
from skillmill.deliver.layouts import LAYOUTS, Layout

RECORD = ".skillmill-export.json"

Name = Annotated[str, StringConstraints(pattern=r"^[^./\\:\x00][^/\\:\x00]*$", max_length=150)]


class Choice(BaseModel):
    """Which skills are wanted. With neither field, all are."""

    ids: dict[str, str] = {}
    """What was typed, and the skill that it last meant."""
    where: str | None = None


class Written(BaseModel):
    skill_id: str
    repo: str
    content_hash: str
    files: dict[str, list[str | None]]
    """Each path's fingerprint. While it is being changed it has several, and None for no file."""


def _known(layout: str) -> str:
    if layout not in LAYOUTS:
        raise ValueError(f"it must be one of {', '.join(LAYOUTS)}")
    return layout


class Record(BaseModel):
    version: Literal[1] = 1
    layout: Annotated[str, AfterValidator(_known)]
    choice: Choice = Choice()
    skills: dict[Name, Written] = {}


def read_record(folder: Path, layout: Layout) -> Record:
    """A folder that was never synced has an empty record."""
    path = folder / RECORD
    if not os.path.lexists(path):
        return Record(layout=layout.name)
    try:
        record = Record.model_validate_json(read_own(path, "the record"))
    except ValidationError as error:
        cause = first_mistake(error)
        raise UsageError(
            f"{path} is damaged, or from a later skillmill ({cause}): restore it, or delete it"
        ) from None
    if record.layout != layout.name:
        raise UsageError(f"{folder} was exported --as {record.layout}: give that again")
    return record


def read_own(path: Path, what: str) -> str:
    if path.is_symlink() or not path.is_file():
        raise UsageError(f"{what} {path} is not a plain file: move it away")
    return read_file(path, what)
