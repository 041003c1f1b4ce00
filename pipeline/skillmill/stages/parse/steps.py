"""Stage 1 as steps: from snapshots to a row for every SKILL.md, with its text in a shard."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import polars as pl
import pyarrow as pa

from skillmill.core import records
from skillmill.core.provenance import is_by_agent
from skillmill.core.records import Folder, Snapshot
from skillmill.core.skill import Skill
from skillmill.core.versions import code_version
from skillmill.engine.rows import from_dicts
from skillmill.engine.run import Run
from skillmill.engine.steps import Sending, Sent
from skillmill.rules.parse import skill as parser
from skillmill.stages.parse.exhibits import exhibits
from skillmill.warehouse import blobs, journal, shards
from skillmill.warehouse.buckets import Span, open_bucket

_ORIGIN = dict.fromkeys(("repo", "commit", "tier", "source", "site_license"), pl.String) | {
    "first_party": pl.Boolean
}
_PIECE = pl.Schema(_ORIGIN | {"part": pl.String, "piece": pl.Int32, "skills": pl.Int32})
_COPIED = ("name", "description_chars", "body_chars", "body_hash", "reason", "detail")


def plan(snapshots: Iterable[Snapshot]) -> Iterator[pl.DataFrame]:
    """Split large repositories and join small ones into pieces of work of about one size."""
    listings: list[dict[str, Any]] = []
    size = piece = 0
    for snapshot in sorted(snapshots, key=lambda snapshot: snapshot.repo):
        origin = {name: getattr(snapshot, name) for name in _ORIGIN}
        for part, count in snapshot.parts:
            if listings and size + count > blobs.PART_SIZE:
                yield pl.DataFrame(listings, _PIECE)
                listings, size, piece = [], 0, piece + 1
            listings.append(origin | {"part": part, "piece": piece, "skills": count})
            size += count
    yield pl.DataFrame(listings, _PIECE)


def send_pieces(run: Run) -> Sending:
    for piece in plan(journal.read(run.layout).snapshots):
        # A row for each skill, since progress is counted in rows.
        repeated = piece.select(pl.all().repeat_by("skills").explode()).drop_nulls("piece")
        yield Sent("pieces", repeated, pl.col("piece"))


def parse_piece(run: Run, *, pieces: pl.DataFrame) -> Sending:
    yield Sent("rows", parse_rows(run, pieces.unique(maintain_order=True)))


def parse_rows(run: Run, pieces: pl.DataFrame) -> pl.DataFrame:
    """Make the rows of one piece of work, parsing only the skills that are new or changed."""
    found: dict[str, tuple[Snapshot, Folder]] = {}
    rows: dict[str, dict[str, Any]] = {}
    for piece in pieces.to_dicts():
        part, number, _ = (piece.pop(name) for name in ("part", "piece", "skills"))
        snapshot = Snapshot(**piece, parts=())
        for folder in blobs.get_folders(run.layout, part):
            row = _origin(snapshot, folder) | {"piece": number, "home": number}
            key = shards.key(row["skill_id"], row["content_hash"], folder.files)
            found[key], rows[key] = (snapshot, folder), row

    span = Span.of((row["repo"], row["path"]) for row in rows.values())
    cache = open_bucket(run.layout, span, shards.KIND, code_version(parser, shards))
    missing = cache.missing(found)
    load = blobs.Loader(run.layout, blobs.places(found[key][1].files[0] for key in missing))
    new = [{"key": key} | _read(load, *found[key]) for key in missing]
    cache.put(pa.Table.from_pylist(new, shards.SCHEMA))
    cache.gather(found)

    fields = {}
    for shard, texts in cache.segments(found, [*_COPIED, "license_field"]):
        for text in texts.to_pylist():
            fields[text["key"]] = text["license_field"]
            rows[text["key"]] |= {column: text[column] for column in _COPIED} | {
                "shard": shard.removeprefix(run.layout.private("")),
                "stage": _stage(text["reason"]),
            }
    for key, collected in exhibits(run.layout, found, fields).items():
        rows[key]["license_exhibits"] = collected
    return from_dicts(rows.values())


def _stage(reason: str | None) -> str | None:
    """Nothing is wrong with an alias, so it does not count as a failure to parse."""
    return reason and ("filter" if reason == "alias" else "parse")


def _origin(snapshot: Snapshot, folder: Folder) -> dict[str, Any]:
    content_hash = records.content_hash(folder.files)
    return {
        "skill_id": records.skill_id(snapshot.repo, folder.path),
        "source": snapshot.source,
        "repo": snapshot.repo,
        "tier": "agent" if is_by_agent(folder.files) else snapshot.tier,
        "first_party": snapshot.first_party,
        "commit": snapshot.commit,
        "path": folder.path,
        # A folder that was not read whole must not pass for one that was.
        "content_hash": records.digest(content_hash, *folder.refusal)
        if folder.refusal
        else content_hash,
        "bundled_files": max(0, len(folder.files) - 1),
    }


def _read(load: Callable[[str], bytes], snapshot: Snapshot, folder: Folder) -> dict[str, Any]:
    parsed = parser.parse_skill(folder, snapshot.repo, load)
    hashed = parser.body_hash(parsed.body) if isinstance(parsed, Skill) else None
    return shards.record(folder.files, parsed) | {"body_hash": hashed}
