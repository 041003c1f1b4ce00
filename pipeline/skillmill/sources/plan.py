"""Each repository once, whoever listed it: its name, its tier and who led to it."""

import functools
import itertools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

from skillmill.core.errors import UsageError
from skillmill.core.records import TIERS, Tier, digest
from skillmill.sources.entries import Registry, Source
from skillmill.sources.fetching import Job, Outcome
from skillmill.sources.git.pages import USUAL_REFS
from skillmill.sources.mechanisms.discovery import own_target
from skillmill.sources.targets import Target, joined


@dataclass
class Entry:
    job: Job
    listers: set[str] = field(default_factory=set)
    tiers: set[Tier] = field(default_factory=set)
    """What its own registry entries, or else the `tiers` map, say. Empty if nobody chose one."""
    first_party: bool = False
    outcome: Outcome | None = None

    @property
    def tier(self) -> Tier:
        return max(self.tiers, key=TIERS.index, default="community")


class Plan:
    def __init__(self, registry: Registry) -> None:
        self.entries: dict[str, Entry] = {}
        self._tiers = registry.tiers
        self._names: set[str] = set()
        # An entry says what a repository is even when this crawl leaves that entry out.
        self._owners: dict[str, list[tuple[Source, Target]]] = {}
        for source in sorted(registry.sources, key=lambda s: (s.origin == "shipped", s.name)):
            if own := own_target(source):
                self._owners.setdefault(own.key, []).append((source, own))
        for owners in self._owners.values():
            if len({_ref(source, own) for source, own in owners if not source.disabled}) > 1:
                names = " and ".join(source.name for source, _ in owners)
                raise UsageError(f"{names} are one repository, of which a build reads one ref")

    def add(self, listed: Sequence[tuple[Source, Sequence[Target]]], most: int | None) -> None:
        """Take in what sources list. Of too many, keep the named, then some from every source."""
        pairs = [[(source, target) for target in found] for source, found in listed]
        in_turn = [pair for row in itertools.zip_longest(*pairs) for pair in row if pair]
        in_turn.sort(key=lambda pair: not Job(pair[1], pair[0]).is_named)
        kept = set(list(dict.fromkeys(target.key for _, target in in_turn))[:most])
        # The first source to list a target is credited with it, and keeps a contested name.
        in_turn.sort(
            key=lambda pair: (pair[1].key not in self._owners, not pair[1].own, pair[0].name)
        )
        for source, target in in_turn:
            if target.key in kept:
                self._enter(source, target, [source.name])

    def follow(self, moved: Entry, lead: Target) -> None:
        """A repository under a new name keeps its listers, and its tier unless it has its own."""
        entry = self._enter(moved.job.source, lead, moved.listers)
        entry.first_party |= moved.first_party
        if lead.is_download:
            entry.tiers |= moved.tiers
        elif not entry.tiers and not moved.job.target.is_download:
            # A redirect may lower trust, but only that of a registry entry may raise it.
            entry.tiers = {t for t in moved.tiers if moved.job.is_named or t == "aggregator"}

    def waiting(self) -> list[Entry]:
        return [entry for entry in self.entries.values() if entry.outcome is None]

    def _enter(self, source: Source, target: Target, listers: Iterable[str]) -> Entry:
        if not (entry := self.entries.get(target.key)):
            entry = self.entries[target.key] = self._new(source, target)
        elif target.key not in self._owners and entry.outcome is None:
            entry.job = replace(entry.job, target=joined(entry.job.target, target))
        entry.listers.update(listers)
        if target.own and source.origin != "argument":
            entry.tiers.add(source.tier)
        return entry

    def _new(self, source: Source, target: Target) -> Entry:
        owners = self._owners.get(target.key, [])
        tiers = {owner.tier for owner, _ in owners if owner.origin != "argument"}
        if not tiers and (mapped := self._tiers.get(target.repo.lower())):
            tiers = {mapped}
        if owners:
            source, target = min(owners, key=lambda owner: bool(owner[0].disabled))
            target = functools.reduce(joined, (t for s, t in owners if not s.disabled), target)
        if target.repo.lower() in self._names:
            target = replace(target, repo=f"{target.repo}~{digest(source.name, target.key)[:6]}")
        self._names.add(target.repo.lower())
        first_party = any(owner.first_party for owner, _ in owners)
        entry = Entry(Job(target, source), tiers=tiers, first_party=first_party)
        if owners and source.disabled:
            entry.outcome = Outcome("disabled", source.disabled)
        return entry


def _ref(source: Source, own: Target) -> str | None:
    linked = (page.partition("/")[0] for page in own.pages)
    return source.ref or next((ref for ref in linked if ref not in USUAL_REFS), None)
