"""A whole crawl: discover what sources list, fetch each thing once, and account for all of it."""

import difflib
from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import TypeVar

from skillmill.core import progress
from skillmill.core.errors import RunError, UsageError
from skillmill.core.records import Snapshot
from skillmill.core.settings import CrawlOptions
from skillmill.engine.jobs import Work, here
from skillmill.engine.lanes import on_the_runner
from skillmill.engine.run import Run
from skillmill.sources import addresses, limits, locks, state
from skillmill.sources.entries import Registry, Source
from skillmill.sources.fetching import Job, Outcome, fetch
from skillmill.sources.git import remotes, tokens
from skillmill.sources.http.hosts import Access
from skillmill.sources.locks import Locked
from skillmill.sources.mechanisms.discovery import MECHANISMS, Listing, discover, own_target
from skillmill.sources.plan import Entry, Plan
from skillmill.sources.records import Crawl, RepositoryRow, SourceRow
from skillmill.sources.trees import Contents
from skillmill.stages.crawl.silence import refuse_silence
from skillmill.stages.crawl.tables import spread_tables

T = TypeVar("T")
R = TypeVar("R")

_FEW = 20
"""Of more repositories than this, only those on this machine get a warning each."""
_LEFT_OUT = Listing(status="skipped", detail="left out by --max-repos")


def crawl(run: Run, registry: Registry, options: CrawlOptions) -> Crawl:
    """Snapshot all that a registry leads to. Only a crawl in which no source answers fails."""
    mirror = registry.github_mirror
    allowed = (addresses.origin(mirror).partition("//")[2],) if mirror else ()
    access = Access((*options.allow_hosts, *allowed), options.timeout_seconds, mirror)
    if options.lock:
        return _replay(run, registry, options.lock, access)

    plan = Plan(registry)
    listings = _list(run, registry, options, access)
    plan.add([(s, listings[s.name].targets) for s in registry.sources], options.max_repos)
    for round_ in range(limits.REDIRECTS):
        waiting = plan.waiting()
        outcomes = _fetch(run, [entry.job for entry in waiting], access)
        for entry, outcome in zip(waiting, outcomes, strict=True):
            entry.outcome = outcome
            for lead in outcome.leads if round_ + 1 < limits.REDIRECTS else ():
                plan.follow(entry, lead)

    for source in registry.sources:
        if not MECHANISMS[source.mechanism].lists_others and listings[source.name].targets:
            listings[source.name] = _as_fetched(listings[source.name], plan)
    sources = sorted(
        (_source_row(s, listings[s.name]) for s in registry.sources), key=lambda row: row.name
    )
    if sources and not any(listing.answered for listing in listings.values()):
        refuse_silence(run, sources)
    result = _result(run, sources, [(_locked(e), e.outcome) for e in plan.entries.values()])
    _warn(result)
    return result


def _list(
    run: Run, registry: Registry, options: CrawlOptions, access: Access
) -> dict[str, Listing]:
    chosen = _chosen(registry, options.only)
    listings, indirect = {}, []
    for source in registry.sources:
        if source.disabled:
            listings[source.name] = Listing(status="disabled", detail=source.disabled)
        elif source.name not in chosen:
            listings[source.name] = Listing(status="skipped", detail="left out by --only")
        elif not MECHANISMS[source.mechanism].lists_others and (own := own_target(source)):
            listings[source.name] = Listing((own,))
        else:
            indirect.append(source)
    named = {target.key for listing in listings.values() for target in listing.targets}
    if options.max_repos and len(named) >= options.max_repos:
        return listings | {source.name: _LEFT_OUT for source in indirect}
    function = partial(discover, access=access, enough=options.max_repos)
    work = Work("crawl: list sources", function, Source, Listing, limits.THREADS)
    found = _map(run, work, indirect, _needs_this_machine, lambda it: addresses.origin(it.location))
    return listings | {source.name: listing for source, listing in found.items()}


def _map(
    run: Run,
    work: Work[T, R],
    items: Sequence[T],
    is_local: Callable[[T], bool],
    host: Callable[[T], Hashable],
) -> dict[T, R]:
    """Do each job: on this machine where it must be, else in the one process that has its host."""
    if not items:
        return {}
    progress.queue(work.label, len(items))
    progress.expect(work.label)
    near: list[T] = []
    far: list[T] = []
    for item in items:
        (near if is_local(item) else far).append(item)
    results = [*here(run, work, near), *on_the_runner(run, work, far, host)]
    return dict(zip([*near, *far], results, strict=True))


def _chosen(registry: Registry, only: Sequence[str]) -> set[str]:
    by_name = {source.name.lower(): source for source in registry.sources}
    for name in only:
        if not (source := by_name.get(name.lower())):
            close = difflib.get_close_matches(name.lower(), by_name, 1)
            hint = f"is it {by_name[close[0]].name}?" if close else "`skillmill sources` lists them"
            raise UsageError(f"no source is called {name}; {hint}")
        if source.disabled:
            raise UsageError(f"the source {name} is disabled: {source.disabled}")
    return {by_name[name.lower()].name for name in only or by_name}


def _needs_this_machine(source: Source) -> bool:
    """Paths, SSH agents and keys in the environment are not on a remote worker."""
    location = source.location
    has_secret = source.key or location != addresses.without_credentials(location)
    return bool(has_secret) or not addresses.is_http(location)


def _fetch(run: Run, jobs: Sequence[Job], access: Access) -> list[Outcome]:
    function, host = partial(fetch, access=access), partial(_host, access)
    read = Work("crawl: read folders", function, Job, Outcome, threads=None)
    download = Work("crawl: fetch", function, Job, Outcome, limits.THREADS)
    cleaned = cache(_without_secrets)
    jobs = [job if _is_local(job) else replace(job, source=cleaned(job.source)) for job in jobs]
    folders = [job for job in jobs if job.target.kind == "folder"]
    others = [job for job in jobs if job.target.kind not in ("folder", "table")]
    # Outside the runner, and first, so that a wrong column ends the build at once and in one line.
    outcomes = {job: function(run.layout, job) for job in jobs if job.target.kind == "table"}
    outcomes |= _map(run, read, folders, _is_local, host)
    outcomes |= _map(run, download, others, _is_local, host)
    return [outcomes[job] for job in jobs]


def _host(access: Access, job: Job) -> str:
    """Repositories that no pace applies to, as on the user's own mirror, may each go anywhere."""
    is_git = job.target.kind == "git"
    url = remotes.mirrored(access, job.target.url) if is_git else job.target.url
    return url if is_git and access.is_users_own(url) else addresses.origin(url)


def _is_local(job: Job) -> bool:
    """Folders, and the user's git credentials, are on this machine only."""
    if job.target.is_download:
        return _needs_this_machine(job.source)
    return job.target.kind == "folder" or job.is_named_by_user


def _without_secrets(source: Source) -> Source:
    """A job for a remote worker is stored in the warehouse, and needs no lister's login."""
    return replace(source, location=addresses.shown(source.location))


def _replay(run: Run, registry: Registry, lock: str, access: Access) -> Crawl:
    sources, repositories = locks.read(lock)
    pinned = [locked for locked in repositories if locked.row.commit]
    jobs = locks.jobs(pinned, registry)
    outcomes = _fetch(run, jobs, access)
    # A repository that has been renamed since still has the commit.
    moved = {
        at: replace(jobs[at], target=it.leads[0]) for at, it in enumerate(outcomes) if it.leads
    }
    for at, outcome in zip(moved, _fetch(run, list(moved.values()), access), strict=True):
        outcomes[at] = outcome
    done = [(_dated(it, outcome), outcome) for it, outcome in zip(pinned, outcomes, strict=True)]
    if lost := [f"{it.row.repo} ({outcome.detail})" for it, outcome in done if not outcome.commit]:
        raise RunError(
            f"{len(lost):,} of {len(pinned):,} locked commits cannot be had: "
            f"{', '.join(lost[:3])}. To go on without one, delete its line from the lock file"
        )
    return _result(run, sources, [*done, *((it, None) for it in repositories if not it.row.commit)])


def _dated(locked: Locked, outcome: Outcome) -> Locked:
    """An older lock file has no dates."""
    return replace(locked, row=replace(locked.row, commit_date=outcome.contents.commit_date))


def _as_fetched(listing: Listing, plan: Plan) -> Listing:
    """A source that is one repository has that repository's status, under its latest name."""
    target, last_move = listing.targets[0], None
    for _ in range(limits.REDIRECTS):
        entry = plan.entries.get(target.key)
        if not entry or not (outcome := entry.outcome):
            return _LEFT_OUT
        if not outcome.leads:
            break
        target, last_move = outcome.leads[0], outcome.detail
    assert outcome
    detail = outcome.detail or last_move
    answered = outcome.status in ("ok", "empty") and not outcome.stale
    return Listing(listing.targets, outcome.status, detail, outcome.stale, answered)


def _source_row(source: Source, listing: Listing) -> SourceRow:
    return SourceRow(
        name=source.name,
        mechanism=source.mechanism,
        tier=source.tier,
        status=listing.status,
        detail=listing.detail,
        stale=listing.stale,
        repositories=len(listing.targets),
    )


def _locked(entry: Entry) -> Locked:
    target, source, outcome = entry.job.target, entry.job.source, entry.outcome
    assert outcome
    row = RepositoryRow(
        repo=target.repo,
        url=None if target.is_local else target.url,
        commit=outcome.commit,
        commit_date=outcome.contents.commit_date,
        tier=entry.tier,
        sources=tuple(sorted(entry.listers)),
        status=outcome.status,
        detail="; ".join(filter(None, [outcome.detail, outcome.contents.passed_over])) or None,
        stale=outcome.stale,
        skills=sum(count for _, count in outcome.contents.parts),
    )
    site_license = source.license if target.is_download else None
    ranked, pages = bool(entry.tiers), entry.job.named_pages
    return Locked(
        row, target.kind, source.name, target.files, site_license, ranked, pages, entry.first_party
    )


def _result(
    run: Run, sources: Sequence[SourceRow], fetched: Sequence[tuple[Locked, Outcome | None]]
) -> Crawl:
    fetched = sorted(fetched, key=lambda pair: pair[0].row.repo)
    lock = locks.encode(sources, (locked for locked, _ in fetched))
    sources, fetched = spread_tables(sources, fetched)
    state.save_ranked(run.layout, (locked.row.repo for locked, _ in fetched if locked.ranked))
    snapshots = []
    for locked, outcome in fetched:
        row, source, license_ = locked.row, locked.source, locked.site_license
        if outcome and row.commit:
            parts = outcome.contents.parts
            if not row.url or len(fetched) <= _FEW:
                _tell_what_is_left_out(row, outcome.contents)
            snapshots.append(
                Snapshot(
                    row.repo, row.commit, row.tier, source, parts, license_, locked.first_party
                )
            )
    return Crawl(
        snapshots=tuple(snapshots),
        sources=tuple(sources),
        repositories=tuple(locked.row for locked, _ in fetched),
        lock=lock,
    )


def _tell_what_is_left_out(row: RepositoryRow, contents: Contents) -> None:
    if not row.skills:
        seen = "; ".join(filter(None, [contents.passed_over, contents.kept_private]))
        progress.warn("no_skills", f"no SKILL.md was found in {row.repo}{seen and '; '}{seen}")
    elif contents.kept_private:
        progress.warn("private_files", f"{row.repo}: {contents.kept_private}")


def _warn(result: Crawl) -> None:
    for row in result.sources:
        if row.status not in ("ok", "skipped", "disabled"):
            stand_in = "; its last good fetch stands in" if row.stale else ""
            progress.warn("source_failed", f"source {row.name}: {row.detail}{stand_in}")
    failed = [
        row for row in result.repositories if row.status not in ("ok", "moved", "empty", "disabled")
    ]
    if failed:
        counts = Counter(row.status for row in failed).most_common()
        causes = ", ".join(f"{count:,} {status}" for status, count in counts)
        stale = sum(row.stale for row in failed)
        progress.warn(
            "repositories_failed",
            f"{len(failed):,} of {len(result.repositories):,} repositories were not "
            f"fetched ({causes}); the last good fetch stands in for {stale:,}. "
            "The view `repositories` has each cause",
        )
    limited = (row.url or "" for row in failed if row.status == "rate_limited")
    if any(map(tokens.is_for, limited)) and not tokens.read():
        progress.note(f"GitHub limits anonymous fetches: set {tokens.VARIABLE} to log in")
