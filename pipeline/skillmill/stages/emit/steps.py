"""The steps that write a release: score, then tables, indexes, files and the manifest."""

from collections.abc import Iterable, Iterator
from functools import partial
from itertools import starmap

import polars as pl
import pyarrow as pa

from skillmill.core import rubric
from skillmill.core.errors import UsageError
from skillmill.core.settings import chosen_weights
from skillmill.engine.rows import ALIVE, KEPT, releasable, update
from skillmill.engine.run import Run
from skillmill.stages.emit import indexes, manifest, parts, rulings, selection
from skillmill.stages.emit.draft import Draft
from skillmill.stages.emit.privacy import as_found
from skillmill.stages.shared.embeddings import chosen_encoder
from skillmill.warehouse import blobs, shards

SKILLS_PER_PART = 1_500
ROWS_PER_PART = 20_000
BYTES_PER_PART = 32 << 20


def score_rows(run: Run, rows: pl.DataFrame) -> pl.DataFrame:
    """Work out the scores that depend on the whole corpus."""
    released = rows.filter(ALIVE).sort("skill_id")
    if not released.select(
        (pl.col("judge").is_not_null() & releasable(run.settings.license_policy)).all()
    ).item():
        raise UsageError("EmitRelease must follow JudgeSkills and GateLicenses")
    if released.is_empty():
        return rows
    weights = chosen_weights(run.settings)
    facets = released.select("utility", "robustness", "safety").iter_rows()
    scores: dict[str, list[float]] = {}
    content = list(starmap(partial(rubric.content_score, weights=weights), facets))
    for repo, score in zip(released["repo"], content, strict=True):
        scores.setdefault(repo, []).append(score)
    # Summed in order of id, so that the last bit does not depend on how the rows arrived.
    corpus_mean = sum(content) / len(content)
    priors = {
        repo: rubric.source_prior(len(own), sum(own) / len(own), corpus_mean)
        for repo, own in scores.items()
    }
    return update(
        rows,
        (
            {"skill_id": skill_id, "content_score": score, "source_prior": priors[repo]}
            for skill_id, repo, score in zip(*released["skill_id", "repo"], content, strict=True)
        ),
    )


def into_parts(rows: pl.DataFrame) -> Iterator[pl.DataFrame]:
    """Cut rows, in order of repository and path, into numbered parts."""
    # Counting only up to the last skill keeps a tail of dropped rows from making an empty part.
    skills = (ALIVE.cum_sum().cast(pl.Int64) - 1).clip(0) // SKILLS_PER_PART
    part = (skills + pl.int_range(pl.len()) // ROWS_PER_PART).rle_id()
    numbered = rows.sort("repo", "path").with_columns(part=part)
    return iter(numbered.partition_by("part") or [numbered])


def select_rows(run: Run, rows: pl.DataFrame) -> pl.DataFrame:
    """Apply the quality floor and the condition. Scores are settled, so neither moves one."""
    if (alive := rows.filter(ALIVE & ~KEPT)).is_empty():
        return rows
    skills = parts.skills_of(run.layout, alive, chosen_weights(run.settings))
    return selection.select(rows, skills, run.settings)


def write_tables(run: Run, rows: pl.DataFrame) -> pl.DataFrame:
    draft = Draft(run.layout, run.release)
    parts.write_part(draft, rows, chosen_weights(run.settings), run.settings.dropped)
    # Counting terms here, in the pool, leaves less for the one worker that writes the indexes.
    indexes.cache_terms(run.layout, rows.filter(ALIVE))
    return rows


def write_indexes_and_list_files(run: Run, rows: pl.DataFrame) -> Iterable[pl.DataFrame]:
    """Return the distinct files that the tables refer to, in numbered parts and order of hash."""
    draft = Draft(run.layout, run.release)
    rulings.write(draft, run, as_found(rows))
    indexes.write(draft, rows, chosen_encoder(run.settings), run.settings.device)
    licences = draft.scan_table("license_texts", ["sha256"])
    files = shards.read(run.layout, rows.filter(ALIVE), ["files"]).explode("files").unnest("files")
    wanted = [
        files.select("sha256", "size", "pack"),
        *(frame.unique().with_columns(size=pl.lit(0, pl.Int64)) for frame in licences),
    ]
    stored = pl.concat(wanted, how="diagonal").drop_nulls("sha256")
    distinct = stored.group_by("sha256").max().sort("sha256")
    numbered = distinct.with_columns(part=(pl.col("size").cum_sum() // BYTES_PER_PART).rle_id())
    return numbered.partition_by("part") or [numbered]


def write_files(run: Run, wanted: pl.DataFrame) -> pl.DataFrame:
    if hashes := wanted["sha256"].to_list():
        content = blobs.get_all(run.layout, wanted["sha256", "pack"].rows())
        table = pa.table({"sha256": hashes, "content": [content[sha256] for sha256 in hashes]})
        Draft(run.layout, run.release).write_table("blobs", wanted["part"][0], table)
    return wanted.clear()


def publish(run: Run, _: pl.DataFrame) -> Iterable[pl.DataFrame]:
    model = chosen_encoder(run.settings).identity
    manifest.publish(run, model)
    return ()
