"""What the page works on: the latest release, the file of rulings, and what may be undone."""

import functools
from collections.abc import Sequence
from itertools import count
from typing import NamedTuple

from skillmill.core.errors import SkillmillError, UsageError
from skillmill.core.rulings import Kind, Ruling
from skillmill.review import rulings, targets
from skillmill.review.rulings import Change, Standing
from skillmill.review.site.listing import QUEUES, Listing, Selection
from skillmill.warehouse import ruling_files, storage
from skillmill.warehouse.database import open_database
from skillmill.warehouse.layout import MANIFEST


class Step(NamedTuple):
    change: Change
    page: str
    """Where it was taken."""
    caveats: Sequence[str] = ()


class Desk:
    def __init__(self, warehouse: str, release: str | None = None, file: str | None = None) -> None:
        """With no `release` it follows the latest, and with no `file` it uses the warehouse's."""
        self._warehouse, self._release, self._named_file = warehouse, release, file
        self._numbers = count(1)
        self.steps: dict[int, Step] = {}
        """By number, so that a stale page cannot undo another step than the one that it shows."""
        self._open()
        self.refresh()

    def _open(self) -> None:
        database = open_database(self._warehouse, self._release, trusting=True)
        self.database, self.listing = database, Listing(database)
        layout = database.release.layout
        self.file = ruling_files.find_file(layout, self._named_file) if layout else None
        self._standing = functools.lru_cache(1)(functools.partial(rulings.standing, database))

    def refresh(self) -> None:
        """Catch up with a build, and with anyone else who has changed the rulings."""
        found = self.database.release
        if found.layout and self._release is None:
            following = found.layout.release(f"{int(found.name) + 1:04}", MANIFEST)
            if storage.exists(following):
                self._open()
        self.rulings: list[Standing] = []
        self.trouble: str | None = None
        try:
            self.rulings = self._standing(ruling_files.read(self.file) if self.file else ())
        except SkillmillError as error:
            self.trouble = str(error)

    def waiting(self, selection: Selection) -> list[str]:
        """Return the skills of a queue that no ruling settles, in order."""
        settled = self._settled(selection.queue)
        return [key for key in self.listing.find(selection).ids if key not in settled]

    def _settled(self, queue: str) -> set[str]:
        """A pardon that has lapsed puts its skill back in the queue."""
        holding = (one for one in self.rulings if one.status in (rulings.APPLIED, rulings.WAITING))
        return {one.skill_id for one in holding if one.ruling.kind in QUEUES[queue].answers}

    def record(self, page: str, skill_id: str, kind: Kind, reason: str, value: str) -> None:
        change = rulings.record(self.database, self._file(), [skill_id], kind, reason, value)
        self._remember(Step(change, page, list(targets.caveats(self.database, change.added))))

    def withdraw(self, page: str, ruling: Ruling) -> None:
        self._remember(Step(rulings.undo(self._file(), Change(added=(ruling,))), page))

    def undo(self, number: int) -> str:
        """Take a step back, and return the page on which it was taken."""
        if number not in self.steps:
            raise UsageError("that has been undone already")
        rulings.undo(self._file(), self.steps[number].change)
        return self.steps.pop(number).page

    def _remember(self, step: Step) -> None:
        self.steps[next(self._numbers)] = step
        self.refresh()

    def _file(self) -> str:
        if self.file is None:
            raise UsageError("this is a release alone: rulings need a whole warehouse")
        return self.file
