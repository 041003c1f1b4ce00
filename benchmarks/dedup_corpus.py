"""What the dedup benchmarks share: a corpus taken as far as the dedup stage."""

from pathlib import Path

import polars as pl

from skillmill.core.settings import CrawlOptions, Settings
from skillmill.engine.rows import ALIVE
from skillmill.engine.run import Run
from skillmill.sources.registry import load_sources
from skillmill.stages.crawl.steps import crawl
from skillmill.stages.dedup import steps
from skillmill.stages.dedup.model import Model
from skillmill.stages.filter.steps import filter_rows
from skillmill.stages.parse.steps import parse_rows, plan
from skillmill.warehouse.layout import Layout

LABELS = Path(__file__).parent / "labels"


def open_run(scratch: Path) -> Run:
    return Run(layout=Layout(str(scratch.resolve())), settings=Settings(license_policy="any"))


def link_texts(run: Run, rows: pl.DataFrame, model: Model | None = None) -> pl.DataFrame:
    """Cluster by the exact and MinHash methods, and rank, as a build does before it embeds."""
    return steps.rank_members(run, steps.link_texts(run, rows, model))


def filtered_rows(run: Run, corpus: Path) -> pl.DataFrame:
    """Return the skills of `corpus/registry.yaml` that pass the filter."""
    sources = load_sources([], str(corpus / "registry.yaml"))
    snapshots = crawl(run, sources, CrawlOptions()).snapshots
    rows = pl.concat(parse_rows(run, pieces) for pieces in plan(snapshots))
    return filter_rows(run, rows).filter(ALIVE)
