"""What a server has to offer: some skills of whichever release is the latest."""

import threading
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass
from typing import Any, Self, TypeVar

from skillmill.core import progress
from skillmill.core.errors import SkillmillError
from skillmill.deliver.subsets import risks_where
from skillmill.search.searcher import Searcher, catalog_of
from skillmill.warehouse.database import Database
from skillmill.warehouse.reader import Warehouse, database_of

Result = TypeVar("Result")


@dataclass(frozen=True)
class Stock:
    """One release, open."""

    database: Database
    searcher: Searcher
    risks: dict[str, str]
    """By id, for just the skills that are served."""
    hidden: list[str]
    """The ids of the other released skills."""


class Shelf:
    """Looks for a newer release before each use, so that a takedown needs no restart.

    `latest` gives the manifest of the release that `open_searcher` would open now. If that one
    cannot be opened, nothing is served: the one before it may hold what has been withdrawn.
    """

    def __init__(
        self,
        latest: Callable[[], dict[str, Any]],
        open_searcher: Callable[[], AbstractContextManager[tuple[Warehouse, Searcher]]],
        where: str = "true",
    ) -> None:
        self._latest, self._open_searcher, self._where = latest, open_searcher, where
        # Tools run on several threads, and a release must not be closed under one.
        self._lock = threading.Lock()
        self._opened = ExitStack()
        self._stock = self._open()

    def use(self, work: Callable[[Stock], Result]) -> Result:
        """Do some work on the latest release, and again if it was pruned in the meantime."""
        with self._lock:
            while True:
                manifest = self._latest()
                try:
                    if manifest != self._stock.database.release.manifest:
                        self._stock = self._open()
                    return work(self._stock)
                except (SkillmillError, OSError):
                    if self._latest() == manifest:
                        raise

    def _open(self) -> Stock:
        with ExitStack() as opening:
            warehouse, searcher = opening.enter_context(self._open_searcher())
            database = database_of(warehouse)
            risks = risks_where(database, self._where)
            released = [entry.skill_id for entry in catalog_of(searcher).entries]
            self._opened.close()
            self._opened = opening.pop_all()
        progress.note(f"serving {len(risks):,} skills of release {warehouse.release}")
        return Stock(database, searcher, risks, [each for each in released if each not in risks])

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        with self._lock:
            self._opened.close()
