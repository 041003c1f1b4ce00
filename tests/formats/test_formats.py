"""A warehouse that a released skillmill wrote must open, whole, in every later one.

Each folder here is such a warehouse, less its caches and fetched files. Never regenerate one: when
the format changes, add another.
"""

import json
import shutil
from pathlib import Path

import pytest

import skillmill
from skillmill.warehouse.layout import FORMAT_VERSION
from skillmill.warehouse.tables import arrow_schema, sql_type, tables
from support import cli, contents, query, write_library

HERE = Path(__file__).parent


@pytest.fixture(params=sorted(HERE.glob("version-*")), ids=lambda folder: folder.name)
def warehouse(request, tmp_path):
    return shutil.copytree(request.param, tmp_path / "warehouse")


def version_of(warehouse):
    return json.loads((warehouse / "skillmill.json").read_text("utf-8"))["format_version"]


def test_it_verifies_and_every_table_has_its_rows(warehouse):
    assert cli("verify", "--warehouse", warehouse).status == 0
    rows = contents(warehouse)
    assert all(rows[table] for table in tables(1))
    assert (len(rows["ledger"]), len(rows["skills"])) == (44, 22)


@pytest.mark.parametrize("part", ["", "releases/0001"])
def test_it_has_todays_views_with_what_it_lacks_empty_or_null(warehouse, part, sample_warehouse):
    columns = (
        "SELECT table_name, column_name, data_type FROM information_schema.columns"
        " ORDER BY table_name, ordinal_position"
    )
    assert query(warehouse / part, columns) == query(sample_warehouse, columns)
    stored = tables(version_of(warehouse))
    for table, rows in contents(warehouse / part).items():
        filled = {column for row in rows for column, value in row.items() if value is not None}
        assert filled <= set(stored[table].columns) if table in stored else not rows


def test_version_1s_scans_are_read_from_the_verdicts_that_it_has():
    rows = query(
        HERE / "version-1",
        "SELECT outcome, stage, risk, scans.safety, verdicts.safety AS judged"
        " FROM ledger JOIN scans USING (skill_id) LEFT JOIN verdicts USING (skill_id)",
    )
    assert len(rows) == 44
    for row in rows:
        expected = {None: {"clear", "caution", "suspect"}, "judge": {"dangerous"}}
        assert row["risk"] in expected.get(row["stage"], {"not_scanned"})
        assert row["safety"] == row["judged"]


def test_every_type_is_spelt_for_duckdb_as_it_reads_from_a_file(sample_warehouse):
    for name, table in tables().items():
        nulls = ", ".join(f"NULL::{sql_type(kind)}" for kind, _ in table.columns.values())
        spelt, stored = (
            query(sample_warehouse, f"SELECT column_type FROM (DESCRIBE {sql})")
            for sql in (f"SELECT {nulls}", f"FROM {name}")
        )
        assert spelt == stored


def test_it_can_be_searched_explained_reported_and_exported(warehouse, tmp_path):
    here = ("--warehouse", warehouse)
    found = cli("search", "find the commit that broke the build", "-k", 1, "--format", "csv", *here)
    assert "git-bisect-regression" in found.out
    assert "\n+" in cli("why", "docker-image-slimming", *here).out.replace(" ", "")
    assert cli("report", "--output", tmp_path / "report.html", *here).status == 0
    assert cli("export", "--to", tmp_path / "out", "--where", "true", *here).status == 0
    assert len(list((tmp_path / "out").glob("*/SKILL.md"))) == 22


def test_an_export_chooses_by_the_risk_that_scans_has(warehouse, tmp_path):
    clear = query(warehouse, "FROM skills JOIN scans USING (skill_id) WHERE scans.risk = 'clear'")
    options = ("--sync", "--where", "skills.risk = 'clear'", "--warehouse", warehouse)
    assert cli("export", "--to", tmp_path / "out", *options).status == 0
    assert len(list((tmp_path / "out").glob("*/SKILL.md"))) == len(clear) > 0


def test_a_new_build_leaves_its_release_readable(warehouse, tmp_path):
    before = contents(warehouse)
    skillmill.build(write_library(tmp_path / "library", 1), warehouse=warehouse)
    assert len(query(warehouse, "FROM skills")) == 1
    assert version_of(warehouse) == FORMAT_VERSION
    assert contents(warehouse, "0001") == before
    assert "1 added, 0 changed, 22 removed" in cli("diff", "--warehouse", warehouse).err


def test_a_column_that_its_version_gained_later_is_null(release, rewrite):
    schema = arrow_schema("ledger")
    rewrite("ledger", list, schema.remove(schema.get_field_index("body_chars")))
    counts = "SELECT count(*) AS found, count(body_chars) AS measured FROM ledger"
    assert query(release, counts) == [{"found": 44, "measured": 0}]
