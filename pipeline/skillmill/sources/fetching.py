"""Bringing one target up to date in the warehouse, on whichever worker it falls to."""

from dataclasses import dataclass, replace

from skillmill.sources import addresses, downloads, finding, folders, state, targets
from skillmill.sources.entries import Source
from skillmill.sources.git import pages, remotes
from skillmill.sources.git.remotes import CommitTree, MovedError
from skillmill.sources.http.hosts import Access
from skillmill.sources.http.web import Web
from skillmill.sources.mechanisms.discovery import own_target
from skillmill.sources.records import FINAL, CrawlError, Status
from skillmill.sources.state import Fetch
from skillmill.sources.tables.reading import read_table
from skillmill.sources.targets import Target
from skillmill.sources.trees import Contents
from skillmill.warehouse.layout import Layout


@dataclass(frozen=True)
class Job:
    target: Target
    source: Source
    """The entry that names the target, else the first by name of those that listed it."""
    pin: str | None = None
    """The commit or digest that a lock file asks for."""

    @property
    def is_named(self) -> bool:
        """Whether the entry names this very target, and did not merely list it."""
        own = own_target(self.source)
        return own is not None and own.key == self.target.key

    @property
    def named_pages(self) -> tuple[str, ...]:
        """Of a repository that was only listed, all is read, whichever pages were linked."""
        return self.target.pages if self.is_named else ()

    @property
    def is_named_by_user(self) -> bool:
        return self.is_named and self.source.origin != "shipped"


@dataclass(frozen=True)
class Outcome:
    status: Status = "ok"
    detail: str | None = None
    commit: str | None = None
    contents: Contents = Contents()  # noqa: RUF009
    stale: bool = False
    leads: tuple[Target, ...] = ()
    """For the status `moved`: what to fetch instead."""


def fetch(layout: Layout, job: Job, access: Access) -> Outcome:
    target = job.target
    if target.kind == "folder":
        try:
            contents = folders.read_folder(layout, target.url, target.repo)
        except CrawlError as error:
            return Outcome(error.status, error.detail)
        if job.pin not in (None, contents.digest):
            return Outcome("digest_mismatch", "the folder has changed since the lock was written")
        return Outcome(commit=contents.digest, contents=contents)

    # A download's URL changes with its version, and the last good fetch must outlast that.
    key = f"{target.repo} from {job.source.name}" if target.is_download else target.key
    key = " ".join([key, *job.named_pages])
    last = state.load_fetch(layout, key)
    read = _table if target.kind == "table" else _download if target.is_download else _commit
    try:
        found = read(Web(layout, access, job.source), job, last)
    except CrawlError as error:
        return Outcome(error.status, error.detail) if job.pin else _failed(layout, key, last, error)
    if isinstance(found, list):
        if not job.pin:
            _forget(layout, key, leads=found)
        return _moved(found)
    if found != last and not (job.pin and last):
        state.save_fetch(layout, key, found)
    return Outcome(commit=found.commit, contents=found.contents)


def _failed(layout: Layout, key: str, last: Fetch | None, error: CrawlError) -> Outcome:
    """In an outage, the last answer stands: a good fetch, or where the target had moved to."""
    if error.status == "not_found":
        _forget(layout, key, leads=[])
    elif error.status not in FINAL:
        if last:
            return Outcome(error.status, error.detail, last.commit, last.contents, stale=True)
        if leads := state.load_listing(layout, f"leads of {key}"):
            return _moved(leads)
    return Outcome(error.status, error.detail)


def _forget(layout: Layout, key: str, leads: list[Target]) -> None:
    """Keep no copy that a later outage could bring back."""
    state.save_listing(layout, f"leads of {key}", leads)
    state.save_fetch(layout, key, None)


def _moved(leads: list[Target]) -> Outcome:
    return Outcome("moved", f"now {', '.join(t.repo for t in leads)}", leads=tuple(leads))


def _commit(web: Web, job: Job, last: Fetch | None) -> Fetch | list[Target]:
    named = job.is_named_by_user
    url = addresses.split_page(job.source.location)[0] if named else job.target.url
    ref = job.pin or (job.is_named and job.source.ref) or "HEAD"
    current = last if last and last.rules == state.rules() else None
    if current and job.pin == current.commit:
        return current
    try:
        with remotes.connect(web.layout, web.access, url, named=named) as remote:
            within: list[str] = []
            if job.named_pages:
                linked, within = pages.named_place(remote, job.named_pages, pinned=bool(job.pin))
                ref = job.pin or linked
            elif not job.pin:
                ref = pages.listed_branch(remote, job.target.pages) or ref
            if current and remote.head(ref) == current.commit:
                return current
            writer, known = state.resume_fetch(web.layout, last)
            tree = CommitTree(web.layout, remote, ref, known)
            contents = finding.find_skills(tree, writer.put, within, tree).stored(writer)
            contents = replace(contents, commit_date=tree.date())
    except MovedError as moved:
        if not (address := addresses.repository(moved.args[0])):
            raise CrawlError("not_found", "it redirects to no repository") from None
        return [replace(targets.discovered(address), pages=job.target.pages)]
    except CrawlError as error:
        if current and ref == current.commit and error.status not in FINAL:
            return current
        raise
    objects = state.store_objects(writer, tree.objects)
    return Fetch(tree.commit, contents, state.rules(), objects=objects)


def _table(web: Web, job: Job, last: Fetch | None) -> Fetch | list[Target]:
    found = read_table(web.layout, job.source, last, job.pin, web.access.timeout)
    if job.pin not in (None, found.commit):
        raise CrawlError("digest_mismatch", "the table has changed since the lock was written")
    return found


def _download(web: Web, job: Job, last: Fetch | None) -> Fetch | list[Target]:
    target = job.target
    if last and last.rules == state.rules():
        if wanted := job.pin or target.sha256:
            if wanted == last.commit:
                return last
        elif target.version and f"{target.url}#{target.version}" == last.version:
            return last
    found = downloads.download(web, target)
    if isinstance(found, list):
        return found
    commit, tree = found
    if job.pin not in (None, commit):
        raise CrawlError("digest_mismatch", "it has changed since the lock was written")
    writer, _ = state.resume_fetch(web.layout, last)
    contents = finding.find_skills(tree, writer.put).stored(writer)
    return Fetch(commit, contents, state.rules(), f"{target.url}#{target.version}")
