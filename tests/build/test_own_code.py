"""Whole builds with plug-ins, or by a pipeline of one's own."""

import json
import os
from pathlib import Path

import apache_beam as beam
import polars as pl
import pytest
from apache_beam.runners.portability.fn_api_runner import FnApiRunner

import skillmill
from judge_fixtures import DANGEROUS
from skillmill.warehouse import blobs
from support import cli, query, write_library, write_registry, write_skill

NOTEBOOK = """
import os, skillmill

def banning(name):
    return lambda skill: f"in process {os.getpid()}" if skill.name == name else None

def house(skill):
    return skillmill.Opinion(category="COMMS")

settings = skillmill.Settings(
    filters=[skillmill.Plugin(banning("skill-001"), name="banned", version="7")],
    judge=skillmill.Plugin(house, version="2026-12"),
)
"""


def published(warehouse):
    folder = max(Path(warehouse, "releases").iterdir())
    return json.loads((folder / "manifest.json").read_text()), (folder / "README.md").read_text()


def test_a_stock_release_says_that_it_is(sample_warehouse):
    manifest, card = published(sample_warehouse)
    assert (manifest["pipeline"], manifest["plugins"]) == ("stock", [])
    assert "own code" not in card


def test_a_notebooks_functions_run_in_the_pool_and_are_on_record(tmp_path, monkeypatch):
    monkeypatch.setattr(blobs, "PART_SIZE", 2)
    exec(NOTEBOOK, cells := {"__name__": "__main__"})
    library, warehouse = write_library(tmp_path / "library", 3), tmp_path / "w"
    result = skillmill.build(library, warehouse=warehouse, settings=cells["settings"], workers=2)

    assert result.dropped == {("filter", "plugin:banned"): 1}
    [dropped] = query(warehouse, "SELECT detail FROM ledger WHERE stage = 'filter'")
    assert int(dropped["detail"].split()[-1]) != os.getpid()
    judged = query(warehouse, "SELECT DISTINCT judge, category FROM skills")
    assert judged == [{"judge": "plugin:house", "category": "COMMS"}]
    manifest, card = published(warehouse)
    assert manifest["plugins"] == [
        {"role": "filter", "name": "banned", "version": "7"},
        {"role": "judge", "name": "house", "version": "2026-12"},
    ]
    assert "- the filter banned, version 7\n- the judge house, version 2026-12" in card
    assert "plugin:banned" in cli("why", "skill-001", "--warehouse", warehouse).out

    exec(NOTEBOOK, cells := {"__name__": "__main__"})
    assert skillmill.build(library, warehouse=warehouse, settings=cells["settings"]).unchanged


def test_a_bare_filter_is_never_up_to_date_and_frees_no_copy_of_what_it_drops(tmp_path):
    write_skill(tmp_path / "origin/a", license="GPL-3.0-only")
    write_skill(tmp_path / "mirror/a", license="MIT")
    write_skill(tmp_path / "mirror/b", license="MIT")
    repos = {name: tmp_path / name for name in ("origin", "mirror")}
    registry = write_registry(tmp_path / "registry.yaml", repos, {"mirror": "aggregator"})
    settings = skillmill.Settings(
        filters=lambda skill: "copyleft" if "GPL" in skill.front_matter["license"] else None
    )
    for release in ("0001", "0002"):
        result = skillmill.build(registry=registry, warehouse=tmp_path / "w", settings=settings)
        assert (result.release, result.released) == (release, 1)
    assert "- the filter lambda, with no version" in published(tmp_path / "w")[1]

    settings = skillmill.Settings(filters=lambda skill: skill.name)
    with pytest.raises(skillmill.RunError, match="no skill passes your own filters"):
        skillmill.build(registry=registry, warehouse=tmp_path / "w", settings=settings)


def after_the_judge(tmp_path, **columns):
    with (
        skillmill.start_build(tmp_path / "library", warehouse=tmp_path / "w") as run,
        beam.Pipeline(FnApiRunner()) as pipeline,
    ):
        _ = (
            pipeline
            | skillmill.ParseSkills(run)
            | skillmill.DeduplicateSkills(run)
            | skillmill.JudgeSkills(run)
            | beam.Map(lambda batch: pl.DataFrame(batch).with_columns(**columns).to_arrow())
            | skillmill.GateLicenses(run)
            | skillmill.EmitRelease(run)
        )


def test_an_own_pipeline_says_so_and_is_held_to_the_schema_and_the_scan(tmp_path):
    write_library(tmp_path / "library", 1)
    write_skill(tmp_path / "library/bad", license="MIT", **DANGEROUS)
    with pytest.raises(skillmill.UsageError, match=r"utility must be a whole number .*, not 7\.5"):
        after_the_judge(tmp_path, utility=7.5)
    assert not (tmp_path / "w/releases").exists()

    after_the_judge(tmp_path, stage=None, reason=None, safety=10, risk=pl.lit("clear"))
    fates = "SELECT name, reason, risk FROM ledger JOIN scans USING (skill_id) ORDER BY name"
    assert [tuple(row.values()) for row in query(tmp_path / "w", fates)] == [
        ("bad", "hard_flag", "dangerous"),
        ("skill-000", None, "clear"),
    ]
    manifest, card = published(tmp_path / "w")
    assert manifest["pipeline"] == "custom"
    assert "**This release was made with its builder's own code:**\n\n- a pipeline" in card
