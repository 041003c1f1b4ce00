"""Deduplication of the user's own table, by the steps that a build takes."""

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
from skillmill.core.settings import Settings
from skillmill.core.text import unix_line_ends
from skillmill.engine import pool, tasks
from skillmill.engine.rows import from_dicts
from skillmill.engine.run import Run, sized
from skillmill.engine.steps import Shuffle, Step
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
        settings = replace(settings, license_policy="any", llm=llm, filters=(), judge=None)
        run = sized(
            Run(layout=layout, settings=settings, workers=workers or pool.cores()), len(given)
        )
        rows = pl.concat([_positioned([]), *_stored(layout, given)]).sort("position")
        rows = rows.drop("position")
        if unread := rows["stage"].count():
            progress.warn(
                "unreadable_rows",
                f"{unread:,} of {len(rows):,} rows have no name, description or body "
                "that can be read, and are in no cluster",
            )
        try:
            clustered = tasks.apply(run, _steps(settings), rows) if unread < len(rows) else rows
        finally:
            pool.stop()
    found = rows.select("skill_id").join(clustered, on="skill_id", maintain_order="left")
    return _extended(table, found.with_columns(is_survivor=pl.col("rank").fill_null(0) == 0))


def _steps(settings: Settings) -> list[Step]:
    """Take the steps of `stages.pipeline` that concern neither licences nor takedowns."""
    rule, rank = steps.usual_rule(settings), Shuffle("dedup: rank", steps.rank_members)
    linking = [steps.SIGN, *steps.link_texts(rule), rank]
    # Any other rule clusters afresh, and so would have no use for these embeddings.
    if settings.dedup in ("all", "embedding"):
        linking += [*steps.link_meanings(settings, rule), rank]
    return linking + steps.link_as_set(settings)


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
    # A cache finds a row by its place, so rows that have none are placed by their positions.
    places = [name for name in ("repo", "path") if name in given.columns]
    ordered = given.with_row_index("position").sort(*places, "position")
    for number, part in enumerate(ordered.iter_slices(PART_SIZE)):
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
                    "path": path or f"{row['position']:010}",
                    "position": row["position"],
                    "piece": number,
                    "home": number,
                    "tier": row.get("tier") or "community",
                    "bundled_files": row.get("bundled_files") or 0,
                    "content_hash": content,
                    "shard": shard,
                    "name": text.get("name"),
                    **(_measures(text["body"]) if text else {"stage": "parse"}),
                }
            )
        encoded = parquet.encode(pa.Table.from_pylist(texts, shards.SCHEMA))
        storage.write(layout.private(shard), encoded)
        yield _positioned(rows)


def _positioned(rows: list[dict[str, Any]]) -> pl.DataFrame:
    positions = pl.Series([row["position"] for row in rows], dtype=pl.Int64)
    return from_dicts(rows).with_columns(position=positions)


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
