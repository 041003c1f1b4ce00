"""A whole crawl: discover what sources list, fetch each thing once, and account for all of it."""

import difflib
import functools
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from skillmill.core import progress
from skillmill.core.errors import RunError, UsageError
from skillmill.core.records import Snapshot
from skillmill.engine.pipeline import map_items
from skillmill.engine.run import Run
from skillmill.sources import addresses, limits, locks, state, targets
from skillmill.sources.entries import Registry, Source
from skillmill.sources.fetching import Job, Outcome, fetch
from skillmill.sources.http.hosts import Access
from skillmill.sources.locks import Locked
from skillmill.sources.mechanisms.discovery import Listing, discover
from skillmill.sources.plan import Entry, Plan
from skillmill.sources.records import Crawl, CrawlOptions, RepositoryRow, SourceRow

_DIRECT = ("folder", "git")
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
    plan.add(
        [(source, listings[source.name].targets) for source in registry.sources], options.max_repos
    )
    for round_ in range(limits.REDIRECTS):
        waiting = plan.waiting()
        outcomes = _fetch(run, [entry.job for entry in waiting], access)
        for entry, outcome in zip(waiting, outcomes, strict=True):
            entry.outcome = outcome
            for lead in outcome.leads if round_ + 1 < limits.REDIRECTS else ():
                plan.follow(entry, lead)

    for source in registry.sources:
        if source.mechanism in _DIRECT and listings[source.name].targets:
            listings[source.name] = _as_fetched(listings[source.name], plan)
    sources = sorted(
        (_source_row(s, listings[s.name]) for s in registry.sources), key=lambda row: row.name
    )
    if sources and not any(listing.answered for listing in listings.values()):
        raise RunError(f"no source answered: {_causes(sources)}")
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
        elif source.mechanism in _DIRECT and (own := targets.of_source(source)):
            listings[source.name] = Listing((own,))
        else:
            indirect.append(source)
    named = {target.key for listing in listings.values() for target in listing.targets}
    if options.max_repos and len(named) >= options.max_repos:
        return listings | {source.name: _LEFT_OUT for source in indirect}
    function = functools.partial(discover, access=access, enough=options.max_repos)
    for local in (True, False):
        some = [source for source in indirect if _needs_this_machine(source) == local]
        found = map_items(
            run, "crawl: list sources", function, some, threads=limits.THREADS, local=local
        )
        listings |= {source.name: listing for source, listing in zip(some, found, strict=True)}
    return listings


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
    function = functools.partial(fetch, access=access)
    groups: dict[tuple[bool, bool], list[int]] = {}
    for position, job in enumerate(jobs):
        # The user's git credentials are on this machine too.
        is_personal = job.is_named and job.source.origin != "shipped"
        local = is_personal or (job.target.is_download and _needs_this_machine(job.source))
        is_folder = job.target.kind == "folder"
        groups.setdefault((is_folder, local or is_folder), []).append(position)
    outcomes: dict[int, Outcome] = {}
    for (is_folder, local), positions in groups.items():
        label, threads = (
            ("crawl: read folders", None) if is_folder else ("crawl: fetch", limits.THREADS)
        )
        some = [jobs[at] if local else _without_secrets(jobs[at]) for at in positions]
        done = map_items(run, label, function, some, threads=threads, local=local)
        outcomes |= dict(zip(positions, done, strict=True))
    return [outcomes[position] for position in range(len(jobs))]


def _without_secrets(job: Job) -> Job:
    """A job for a remote worker is stored by the runner, and has no need of its lister's login."""
    return replace(job, source=replace(job.source, location=addresses.shown(job.source.location)))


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
    done = list(zip(pinned, outcomes, strict=True))
    if lost := [f"{it.row.repo} ({outcome.detail})" for it, outcome in done if not outcome.commit]:
        raise RunError(
            f"{len(lost):,} of {len(pinned):,} locked commits cannot be had: "
            f"{', '.join(lost[:3])}. To go on without one, delete its line from the lock file"
        )
    return _result(run, sources, [*done, *((it, None) for it in repositories if not it.row.commit)])


def _as_fetched(listing: Listing, plan: Plan) -> Listing:
    """A source that is one repository fares as that repository does, under its latest name."""
    target, moves = listing.targets[0], []
    for _ in range(limits.REDIRECTS):
        entry = plan.entries.get(target.key)
        if not entry or not (outcome := entry.outcome):
            return _LEFT_OUT
        if not outcome.leads:
            break
        target, moves = outcome.leads[0], [outcome.detail]
    assert outcome
    detail = outcome.detail or next(iter(moves), None)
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
        tier=entry.tier,
        sources=tuple(sorted(entry.listers)),
        status=outcome.status,
        detail="; ".join(filter(None, [outcome.detail, outcome.contents.passed_over])) or None,
        stale=outcome.stale,
        skills=sum(count for _, count in outcome.contents.parts),
    )
    site_license = source.license if target.is_download else None
    return Locked(row, target.kind, source.name, target.files, site_license, bool(entry.tiers))


def _result(
    run: Run, sources: Sequence[SourceRow], fetched: Sequence[tuple[Locked, Outcome | None]]
) -> Crawl:
    fetched = sorted(fetched, key=lambda pair: pair[0].row.repo)
    state.save_ranked(run.layout, (locked.row.repo for locked, _ in fetched if locked.ranked))
    return Crawl(
        snapshots=tuple(
            Snapshot(
                it.row.repo,
                it.row.commit,
                it.row.tier,
                it.source,
                outcome.contents.parts,
                it.site_license,
            )
            for it, outcome in fetched
            if outcome and it.row.commit
        ),
        sources=tuple(sources),
        repositories=tuple(locked.row for locked, _ in fetched),
        lock=locks.encode(sources, (locked for locked, _ in fetched)),
    )


def _causes(sources: Sequence[SourceRow]) -> str:
    tried = [row for row in sources if row.status not in ("skipped", "disabled")] or sources
    first = "; ".join(f"{row.name}: {row.detail}" for row in tried[:3])
    return f"{first}; and {len(tried) - 3} more" if len(tried) > 3 else first


def _warn(result: Crawl) -> None:
    for row in result.sources:
        if row.status not in ("ok", "skipped", "disabled"):
            stand_in = "; its last good fetch stands in" if row.stale else ""
            progress.note(f"warning: source {row.name}: {row.detail}{stand_in}")
    failed = [
        row for row in result.repositories if row.status not in ("ok", "moved", "empty", "disabled")
    ]
    if failed:
        counts = Counter(row.status for row in failed).most_common()
        causes = ", ".join(f"{count:,} {status}" for status, count in counts)
        stale = sum(row.stale for row in failed)
        progress.note(
            f"warning: {len(failed):,} of {len(result.repositories):,} repositories were not "
            f"fetched ({causes}); the last good fetch stands in for {stale:,}. "
            "The view `repositories` has each cause"
        )
