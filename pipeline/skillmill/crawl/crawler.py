"""Fetch the folders of a registry."""

from skillmill.crawl.folders import read_folder
from skillmill.crawl.options import CrawlOptions
from skillmill.crawl.results import Crawl, RepositoryRow, SourceRow
from skillmill.crawl.sources import Registry
from skillmill.crawl.trees import Contents
from skillmill.engine.pipeline import map_items
from skillmill.errors import UsageError
from skillmill.records import Snapshot, digest
from skillmill.run import Run


def crawl(run: Run, registry: Registry, options: CrawlOptions) -> Crawl:
    chosen = sorted(registry.sources, key=lambda source: source.name)
    if any(source.mechanism != "folder" for source in chosen):
        raise UsageError("only folders can be crawled")
    found = map_items(run, "read folders", _read, [s.location for s in chosen], local=True)
    snapshots, sources, repositories = [], [], []
    for s, contents in zip(chosen, found, strict=True):
        commit = digest(*(part for part, _ in contents.parts))
        skills = sum(count for _, count in contents.parts)
        snapshots.append(Snapshot(s.name, commit, s.tier, s.name, contents.parts))
        sources.append(
            SourceRow(
                name=s.name,
                mechanism="folder",
                tier=s.tier,
                status="ok",
                detail=None,
                stale=False,
                repositories=1,
            )
        )
        repositories.append(
            RepositoryRow(
                repo=s.name,
                url=None,
                commit=commit,
                tier=s.tier,
                sources=(s.name,),
                status="ok",
                detail=contents.passed_over,
                stale=False,
                skills=skills,
            )
        )
    return Crawl(
        snapshots=tuple(snapshots),
        sources=tuple(sources),
        repositories=tuple(repositories),
        lock="",
    )


def _read(run: Run, location: str) -> Contents:
    return read_folder(run.layout, location)
