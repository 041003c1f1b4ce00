"""The tables that are about skills, written a part at a time."""

import polars as pl

from skillmill.core import rubric
from skillmill.core.installed import files_hash
from skillmill.core.records import File
from skillmill.core.settings import Dropped
from skillmill.engine.rows import ALIVE
from skillmill.rules.parse import gaps
from skillmill.rules.privacy.texts import MARKERS
from skillmill.stages.emit import attribution, profile
from skillmill.stages.emit.draft import Draft
from skillmill.stages.emit.license_texts import encode, license_texts
from skillmill.stages.emit.privacy import as_found
from skillmill.stages.emit.withholding import RELEASED, public_rows
from skillmill.stages.shared import results
from skillmill.warehouse import shards
from skillmill.warehouse.layout import Layout
from skillmill.warehouse.tables import tables

NO_FILES = pl.DataFrame(schema={"sha256": pl.String, "size": pl.Int64, "pack": pl.String})


def write_part(
    draft: Draft, rows: pl.DataFrame, weights: rubric.Weights, dropped: Dropped
) -> pl.DataFrame:
    """Write one part of each table, and return the distinct files that the release needs for it."""
    part = rows["part"][0] if len(rows) else 0
    ledger = _ledger(draft.layout, rows)
    if texts := license_texts(draft.layout, rows.filter(ALIVE)):
        draft.write_part("license_texts", part, encode(texts), len(texts))
    skills = _skills(draft.layout, ledger.filter(RELEASED), weights)
    ledger = ledger.update(skills["skill_id", "modified"], on="skill_id")
    attribution.write(draft, part, skills, texts)
    contents = {
        "skills": skills,
        "ledger": as_found(ledger),
        "verdicts": ledger.filter(pl.col("judge").is_not_null()),
        "risks": ledger.filter(pl.col("risk").is_not_null()),
        "findings": _unnest(ledger, "findings"),
        "personal_data": _unnest(ledger, "personal_data"),
        "files": _unnest(ledger, "files"),
        "duplicates": ledger.filter(pl.col("link_method").is_not_null()).with_columns(
            tier="link_method", score="link_score"
        ),
    }
    for table, frame in contents.items():
        if tables()[table].private:
            draft.write_private_table(table, part, frame)
        public = public_rows(table, frame, dropped)
        # Some readers refuse an empty file among others.
        if len(public):
            draft.write_table(table, part, public)
    cited = pl.DataFrame({"sha256": [text["sha256"] for text in texts]}, {"sha256": pl.String})
    bundled = contents["files"].filter(RELEASED).select(NO_FILES.columns)
    return pl.concat([bundled, cited], how="diagonal").drop_nulls("sha256").group_by("sha256").max()


def skills_of(layout: Layout, alive: pl.DataFrame, weights: rubric.Weights) -> pl.DataFrame:
    """Return these rows with every column that they would have in `skills`."""
    return _skills(layout, _ledger(layout, alive), weights)


def _ledger(layout: Layout, rows: pl.DataFrame) -> pl.DataFrame:
    parsed = shards.read(layout, rows, ["description", "repairs", "spec_issues", "files"])
    return rows.join(parsed, on="skill_id", maintain_order="left").with_columns(
        outcome=pl.when(ALIVE).then(pl.lit("released")).otherwise(pl.lit("dropped")),
        spec_conformant=pl.col("spec_issues").list.len() == 0,
        modified=pl.col("found_hash").is_not_null(),
    )


def _unnest(ledger: pl.DataFrame, column: str) -> pl.DataFrame:
    listed = ledger.select("skill_id", "outcome", column).filter(pl.col(column).list.len() > 0)
    return listed.explode(column).unnest(column)


def _skills(layout: Layout, released: pl.DataFrame, weights: rubric.Weights) -> pl.DataFrame:
    if released.is_empty():
        return released
    texts = shards.read(layout, released, ["body", "front_matter", "allowed_tools"])
    written = pl.concat_str("front_matter", "body")
    skills = released.hstack(texts.drop("skill_id")).with_columns(
        url=attribution.upstream_urls(layout, released),
        # It may come from a release or an export that was redacted.
        modified=pl.col("modified") | written.str.contains_any(list(MARKERS.values())),
        has_scripts=_bundles("scripts/"),
        has_references=_bundles("references/"),
    )
    inputs = skills.select("content_score", "source_prior", "has_scripts", "has_references")
    quality = [
        rubric.quality_score(content, prior, scripts, references, weights)
        for content, prior, scripts, references in inputs.iter_rows()
    ]
    cache = results.open_results(layout, "gaps", gaps)
    missing = results.for_rows(layout, cache, skills, gaps.missing_files)
    hashes = [files_hash(File(**file) for file in files) for files in skills["files"].to_list()]
    skills = skills.with_columns(
        missing_files=pl.Series(missing, dtype=pl.List(pl.String)), files_hash=pl.Series(hashes)
    )
    cache = results.open_results(layout, "profiles", profile)
    profiles = results.for_rows(layout, cache, skills, lambda skill: profile.profile(skill.body))
    return skills.hstack(
        pl.DataFrame(profiles, profile.Profile._fields, orient="row")
    ).with_columns(quality_score=pl.Series(quality, dtype=pl.Float64))


def _bundles(folder: str) -> pl.Expr:
    inside = pl.element().struct.field("path").str.starts_with(folder)
    return pl.col("files").list.eval(inside).list.any()
