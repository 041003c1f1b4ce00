"""Deduplication of the user's own table, by the steps that a build takes."""

import functools
import math
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, TypeVar, cast

import polars as pl
import pyarrow as pa

from skillmill.core import progress
from skillmill.core.errors import UsageError
from skillmill.core.records import TIERS, digest, skill_id
from skillmill.core.settings import PROFILE_MODELS, Settings, chosen_model
from skillmill.core.text import unix_line_ends
from skillmill.engine import pool
from skillmill.engine.rows import by_location, from_dicts
from skillmill.engine.run import Function, Run
from skillmill.models.llm.store import resolve
from skillmill.rules.parse.codes import Rejection
from skillmill.rules.parse.skill import body_hash, parse_document
from skillmill.stages.dedup import steps
from skillmill.warehouse import parquet, shards, storage
from skillmill.warehouse.blobs import PART_SIZE
from skillmill.warehouse.layout import Layout
from skillmill.warehouse.replies import Replies

Table = TypeVar("Table")

_TEXT = ("name", "description", "body")
_ORIGIN = {"repo": pl.String, "path": pl.String, "tier": pl.String, "bundled_files": pl.Int32}
_ADDED = ("cluster_id", "is_survivor", "link_method", "link_score")


def dedup(table: Table, *, settings: Settings | None = None, workers: int | None = None) -> Table:
    """Cluster the skills in an Arrow, Polars or pandas table, as a build would.

    It needs the columns `name`, `description` and `body`, or whole SKILL.md files in `content`.
    Returns the same rows, in the same order and kind of table, with `cluster_id`, `is_survivor`,
    `link_method` and `link_score`.
    """
    given = _read(table)
    if workers is not None and workers < 1:
        raise UsageError(f"workers must be at least 1, not {workers}")
    with tempfile.TemporaryDirectory(prefix="skillmill-") as folder:
        layout, settings = Layout(folder), settings or Settings()
        llm = settings.llm and resolve(Replies(layout), settings.llm)
        run = Run(
            layout=layout,
            settings=replace(settings, license_policy="any", llm=llm, filters=(), judge=None),
            workers=min(workers or pool.cores(), math.ceil(len(given) / PART_SIZE)),
        )
        rows = pl.concat([from_dicts([]), *_stored(layout, given)])
        if unread := rows["stage"].count():
            progress.warn(
                "unreadable_rows",
                f"{unread:,} of {len(rows):,} rows have no name, description or body "
                "that can be read, and are in no cluster",
            )
        try:
            clustered = _clustered(run, rows) if unread < len(rows) else rows
        finally:
            pool.stop()
    found = rows.select("skill_id").join(clustered, on="skill_id", maintain_order="left")
    return _extended(table, found.with_columns(is_survivor=pl.col("rank").fill_null(0) == 0))


def _clustered(run: Run, rows: pl.DataFrame) -> pl.DataFrame:
    """Take the steps of `stages.pipeline` that concern neither licences nor takedowns."""
    rows = steps.rank_members(run, steps.link_texts(run, _each(run, steps.sign_rows, rows)))
    # Any other rule clusters afresh, and so would have no use for these embeddings.
    if run.settings.dedup in ("all", "embedding"):
        if chosen_model(run.settings) == PROFILE_MODELS["default"]:
            _each(run, steps.embed_likely_survivors, rows)
        rows = steps.rank_members(run, steps.link_meanings(run, rows))
    return steps.link_as_set(run, rows)


def _each(run: Run, step: Function, rows: pl.DataFrame) -> pl.DataFrame:
    apply = pool.processes(run.workers).map if run.workers > 1 else map
    return pl.concat(apply(functools.partial(pool.call, step, run), by_location(rows)))


def _read(table: Any) -> pl.DataFrame:
    """Return the columns that count. The others are left alone, whatever they hold."""
    if not isinstance(table, pa.Table | pl.DataFrame) and not _is_pandas(table):
        kind = type(table).__name__
        raise UsageError(
            f"dedup takes a pyarrow Table, or a Polars or pandas DataFrame: got {kind}"
        )
    names = table.column_names if isinstance(table, pa.Table) else list(table.columns)
    missing = [name for name in _TEXT if name not in names]
    if missing and "content" not in names:
        raise UsageError(
            f"the table has no column {missing[0]}: it needs name, description and body, "
            "or whole SKILL.md files in content"
        )
    texts = ["content"] if missing else list(_TEXT)
    wanted = texts + [name for name in _ORIGIN if name in names]
    try:
        given = pl.DataFrame(table.select(wanted) if isinstance(table, pa.Table) else table[wanted])
        kinds = dict.fromkeys(_TEXT, pl.String) | {"content": pl.Binary} | _ORIGIN
        given = given.cast({name: kinds[name] for name in wanted})
    except (pl.exceptions.PolarsError, pa.ArrowException, UnicodeError) as error:
        cause = str(error).splitlines()[0]
        raise UsageError(f"cannot read the columns {', '.join(wanted)}: {cause}") from None
    for tier in set(given.get_column("tier", default=pl.Series([]))) - {*TIERS, None}:
        raise UsageError(f"tier must be one of {', '.join(TIERS)}, not {tier!r}")
    return given


def _stored(layout: Layout, given: pl.DataFrame) -> Iterator[pl.DataFrame]:
    """Write the texts to shards and yield their rows, as parsing does."""
    seen = Counter[str]()
    for number, part in enumerate(given.iter_slices(PART_SIZE)):
        shard, rows, texts = f"shards/{number}.parquet", [], []
        for row in part.to_dicts():
            repo, path = row.get("repo") or "", row.get("path") or ""
            text = _text(row, repo, path)
            content = digest(*text.values())
            # Ids break ties, so they must not depend on the order of the rows.
            key = skill_id(repo, path or content)
            seen[key] += 1
            key = key if seen[key] == 1 else skill_id(key, str(seen[key]))
            texts.append({"key": key + content, **text})
            rows.append(
                {
                    "skill_id": key,
                    "repo": repo,
                    "path": path,
                    "tier": row.get("tier") or "community",
                    "bundled_files": row.get("bundled_files") or 0,
                    "content_hash": content,
                    "shard": shard,
                    **(_measures(text["body"]) if text else {"stage": "parse"}),
                }
            )
        encoded = parquet.encode(pa.Table.from_pylist(texts, shards.SCHEMA))
        storage.write(layout.private(shard), encoded)
        yield from_dicts(rows)


def _text(row: dict[str, Any], repo: str, path: str) -> dict[str, str]:
    """Return a row's name, description and body, or nothing if it lacks one."""
    if row.get("content"):
        try:
            row = vars(parse_document(row["content"], path or "SKILL.md", repo))
        except Rejection:
            return {}
    text = {name: unix_line_ends(row.get(name) or "") for name in _TEXT}
    return text if all(map(str.strip, text.values())) else {}


def _measures(body: str) -> dict[str, Any]:
    return {"body_hash": body_hash(body), "body_chars": len(body.strip())}


def _extended(table: Table, found: pl.DataFrame) -> Table:
    added = found.select(_ADDED)
    if isinstance(table, pl.DataFrame):
        return cast(Table, table.with_columns(added))
    if isinstance(table, pa.Table):
        kept = table.select([name for name in table.column_names if name not in _ADDED])
        for column in added:
            kept = kept.append_column(column.name, column.to_arrow())
        return cast(Table, kept)
    frame: Any = table
    return cast(Table, frame.assign(**dict(added.to_pandas().set_axis(frame.index).items())))


def _is_pandas(table: object) -> bool:
    """pandas is no dependency of ours. Whoever has one of its frames has imported it."""
    return "pandas" in sys.modules and isinstance(table, sys.modules["pandas"].DataFrame)
