"""The tables that are about skills, written a part at a time."""

from collections.abc import Iterator

import polars as pl
import pyarrow as pa

from skillmill.core import rubric
from skillmill.core.errors import UsageError
from skillmill.core.versions import code_version
from skillmill.engine.rows import ALIVE, releasable, update
from skillmill.engine.run import Run
from skillmill.rules.parse import document
from skillmill.stages.emit import draft
from skillmill.stages.emit import profile as profiles
from skillmill.stages.emit.license_texts import license_texts
from skillmill.stages.emit.profile import profile
from skillmill.stages.emit.terms import prepare_terms
from skillmill.warehouse import shards
from skillmill.warehouse.cache import open_cache
from skillmill.warehouse.tables import arrow_schema, tables

SKILLS_PER_PART = 1_500
ROWS_PER_PART = 20_000

_RELEASED = pl.col("outcome") == "released"


def score_rows(run: Run, rows: pl.DataFrame) -> pl.DataFrame:
    """Work out the scores that depend on the whole corpus."""
    released = rows.filter(ALIVE).sort("skill_id")
    if not released.select(
        (pl.col("judge").is_not_null() & releasable(run.settings.license_policy)).all()
    ).item():
        raise UsageError("EmitRelease must follow JudgeSkills and GateLicenses")
    if released.is_empty():
        return rows
    facets = released.select("utility", "robustness", "safety").iter_rows()
    scores: dict[str, list[float]] = {}
    content = [rubric.content_score(*scored) for scored in facets]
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


def split(rows: pl.DataFrame) -> Iterator[pl.DataFrame]:
    """Cut rows, in order of repository and path, into numbered parts."""
    # Counting only up to the last skill keeps a tail of dropped rows from making an empty part.
    skills = (ALIVE.cum_sum().cast(pl.Int64) - 1).clip(0) // SKILLS_PER_PART
    part = (skills + pl.int_range(pl.len()) // ROWS_PER_PART).rle_id()
    numbered = rows.sort("repo", "path").with_columns(part=part)
    return iter(numbered.partition_by("part") or [numbered])


def write_part(run: Run, rows: pl.DataFrame) -> pl.DataFrame:
    """Write one part of each table, and return its rows."""
    part = rows["part"][0] if len(rows) else 0
    columns = ["description", "repairs", "spec_issues", "files"]
    evidence = pl.DataFrame(arrow_schema("ledger").empty_table()).schema["license_evidence"]
    ledger = rows.join(
        shards.read(run.layout, rows, columns), on="skill_id", maintain_order="left"
    ).with_columns(
        outcome=pl.when(ALIVE).then(pl.lit("released")).otherwise(pl.lit("dropped")),
        spec_conformant=pl.col("spec_issues").list.len() == 0,
        license_evidence=pl.col("license_evidence").str.json_decode(evidence),
    )
    released = rows.filter(ALIVE)
    texts = license_texts(run, released) if len(released) else []
    contents = {
        "skills": _skills(run, ledger.filter(_RELEASED)),
        "ledger": ledger,
        "verdicts": ledger.filter(pl.col("judge").is_not_null()),
        "findings": _unnest(ledger, "findings"),
        "files": _unnest(ledger, "files"),
        "duplicates": ledger.filter(pl.col("link_tier").is_not_null()).with_columns(
            tier="link_tier", score="link_score"
        ),
        "license_texts": pa.Table.from_pylist(texts, arrow_schema("license_texts")),
    }
    for table, frame in contents.items():
        if tables()[table].private:
            draft.write_private_table(run, table, part, frame)
        public = _without_withheld(table, frame)
        # Some readers refuse an empty file among others.
        if len(public):
            draft.write_table(run, table, part, public)
    if len(released):
        prepare_terms(run, released)
    return rows


def _without_withheld(table: str, frame: pl.DataFrame) -> pl.DataFrame:
    withheld = tables()[table].withheld
    if withheld == "rows":
        return frame.filter(_RELEASED)
    if withheld:
        return frame.with_columns(pl.when(_RELEASED).then(pl.col(withheld)))
    return frame


def _unnest(ledger: pl.DataFrame, column: str) -> pl.DataFrame:
    listed = ledger.select("skill_id", "outcome", column).filter(pl.col(column).list.len() > 0)
    return listed.explode(column).unnest(column)


def _skills(run: Run, released: pl.DataFrame) -> pl.DataFrame:
    if released.is_empty():
        return released
    texts = shards.read(run.layout, released, ["body", "front_matter", "allowed_tools"])
    skills = released.hstack(texts.drop("skill_id")).with_columns(
        has_scripts=_bundles("scripts/"), has_references=_bundles("references/")
    )
    inputs = skills.select("content_score", "source_prior", "has_scripts", "has_references")
    quality = [rubric.quality_score(*row) for row in inputs.iter_rows()]
    return skills.with_columns(quality_score=pl.Series(quality, dtype=pl.Float64)).join(
        _profiles(run, skills), left_on="content_hash", right_on="key", maintain_order="left"
    )


def _bundles(folder: str) -> pl.Expr:
    inside = pl.element().struct.field("path").str.starts_with(folder)
    return pl.col("files").list.eval(inside).list.any()


def _profiles(run: Run, skills: pl.DataFrame) -> pl.DataFrame:
    cache = open_cache(run.layout, "profiles", code_version(profiles, document))
    keys = skills["content_hash"].to_list()
    new = skills.filter(pl.col("content_hash").is_in(cache.missing(keys)))
    bodies = new.select("content_hash", "body").iter_rows()
    cache.put(
        pa.Table.from_pylist([{"key": key} | profile(body)._asdict() for key, body in bodies])
    )
    return pl.DataFrame(pa.concat_tables(cache.get(keys)))
