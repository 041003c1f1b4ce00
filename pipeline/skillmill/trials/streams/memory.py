"""What a stream carries from one step to the next. It is stored, so any run can take the next."""

import gzip
import zlib
from collections.abc import Iterator
from contextlib import contextmanager

from inspect_ai.model import ChatMessage
from pydantic import BaseModel, ConfigDict

from skillmill.core.errors import RunError
from skillmill.trials.experiment import Trial
from skillmill.warehouse import storage
from skillmill.warehouse.layout import Layout


class Memory(BaseModel):
    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")

    history: list[list[ChatMessage]] = []
    """The messages of each step that the agent still remembers."""
    library: bytes = b""
    """A tar archive of the skills that it has written."""
    written_in: dict[str, list[int]] = {}
    """For each skill's folder, the steps that made or edited it."""


@contextmanager
def remembered(layout: Layout, trial: Trial) -> Iterator[Memory]:
    """Give the memory that the step before left, and store what this step makes of it."""
    if not trial.arm.remembers:
        yield Memory()
        return
    memory = _read(_location(layout, trial, trial.step - 1)) if trial.step > 1 else Memory()
    yield memory
    data = gzip.compress(memory.model_dump_json().encode(), 1)
    storage.write(_location(layout, trial, trial.step), data)
    # The last step's stays, since this one counts only once its row is stored.
    if storage.exists(older := _location(layout, trial, trial.step - 2)):
        storage.delete([older])


def _read(location: str) -> Memory:
    try:
        return Memory.model_validate_json(gzip.decompress(storage.read(location)))
    except (OSError, EOFError, ValueError, zlib.error):
        raise RunError(f"the stream cannot go on: {location} is absent or damaged") from None


def _location(layout: Layout, trial: Trial, step: int) -> str:
    return layout.private("trials", "streams", trial.trial_id, f"{step}.json.gz")
