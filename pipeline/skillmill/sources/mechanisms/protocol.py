"""What a mechanism is. To add one, subclass this and name it in `discovery.MECHANISMS`."""

from collections.abc import Iterable
from typing import Protocol

from skillmill.sources import addresses
from skillmill.sources.entries import Source
from skillmill.sources.http.web import Web
from skillmill.sources.targets import Find, Target


class Mechanism(Protocol):
    keys: tuple[str, ...] = ()
    """The registry keys that it reads, of those that not every entry may have."""
    lists_others: bool = True
    """False if a source is just its own repository, and so has that repository's status."""
    empty_is_outage: bool = False
    """A site whose database is down may serve a well-formed page of nothing; a file would not."""

    def location_problem(self, source: Source, written: str) -> str | None:
        """Check an entry's location without the network. `written` is as the user wrote it."""
        return None if addresses.is_http(written) else "location must be an http:// or https:// URL"

    def own(self, source: Source) -> Target | None:
        """Return the folder or repository that an entry names itself, if it names one."""
        return None

    def discover(self, web: Web) -> Iterable[Find]:
        """Yield what `web.source` lists, or raise CrawlError."""
        return ()
