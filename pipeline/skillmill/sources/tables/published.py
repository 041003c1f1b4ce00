"""A table on the Hugging Face Hub. Its parts are downloaded into the client's cache."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from skillmill.core import progress
from skillmill.core.errors import RunError, UsageError
from skillmill.core.text import printable
from skillmill.sources.records import CrawlError
from skillmill.sources.tables import parts
from skillmill.warehouse import hub


@dataclass(frozen=True)
class Published:
    dataset: hub.Dataset
    commit: str
    names: Sequence[str]

    def files(self) -> Iterator[tuple[str, str]]:
        """Download each part when it is asked for, so that a wrong column costs only one."""
        label = f"crawl: download {self.dataset}"
        progress.expect(label, len(self.names))
        for name in self.names:
            with _as_a_source(), hub.explained(self.dataset):
                file = hub.download(self.dataset._replace(revision=self.commit), name)
            progress.advance(label)
            yield printable(name), file


def find(location: str, commit: str | None, timeout: float) -> Published:
    """List a table's parts at this commit, or else at the revision that its location names."""
    dataset, place = hub.read_place(location)
    with _as_a_source():
        commit, names = hub.listing(dataset._replace(revision=commit or dataset.revision), timeout)
    if not (chosen := parts.among(names, place)):
        raise UsageError(f"there is no .parquet or .jsonl file at {location}")
    return Published(dataset, commit, chosen)


@contextmanager
def _as_a_source() -> Iterator[None]:
    """One source's failure does not end a build, and its last good fetch outlasts an outage."""
    try:
        yield
    except UsageError as error:
        raise CrawlError("not_found", str(error)) from None
    except RunError as error:
        # The client's words may hold a signed address or a local path, so no release has them.
        progress.note(str(error))
        raise CrawlError("unreachable", "it could not be downloaded from the Hub") from None
