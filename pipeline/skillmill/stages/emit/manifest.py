"""The last files of a release: sources, card, views, and the manifest that makes it exist."""

import json
from collections import Counter
from collections.abc import Iterable
from dataclasses import asdict, replace
from datetime import UTC, datetime
from importlib.metadata import version
from typing import Any

import polars as pl
import pyarrow as pa

from skillmill.core.card import card_of
from skillmill.core.errors import RunError
from skillmill.core.plugins import label
from skillmill.core.records import digest
from skillmill.core.settings import Settings, chosen_judge, own_filters, own_judge
from skillmill.engine.rows import from_dicts
from skillmill.engine.run import Run
from skillmill.models.encoders import Encoder
from skillmill.rules.judge.weights import accuracy_of
from skillmill.stages.emit import card, citation, emptiness, indexes, rulings, takedowns
from skillmill.stages.emit.draft import Draft
from skillmill.stages.emit.withholding import public_repository
from skillmill.stages.shared.weights import read_weights
from skillmill.warehouse import caveats, checksums, journal, mailbox, storage, writing
from skillmill.warehouse.database import derived_views
from skillmill.warehouse.layout import FORMAT_VERSION, MANIFEST, RECORD
from skillmill.warehouse.tables import arrow_schema, tables

_STAGES = ("parse", "filter", "dedup", "deny", "ruling", "judge", "license", "select")


def publish(run: Run, encoder: Encoder) -> None:
    layout, release, settings = run.layout, run.release, run.settings
    draft, model = Draft(layout, release), encoder.identity
    if storage.exists(layout.release(release, MANIFEST)):
        return  # a runner may repeat a step
    crawl = journal.read(layout)
    repositories = [public_repository(row, settings) for row in crawl.repositories]
    for table, rows in (("sources", crawl.sources), ("repositories", repositories)):
        draft.write_table(table, 0, pa.Table.from_pylist(rows))
    if crawl.gains:
        tried = pl.col("content_hash").is_in([row["content_hash"] for row in crawl.gains])
        parts = draft.scan_table("skills", ["content_hash"])
        hashes = {one for part in parts for one in part.filter(tried)["content_hash"]}
        gains = [row for row in crawl.gains if row["content_hash"] in hashes]
        draft.write_table(
            "skill_gains", 0, pa.Table.from_pylist(gains, arrow_schema("skill_gains"))
        )
    draft.write_table("dedup_pairs", 0, pa.Table.from_pylist(journal.read_pairs(layout)))
    if not storage.names(layout.draft(release, "index")):
        indexes.write(draft, 0, from_dicts([]), encoder, settings.device)
    for table in tables():
        if not storage.names(layout.draft(release, "data", table)):
            draft.write_table(table, 0, pl.DataFrame())

    funnel = _funnel(draft, run.found)
    if not funnel["released"] and not settings.allow_empty:
        emptiness.refuse_accident(draft)
    for last in layout.releases()[-1:]:
        takedowns.warn_of_changes(draft, last)
    released = _tally(draft, "skills", "repo")
    first_party = {at.repo: released.get(at.repo, 0) for at in crawl.snapshots if at.first_party}
    files = draft.receipts("public")
    manifest = {
        "format_version": FORMAT_VERSION,
        "release": release,
        "skillmill_version": version("skillmill"),
        "created_at": datetime.now(UTC).isoformat(timespec="seconds"),
        "redistributable": settings.license_policy != "any" and not any(first_party.values()),
        "first_party": first_party,
        "card": _card(settings, _tally(draft, "skills", "language")),
        "settings": _public_settings(settings, crawl.judge_weights) | crawl.scope,
        "departures": _departures(settings) + [key for key, on in crawl.scope.items() if on],
        "pipeline": "stock" if run.stock else "custom",
        "plugins": _plugins(settings),
        "models": {
            "embedding": asdict(model),
            "judges": sorted(_tally(draft, "verdicts", "judge")),
            "embedded_accuracy": {
                target: measured._asdict()
                for target, measured in accuracy_of(read_weights(settings.judge_weights)).items()
            },
        },
        "funnel": funnel,
        "personal_data": _personal_data(draft),
        "commits": {snapshot.repo: snapshot.commit for snapshot in crawl.snapshots},
        "files": files,
    }
    ruled = rulings.read(draft)
    columns = ("license", "category", "risk")
    licenses, categories, risks = (_tally(draft, "skills", column) for column in columns)
    readme = card.render_card(manifest, crawl.sources, licenses, categories, risks, ruled)
    for path, text in (
        ("README.md", readme),
        ("CITATION.cff", citation.render_cff(manifest)),
        ("views.sql", _views_sql(model.dimensions)),
    ):
        draft.write_file(path, text.encode())
        files[path] = checksums.entry(text.encode())
    draft.write_private_file("sources.lock", crawl.lock.encode())
    draft.write_private_table("warnings", 0, pl.DataFrame(mailbox.warnings(layout)))
    encoded = json.dumps(manifest | {"files": dict(sorted(files.items()))}, indent=1).encode()

    # A skill that could not be judged may be next time, so such a release is never up to date.
    unjudged = any(drop["reason"] == "unjudged" for drop in funnel["dropped"])
    # Nor is one made with a plug-in that states no version, whose answers may have changed.
    unversioned = any(plugin["version"] is None for plugin in _plugins(settings))
    private = {
        "inputs": None if unjudged or unversioned or journal.is_unsettled(layout) else crawl.inputs,
        "embedding_model": settings.embedding_model,
        "rulings": settings.rulings,
        "had_rulings": bool(run.rulings),
        "listings": [part for snapshot in crawl.snapshots for part, _ in snapshot.parts],
        "manifest": checksums.entry(encoded),
        "files": draft.receipts("private"),
    }
    storage.write(layout.build(release, RECORD), json.dumps(private).encode())
    writing.publish(layout, release, encoded, run.owner)


def _card(settings: Settings, languages: dict[str, int]) -> dict[str, Any]:
    """Unless the publisher names languages, they are those of one released skill in a hundred."""
    given, total = card_of(settings), sum(languages.values())
    common = [code for code, count in languages.items() if code != "und" and count * 100 >= total]
    return given | {"languages": given["languages"] or common}


def _views_sql(dimensions: int) -> str:
    """Write the script that gives plain DuckDB the views, when run in a release's folder."""
    stored = (
        f"CREATE OR REPLACE VIEW {name} AS FROM 'data/{name}/*.parquet';" for name in tables()
    )
    heading = "-- Views over this release. In this folder, run: duckdb -init views.sql"
    return "\n\n".join([heading, "\n".join(stored), *derived_views(dimensions).values()]) + "\n"


def _funnel(draft: Draft, found: int) -> dict[str, Any]:
    """Count the ledger as it was written, and fail unless it accounts for every file found."""
    ledger = _counts(draft.scan_private_table("ledger", ["stage", "reason"]))
    released = sum(len(part) for part in draft.scan_table("skills", ["skill_id"]))
    dropped, rows = ledger.drop_nulls("stage"), ledger["skills"].sum()
    if released + dropped["skills"].sum() != found or rows != found:
        raise RunError(
            f"{found} skills were found, but {released} were written and the ledger has {rows} rows"
        )
    order = {stage: position for position, stage in enumerate(_STAGES)}
    drops = sorted(
        dropped.to_dicts(),
        key=lambda drop: (
            order.get(drop["stage"], len(order)),
            -drop["skills"],
            str(drop["reason"]),
        ),
    )
    return {"found": found, "released": released, "dropped": drops}


def _personal_data(draft: Draft) -> dict[str, int]:
    """Count the skills that had any, and those that had each kind. A skill lies in one part."""
    counts = Counter[str]()
    for part in draft.scan_private_table("personal_data", ["skill_id", "kind"]):
        counts.update(part.unique()["kind"], skills=part["skill_id"].n_unique())
    return {name: counts[name] for name in ("skills", *caveats.PERSONAL_DATA)}


def _tally(draft: Draft, table: str, column: str) -> dict[str, int]:
    counts = _counts(draft.scan_table(table, [column])).fill_null("none").group_by(column).sum()
    return dict(counts.sort("skills", column, descending=[True, False]).iter_rows())


def _counts(parts: Iterable[pl.DataFrame]) -> pl.DataFrame:
    """Count the `skills` that have each distinct row."""
    counted = pl.concat(part.group_by(part.columns).len("skills") for part in parts)
    return counted.group_by(pl.exclude("skills")).sum()


def _departures(settings: Settings) -> list[str]:
    """Name the settings that decided otherwise than their defaults would have."""
    stock, ours = (_public_settings(each, "") for each in (Settings(), settings))
    names = [name for name in ours if ours[name] != stock.get(name) and name != "device"]
    return names + [name for name in ("judge_weights", "embedding_model") if vars(settings)[name]]


def _plugins(settings: Settings) -> list[dict[str, str | None]]:
    roles = [*(("filter", one) for one in own_filters(settings)), ("judge", own_judge(settings))]
    return [{"role": role, "name": one.name, "version": one.version} for role, one in roles if one]


def _public_settings(settings: Settings, judge_weights: str) -> dict[str, Any]:
    """Leave out what belongs to the builder: paths, the endpoint, and who asked for a takedown."""
    public = asdict(replace(settings, filters=(), judge=None))
    del public["embedding_model"], public["allow_empty"], public["rulings"], public["filters"]
    for name in card_of(settings):
        del public[name]
    llm, judge = settings.llm, own_judge(settings)
    deciding = ("model", "context_tokens", "reasoning_effort")
    return public | {
        "judge": label(judge) if judge else chosen_judge(settings),
        "judge_weights": judge_weights,
        "llm": llm and {name: vars(llm)[name] for name in deciding},
        "deny": {"entries": len(settings.deny), "digest": digest(*sorted(settings.deny))},
    }
