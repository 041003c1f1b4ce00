"""A build from start to end: check, claim the warehouse, crawl, and run the six stages."""

import dataclasses
import functools
import hashlib
import os
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import asdict, dataclass
from typing import Any

from skillmill.build import healing
from skillmill.core import progress
from skillmill.core.config import Listed, read_config
from skillmill.core.deny_list import parse_entries
from skillmill.core.errors import RunError, UsageError
from skillmill.core.records import digest
from skillmill.core.resources import data_path
from skillmill.core.settings import DEFAULT_WAREHOUSE, CrawlOptions, Settings
from skillmill.core.versions import package_version
from skillmill.engine import pool, relay, runners
from skillmill.engine.run import Run, sized
from skillmill.engine.runners import execute
from skillmill.models.llm.store import resolve
from skillmill.rules.license.policy import check_policy
from skillmill.sources.records import Crawl
from skillmill.sources.registry import load_sources
from skillmill.stages.crawl.steps import crawl
from skillmill.stages.emit.selection import check_condition
from skillmill.stages.judge.steps import check_judge
from skillmill.stages.shared import lanes, plugins
from skillmill.stages.shared.embeddings import chosen_encoder
from skillmill.warehouse import blobs, caveats, gains, journal, ruling_files, storage, writing
from skillmill.warehouse.releases import Location, Release, find_release
from skillmill.warehouse.replies import Replies


@dataclass(frozen=True, kw_only=True)
class BuildResult:
    """The release that a build left as the latest."""

    release: str
    location: str
    """The folder that can be published."""
    unchanged: bool
    """True when the latest release already had these inputs, so that none was written."""
    found: int
    released: int
    dropped: dict[tuple[str, str], int]
    """How many skills were dropped, by stage and reason, in the pipeline's order."""
    not_for_redistribution: str | None = None
    """Why the release must not be published, if it must not."""


def build(
    sources: Location | Sequence[Location | Listed] = (),
    *,
    registry: Location | None = None,
    warehouse: Location = DEFAULT_WAREHOUSE,
    settings: Settings | None = None,
    crawl_options: CrawlOptions | None = None,
    workers: int | None = None,
    partitions: int | None = None,
    beam_args: Sequence[str] = (),
) -> BuildResult:
    """Build a release from folders, tables, git URLs and a registry (a file, `public` or `sample`).

    `workers` is the number of processes on each Beam worker: by default every core on the local
    runner, and one elsewhere. `partitions` is the number of tasks in a shuffle, and changes no row.
    Raises `UsageError` or `RunError`; the last release is then intact.
    """
    start = functools.partial(
        start_build,
        sources,
        registry=registry,
        warehouse=warehouse,
        settings=settings,
        crawl_options=crawl_options,
        workers=workers,
        partitions=partitions,
        beam_args=beam_args,
    )
    try:
        return _build(start())
    except RunError as error:
        # A second attempt would have the whole of the LLM's budget to spend again.
        budgeted = settings and settings.llm and settings.llm.budget_tokens
        if budgeted or not blobs.damage_was_seen(writing.locate(warehouse)):
            raise
        progress.warn("damaged_fetch", f"{error}, and starts now")
    return _build(start())


def build_from(config: Location, **keys: Any) -> BuildResult:
    """Build as `skillmill build --config` does.

    `keys` are the file's own, and win over it. `filters` and `judge` also take plug-ins.
    """
    return build(**vars(read_config(config, **keys)))


def _build(started: AbstractContextManager[Run]) -> BuildResult:
    with started as run:
        if current := healing.standing_release(run.layout, journal.read(run.layout).inputs):
            return _result(current, unchanged=True)
        if run.workers > 1 and not run.on_cluster:
            pool.preload(run.workers, "skillmill.stages.pipeline")
        with as_stock(run) as stock:
            execute(stock, lambda pipeline: _six_stages(pipeline, stock))
        new, timeline = find_release(run.layout.root, run.release), progress.take_timeline()
        healing.record(new, stock_pipeline=True, timeline=timeline, etags=healing.etags(new))
        return _result(new, unchanged=False)


@contextmanager
def as_stock(run: Run) -> Iterator[Run]:
    """Make the run of a pipeline that has only our own steps, and whose runner is known."""
    stock = dataclasses.replace(run, stock=True)
    if run.on_cluster:
        yield stock
    elif not storage.is_remote(run.layout.root):
        yield dataclasses.replace(stock, spill=run.layout.work("shuffle"))
    else:
        with tempfile.TemporaryDirectory(prefix="skillmill-") as folder:
            yield dataclasses.replace(stock, spill=folder)


@contextmanager
def start_build(
    sources: Location | Sequence[Location | Listed] = (),
    *,
    registry: Location | None = None,
    warehouse: Location = DEFAULT_WAREHOUSE,
    settings: Settings | None = None,
    crawl_options: CrawlOptions | None = None,
    workers: int | None = None,
    partitions: int | None = None,
    beam_args: Sequence[str] = (),
) -> Iterator[Run]:
    """Hold the warehouse and crawl, for a pipeline of your own. The arguments are `build`'s.

    Yields the `Run` that the six transforms take. The pipeline must finish inside the block.
    """
    progress.take_timeline()
    progress.enter("start")
    named = [sources] if isinstance(sources, str | os.PathLike) else sources
    options = crawl_options or CrawlOptions()
    entries = load_sources(list(named), os.fspath(registry) if registry else None, options.map)
    run = _checked_run(warehouse, settings or Settings(), workers, tuple(beam_args))
    if partitions is not None and partitions < 1:
        raise UsageError(f"partitions must be at least 1, not {partitions}")
    judge_weights = check_judge(run.settings)

    with (
        writing.claimed(run.layout, run.owner) as release,
        relay.listening(run.layout),
        runners.plain_labels(),
    ):
        try:
            run = _with_rulings(run)
            healing.heal_fetches(run.layout)
            model = chosen_encoder(run.settings).identity
            if run.settings.llm:
                llm = resolve(Replies(run.layout), run.settings.llm)
                run = dataclasses.replace(run, settings=dataclasses.replace(run.settings, llm=llm))
            measured = _gains(run)
            progress.enter("crawl")
            crawled = crawl(run, entries, options)
            deciding = dataclasses.replace(run.settings, allow_empty=False)
            inputs = _digest_inputs(crawled, deciding, run.rulings, model, judge_weights, measured)
            sources_table = [asdict(row) for row in crawled.sources]
            repositories = [asdict(row) for row in crawled.repositories]
            journal.write(
                run.layout,
                journal.Journal(
                    crawled.snapshots,
                    sources_table,
                    repositories,
                    crawled.lock,
                    inputs,
                    judge_weights,
                    {"only": options.only, "max_repos": options.max_repos},
                    measured,
                ),
            )
            found = sum(count for snapshot in crawled.snapshots for _, count in snapshot.parts)
            run = sized(dataclasses.replace(run, release=release), found, partitions)
            if run.on_cluster:
                run = dataclasses.replace(run, lanes=lanes.count(run.partitions, run.settings.llm))
            yield run
        finally:
            pool.stop()


def _checked_run(
    warehouse: Location, settings: Settings, workers: int | None, beam_args: tuple[str, ...]
) -> Run:
    parse_entries(settings.deny)
    check_policy(settings)
    check_condition(settings.where)
    settings = plugins.packed(settings)
    if workers is not None and workers < 1:
        raise UsageError(f"workers must be at least 1, not {workers}")
    if settings.embedding_model and os.path.isdir(settings.embedding_model):
        folder = os.path.abspath(settings.embedding_model)
        settings = dataclasses.replace(settings, embedding_model=folder)

    runners.check(beam_args)
    runner, layout = runners.runner_name(beam_args), writing.locate(warehouse)
    if storage.is_remote(layout.root):
        pool.configure_stores(beam_args)
    elif runner == "dataflow":
        raise UsageError("Dataflow's workers cannot reach a local warehouse: give a gs:// URL")
    workers = workers or (pool.cores() if runner == "local" else 1)
    run = Run(
        layout=layout,
        settings=settings,
        workers=workers,
        on_cluster=runner != "local",
        beam_args=beam_args,
    )
    return dataclasses.replace(run, layout=dataclasses.replace(layout, owner=run.owner))


def _with_rulings(run: Run) -> Run:
    named = ruling_files.named_file(run.layout, run.settings.rulings)
    rulings = tuple(sorted(ruling_files.read_for_build(run.layout, named), key=repr))
    check_policy(run.settings, rulings)
    settings = dataclasses.replace(run.settings, rulings=named)
    return dataclasses.replace(run, settings=settings, rulings=rulings)


def _gains(run: Run) -> list[dict[str, Any]]:
    if not run.settings.with_gains:
        return []
    if not (rows := gains.of_stored(run.layout, "FROM skill_gains")):
        progress.warn(
            "no_gains", "no trial here measures a single skill, so `skill_gains` is empty"
        )
    return rows


def _six_stages(pipeline: Any, run: Run) -> None:
    # An unchanged build never gets here, and so never pays for these imports.
    from skillmill.stages import transforms

    for stage in transforms.STAGES:
        pipeline = pipeline | stage(run)


def _digest_inputs(crawled: Crawl, *choices: object) -> str:
    schemas = b"".join(file.read_bytes() for file in sorted(data_path("schemas").iterdir()))
    code = package_version(), hashlib.sha256(schemas).hexdigest()
    return digest(
        *code, *map(repr, (crawled.snapshots, crawled.sources, crawled.repositories, *choices))
    )


def _result(release: Release, *, unchanged: bool) -> BuildResult:
    funnel = release.manifest["funnel"]
    return BuildResult(
        release=release.name,
        location=release.folder,
        unchanged=unchanged,
        found=funnel["found"],
        released=funnel["released"],
        dropped={(drop["stage"], drop["reason"]): drop["skills"] for drop in funnel["dropped"]},
        not_for_redistribution=caveats.why_not_redistributable(release.manifest),
    )
