"""Personal data in the skills that would be released: report it, redact it, or drop the skill."""

import functools
from collections.abc import Collection
from typing import Any

import polars as pl
import pyarrow as pa

from skillmill.core import records
from skillmill.core.versions import code_version
from skillmill.engine.rows import ALIVE, KEPT, by_piece, drop, update
from skillmill.engine.run import Run
from skillmill.rules.parse import skill as parser
from skillmill.rules.privacy import skills as rule
from skillmill.rules.privacy.texts import Datum, redact_excerpt, redact_words, shows
from skillmill.stages.shared import results
from skillmill.warehouse import blobs, shards
from skillmill.warehouse.buckets import Span, open_bucket
from skillmill.warehouse.layout import Layout

_HOLDS = pl.col("personal_data").list.len() > 0


def screen_rows(run: Run, rows: pl.DataFrame) -> pl.DataFrame:
    """A redacted skill's row names its new files from here on, so no later step reads the old."""
    alive, setting = rows.filter(ALIVE), run.settings.personal_data
    cache = results.open_results(run.layout, "personal-data", rule)
    found = results.for_rows(run.layout, cache, alive, rule.search)
    rows = update(
        rows,
        (
            {"skill_id": key, "personal_data": [rule.Finding(*one)._asdict() for one in findings]}
            for key, findings in zip(alive["skill_id"], found, strict=True)
            if findings
        ),
    )
    if setting == "report":
        return rows
    # A ruling that keeps a skill was not made about its personal data, which still goes.
    mended = rows.filter(ALIVE & _HOLDS & (KEPT | (setting == "redact")))
    for piece in by_piece(mended):
        rows = update(rows, _redact_files(run.layout, piece))
    kinds = pl.col("personal_data").list.eval(pl.element().struct.field("kind")).list.unique()
    cause = "it holds personal data" + " that could not be redacted" * (setting == "redact")
    detail = pl.format(f"{cause}: {{}}", kinds.list.sort().list.join(", "))
    unmended = _HOLDS & pl.col("found_hash").is_null()
    rows = drop(rows, unmended, "select", pl.lit("personal_data"), detail)
    said = rows.filter(ALIVE | pl.col("name").str.contains("[@+/]"))
    return update(rows, map(_redact_what_is_said, said.iter_rows(named=True)))


def as_found(rows: pl.DataFrame) -> pl.DataFrame:
    """Name each skill's own files again, which rulings and takedowns go by."""
    return rows.with_columns(
        content_hash=pl.coalesce("found_hash", "content_hash"),
        shard=pl.coalesce("found_shard", "shard"),
    )


def _redact_files(layout: Layout, rows: pl.DataFrame) -> list[dict[str, Any]]:
    """Store each skill anew without its personal data, and return the changes to its row."""
    texts, changes = {}, {}
    store = functools.partial(blobs.put, layout)
    for row, skill in zip(rows.to_dicts(), shards.skills(layout, rows), strict=True):
        if redacted := rule.redact(skill, _known(row), row["repo"], store):
            content_hash = records.content_hash(redacted.files)
            key = shards.key(row["skill_id"], content_hash, redacted.files)
            texts[key] = {"key": key} | shards.record(redacted.files, redacted)
            changes[key] = {
                "skill_id": row["skill_id"],
                "name": redacted.name,
                "content_hash": content_hash,
                "found_hash": row["content_hash"],
                "found_shard": row["shard"],
            }
    cache = open_bucket(
        layout, Span.of_rows(rows), shards.KIND, "redacted", code_version(parser, shards)
    )
    cache.put(pa.Table.from_pylist([texts[key] for key in cache.missing(texts)], shards.SCHEMA))
    return [
        changes[key] | {"shard": shard.removeprefix(layout.private(""))}
        for key, shard in cache.locate(texts).items()
    ]


def _redact_what_is_said(row: dict[str, Any]) -> dict[str, Any]:
    """The judge and the licence rules read the skill as it was, and the READMEs above it."""
    known, name = _known(row), row["name"]
    if row["stage"]:
        return {"skill_id": row["skill_id"], "name": redact_words(name, known)}

    def clean(words: str | None) -> str | None:
        return words and redact_words(words, known, name)

    def cut(words: str | None) -> str | None:
        return words and redact_excerpt(words, known, name)

    return {
        "skill_id": row["skill_id"],
        "tags": [tag for tag in row["tags"] or () if not shows(tag, known)],
        "unread_files": [clean(path) for path in row["unread_files"] or ()],
        "findings": [
            one | {"file": clean(one["file"]), "quotation": cut(one["quotation"])}
            for one in row["findings"] or ()
        ],
        "license_evidence": [
            one | {"path": clean(one["path"]), "note": cut(one["note"])}
            for one in row["license_evidence"] or ()
        ],
    }


def _known(row: dict[str, Any]) -> Collection[Datum]:
    return {Datum(one["kind"], one["value"]) for one in row["personal_data"] or ()}
