"""A warehouse that a release wrote opens whole, with the caches and fetches that it left.

`warehouse.tar.gz` holds two builds of the bundled sample by that release, under the default policy
and then under `osi`. `rows.json` has a count and a digest of each table, as that release read them.
"""

import hashlib
import json
import tarfile
from pathlib import Path

import pytest

import skillmill
from support import cli, query

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("*/warehouse.tar.gz"))


@pytest.fixture(params=RELEASES, ids=lambda folder: folder.name)
def released(request):
    return request.param


@pytest.fixture
def warehouse(released, tmp_path):
    with tarfile.open(released / "warehouse.tar.gz") as archive:
        archive.extractall(tmp_path, filter="data")
    return tmp_path / "warehouse"


def summary(warehouse, release, table, columns):
    names = ", ".join(f'"{column}"' for column in columns)
    rows = sorted(map(repr, query(warehouse, f"SELECT {names} FROM {table}", release)))
    digest = hashlib.sha256("\n".join(rows).encode()).hexdigest()
    return {"columns": columns, "rows": len(rows), "sha256": digest}


def assert_unchanged(released, warehouse, release):
    tables = json.loads((released / "rows.json").read_text("utf-8"))[release]
    assert {t: summary(warehouse, release, t, tables[t]["columns"]) for t in tables} == tables
    assert cli("verify", "--warehouse", warehouse, "--release", release).status == 0


@pytest.mark.parametrize("release", ["0001", "0002"])
def test_every_row_reads_as_it_was_written(released, warehouse, release):
    assert_unchanged(released, warehouse, release)


def test_it_can_be_built_on_and_pruned(released, warehouse, sample_warehouse):
    assert skillmill.build(registry="sample", warehouse=warehouse, workers=1).release == "0003"
    ledger = "FROM ledger ORDER BY skill_id"
    assert query(warehouse, ledger) == query(sample_warehouse, ledger)

    assert cli("prune", "--keep", 2, "--caches", "--warehouse", warehouse).status == 0
    assert_unchanged(released, warehouse, "0002")
    explained = cli("why", "docker-image-slimming", "--release", 2, "--warehouse", warehouse)
    assert "\n+" in explained.out.replace(" ", "")
