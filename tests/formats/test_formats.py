"""A warehouse that a released skillmill wrote must open, whole, in every later one.

Each folder here is such a warehouse, less its caches and fetched files. Never regenerate one: when
the format changes, add another.
"""

import shutil
from pathlib import Path

import pytest

import skillmill
from skillmill.warehouse.layout import FORMAT_VERSION
from support import cli, contents, query, write_library

HERE = Path(__file__).parent


@pytest.fixture(params=range(1, FORMAT_VERSION + 1), ids="version-{}".format)
def warehouse(request, tmp_path):
    return shutil.copytree(HERE / f"version-{request.param}", tmp_path / "warehouse")


def test_it_verifies_and_every_table_has_its_rows(warehouse):
    assert cli("verify", "--warehouse", warehouse).status == 0
    tables = contents(warehouse)
    assert all(tables.values())
    assert (len(tables["ledger"]), len(tables["skills"])) == (44, 22)


def test_it_can_be_searched_explained_reported_and_exported(warehouse, tmp_path):
    here = ("--warehouse", warehouse)
    found = cli("search", "find the commit that broke the build", "-k", 1, "--format", "csv", *here)
    assert "git-bisect-regression" in found.out
    assert "\n+" in cli("why", "docker-image-slimming", *here).out.replace(" ", "")
    assert cli("report", "--output", tmp_path / "report.html", *here).status == 0
    assert cli("export", "--to", tmp_path / "out", "--where", "true", *here).status == 0
    assert len(list((tmp_path / "out").glob("*/SKILL.md"))) == 22


def test_a_new_build_leaves_its_release_readable(warehouse, tmp_path):
    before = contents(warehouse)
    skillmill.build(write_library(tmp_path / "library", 1), warehouse=warehouse)
    assert len(query(warehouse, "FROM skills")) == 1
    assert contents(warehouse, "0001") == before
    assert "1 added, 0 changed, 22 removed" in cli("diff", "--warehouse", warehouse).err
