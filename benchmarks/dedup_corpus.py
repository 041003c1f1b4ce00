"""What the dedup benchmarks share: a corpus taken as far as the dedup stage."""

from pathlib import Path

import polars as pl

from skillmill.core.settings import CrawlOptions, Settings
from skillmill.engine import tasks
from skillmill.engine.rows import ALIVE
from skillmill.engine.run import Run
from skillmill.engine.steps import Shuffle, Step
from skillmill.sources.registry import load_sources
from skillmill.stages.crawl.steps import crawl
from skillmill.stages.dedup import steps
from skillmill.stages.dedup.model import Model
from skillmill.stages.filter.steps import filter_rows
from skillmill.stages.parse.steps import parse_rows, plan
from skillmill.warehouse.layout import Layout

LABELS = Path(__file__).parent / "labels"
RANK = Shuffle("dedup: rank", steps.rank_members)


def open_run(scratch: Path) -> Run:
    return Run(layout=Layout(str(scratch.resolve())), settings=Settings(license_policy="any"))


def text_steps(run: Run, model: Model | None = None) -> list[Step]:
    """Cluster by the exact and MinHash methods, and rank, as a build does before it embeds."""
    return [steps.SIGN, *steps.link_texts(steps.usual_rule(run.settings, model)), RANK]


def link_texts(run: Run, rows: pl.DataFrame, model: Model | None = None) -> pl.DataFrame:
    return tasks.apply(run, text_steps(run, model), rows)


def link_all(run: Run, rows: pl.DataFrame, model: Model | None = None) -> pl.DataFrame:
    by_meaning = steps.link_meanings(run.settings, steps.usual_rule(run.settings, model))
    return tasks.apply(run, [*text_steps(run, model), *by_meaning, RANK], rows)


def filtered_rows(run: Run, corpus: Path) -> pl.DataFrame:
    """Return the skills of `corpus/registry.yaml` that pass the filter."""
    sources = load_sources([], str(corpus / "registry.yaml"))
    snapshots = crawl(run, sources, CrawlOptions()).snapshots
    rows = pl.concat(parse_rows(run, pieces) for pieces in plan(snapshots))
    return filter_rows(run, rows).filter(ALIVE)
