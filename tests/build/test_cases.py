"""Repositories of the kinds that people report faults with, all in one build."""

import json
import shutil
from pathlib import Path

import pytest

import skillmill
from support import query, write_registry

CASES = Path(__file__).parent / "cases"
EXPECTED = [json.loads(line) for line in (CASES / "expected.jsonl").read_text().splitlines()]


@pytest.fixture(scope="module")
def rows(tmp_path_factory):
    scratch = tmp_path_factory.mktemp("cases")
    root = shutil.copytree(CASES, scratch / "repos")
    for line in (CASES / "links.tsv").read_text().splitlines():
        link, target = line.split("\t")
        (root / link).parent.mkdir(parents=True, exist_ok=True)
        (root / link).symlink_to(target)
    repos = {case["case"]: root / case["case"] for case in EXPECTED}
    registry = write_registry(scratch / "registry.yaml", repos)
    skillmill.build(registry=registry, warehouse=scratch / "warehouse", workers=1)
    sql = "SELECT l.*, s.license AS released_as FROM ledger l LEFT JOIN skills s USING (skill_id)"
    return {(row["repo"], row["path"]): row for row in query(scratch / "warehouse", sql)}


@pytest.mark.parametrize("case", EXPECTED, ids=lambda case: case["case"])
def test_the_outcome(rows, case):
    row = rows[case["case"], case["path"]]
    found = {"outcome": row["outcome"], "stage": row["stage"], "license": row["released_as"]}
    assert found == {key: case.get(key, value) for key, value in found.items()}, row["detail"]
