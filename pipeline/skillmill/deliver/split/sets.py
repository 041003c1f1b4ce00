"""A release's skills, read for splitting, and written again as one Parquet file for each set."""

import json
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from skillmill.core.errors import UsageError
from skillmill.deliver.split.families import find_families
from skillmill.deliver.split.sides import SIDES, WITHHELD, Plan, assign
from skillmill.warehouse import storage
from skillmill.warehouse.checksums import DamagedError
from skillmill.warehouse.database import Database
from skillmill.warehouse.tables import arrow_schema

_BATCH = 4096
_SKILLS = "SELECT skill_id, name, repo, md5(body) AS body_hash FROM skills ORDER BY skill_id"


def new_folder(given: str) -> Path:
    if storage.is_remote(given):
        raise UsageError(f"--to takes a folder on this machine, not {given}")
    to = Path(given).expanduser()
    if to.is_dir() and any(to.iterdir()):
        raise UsageError(f"{to} is not empty: give a new folder, so that no two splits are mixed")
    return to


def split_release(database: Database, plan: Plan, leaking: Sequence[str] = ()) -> pl.DataFrame:
    """Return each released skill's `family` and `split`, with the `reason` if it is withheld."""
    skills = pl.DataFrame(database.arrow(_SKILLS))
    families = find_families(skills, read_vectors(database, skills["skill_id"]), plan.cosine)
    return assign(skills.drop("body_hash").with_columns(families), plan, leaking)


def read_vectors(database: Database, ids: pl.Series) -> NDArray[np.float32]:
    """Return the embeddings of all released skills, in the order of their sorted `ids`."""
    width = database.release.manifest["models"]["embedding"]["dimensions"]
    embedded = database.arrow("SELECT skill_id FROM embeddings ORDER BY skill_id")["skill_id"]
    if not ids.equals(pl.Series(embedded)):
        release = database.release
        raise DamagedError(f"{release.folder} lacks one embedding for each skill: {release.remedy}")
    vectors = np.empty((len(ids), width), np.float32)
    for batch in database.batches("SELECT skill_id, embedding FROM embeddings", _BATCH):
        vectors[_places(ids, batch)] = batch["embedding"].flatten().to_numpy().reshape(-1, width)
    return vectors


def summarise(assigned: pl.DataFrame) -> list[dict[str, Any]]:
    rows = []
    for side in (*SIDES, WITHHELD):
        part = assigned.filter(split=side)
        rows.append(
            {
                "split": side,
                "skills": len(part),
                "share": len(part) / max(len(assigned), 1),
                "families": part["family"].n_unique(),
                "repositories": part["repo"].n_unique(),
            }
        )
    return rows


def write_split(
    database: Database, assigned: pl.DataFrame, plan: Plan, found: Mapping[str, Any], to: Path
) -> None:
    """Write the sets, `sides.parquet`, and `split.json`, which also holds what was `found`.

    They are moved into place when all are whole, and `split.json` last.
    """
    manifest = database.release.manifest
    record = {key: manifest[key] for key in ("release", "created_at", "redistributable")} | {
        "embedding": manifest["models"]["embedding"],
        "settings": asdict(plan),
        "sets": summarise(assigned),
        **found,
    }
    try:
        to.mkdir(parents=True, exist_ok=True)
        scratch = tempfile.TemporaryDirectory(prefix=".skillmill-", dir=to)
    except OSError as error:
        raise UsageError(f"cannot write to {to}: {error.strerror}") from None
    with scratch:
        draft = Path(scratch.name)
        _write_sets(database, assigned, draft)
        assigned.write_parquet(draft / "sides.parquet")
        (draft / "split.json").write_text(json.dumps(record, indent=2) + "\n", "utf-8")
        for file in sorted(draft.iterdir(), key=lambda file: file.suffix == ".json"):
            file.rename(to / file.name)


def _write_sets(database: Database, assigned: pl.DataFrame, folder: Path) -> None:
    schema = arrow_schema("skills").append(pa.field("family", pa.string()))
    with ExitStack() as stack:
        # `datasets` refuses a whole folder for one file with no rows.
        writers = {
            side: stack.enter_context(
                pq.ParquetWriter(folder / f"{side}.parquet", schema, compression="zstd")
            )
            for side in SIDES
            if side in assigned["split"]
        }
        for batch in database.batches("FROM skills", _BATCH):
            own = assigned[_places(assigned["skill_id"], batch)]
            rows = batch.append_column("family", own["family"].to_arrow()).cast(schema)
            for side, writer in writers.items():
                if len(part := rows.filter((own["split"] == side).to_arrow())):
                    writer.write_batch(part)


def _places(sorted_ids: pl.Series, batch: pa.RecordBatch) -> NDArray[np.uint32]:
    return sorted_ids.search_sorted(pl.Series(batch["skill_id"])).to_numpy()
