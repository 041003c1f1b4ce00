"""Whole builds from tables, beside a build of the same skills as folders."""

import json
import shutil
from collections import Counter

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import skillmill
from skillmill.core.resources import data_path
from support import cli, query, write_registry, write_skill

DECISIONS = "SELECT * EXCLUDE (commit) FROM ledger ORDER BY skill_id"


def build(warehouse, *sources, **options):
    skillmill.build(sources, warehouse=warehouse, workers=1, **options)
    return warehouse


def rows_of(folder):
    files = sorted(folder.rglob("SKILL.md"))
    return [{"path": str(it.relative_to(folder)), "content": it.read_bytes()} for it in files]


def differences(old, new):
    status, out, err = cli("diff", old / "releases/0001", new / "releases/0001", "--format", "json")
    assert status == 0, err
    return json.loads(out)


def test_folders_and_a_table_of_the_same_skills_get_the_same_decisions(tmp_path):
    for row in rows_of(data_path("registry", "sample")):
        (file := tmp_path / "skills" / row["path"]).parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(row["content"])
    pq.write_table(pa.Table.from_pylist(rows_of(tmp_path / "skills")), tmp_path / "skills.parquet")
    settings = skillmill.Settings(license_policy="any")
    ours = build(tmp_path / "a", tmp_path / "skills", settings=settings)
    theirs = build(tmp_path / "b", tmp_path / "skills.parquet", settings=settings)

    assert {row["stage"] for row in query(ours, DECISIONS)} >= {None, "parse", "filter", "dedup"}
    for sql in (DECISIONS, "FROM skills ORDER BY skill_id"):
        assert query(theirs, sql) == query(ours, sql)
    assert differences(ours, theirs) == []


def test_a_release_is_a_source_and_is_compared_by_its_texts(sample_warehouse, tmp_path):
    shutil.copytree(sample_warehouse / "releases/0001", tmp_path / "release")
    (part,) = (tmp_path / "release/data/skills").iterdir()
    released = pq.read_table(part).to_pylist()
    sizes = Counter(row["repo"] for row in released)
    edited, moved, respelt, gone, *rest = sorted(released, key=lambda row: -sizes[row["repo"]])
    rows = [
        edited | {"body": f"{edited['body']}\n\nThen tell the user."},
        moved | {"path": f"old/{moved['path']}"},
        respelt | {"repo": respelt["repo"].upper()},
        *rest,
    ]
    pq.write_table(pa.Table.from_pylist(rows), part)
    copy = build(tmp_path / "warehouse", tmp_path / "release")

    assert any(row["has_scripts"] for row in rest)
    found = differences(sample_warehouse, copy)
    # Without its scripts, a skill may be scored otherwise.
    reasons = [(it["change"], it["name"], it["reason"].removesuffix(",verdict")) for it in found]
    assert {it for it in reasons if it[2] != "verdict"} == {
        ("changed", edited["name"], "content"),
        ("added", moved["name"], "moved"),
        ("removed", moved["name"], "moved"),
        ("removed", gone["name"], "deleted"),
    }


@pytest.fixture(scope="module")
def mixed(tmp_path_factory):
    """A table with a licence column and a bad row, and a folder that has one of its originals."""
    home = tmp_path_factory.mktemp("mixed")
    columns = {
        "plain": {"license": "mit"},
        "both": {"license": ["MIT", "Apache-2.0"]},
        "unknown": {"license": "unknown"},
        "copyleft": {"license": "GPL-3.0-only"},
        "doubted": {"license": "MIT", "license_status": "unresolved"},
        "closed": {"license": "MIT"},
        "copied": {"license": "MIT"},
    }
    lines = ["{"]
    for name, column in columns.items():
        field = {"license": "Proprietary"} if name == "closed" else {}
        content = (write_skill(home / "rows" / name, **field) / "SKILL.md").read_text()
        lines.append(json.dumps({"path": name, "content": content, **column}))
    (home / "corpus.jsonl").write_text("\n".join(lines))
    write_skill(home / "origin/copied", license="GPL-3.0-only")
    registry = write_registry(home / "registry.yaml", {"origin": home / "origin"})
    return build(home / "warehouse", home / "corpus.jsonl", registry=registry)


def test_a_licence_column_is_an_aggregators_word(mixed):
    rows = query(mixed, "FROM ledger WHERE repo = 'corpus' AND name IS NOT NULL")
    assert {row["name"]: (row["outcome"], row["license_status"]) for row in rows} == {
        "plain": ("released", "allowed"),
        "both": ("released", "allowed"),
        "unknown": ("dropped", "none"),
        "copyleft": ("dropped", "restricted"),
        "doubted": ("dropped", "unresolved"),
        "closed": ("dropped", "restricted"),
        "copied": ("dropped", "restricted"),
    }
    (plain,) = query(mixed, "FROM skills WHERE name = 'plain'")
    assert (plain["tier"], plain["license"]) == ("aggregator", "MIT")
    assert [piece["kind"] for piece in plain["license_evidence"]] == ["column"]


def test_a_bad_row_is_in_the_ledger_and_the_release_is_sound(mixed):
    (row,) = query(mixed, "FROM ledger WHERE name IS NULL")
    assert (row["path"], row["stage"], row["reason"]) == (
        "corpus.jsonl, line 1",
        "parse",
        "bad_row",
    )
    assert "must be one JSON object" in cli("why", row["skill_id"], "--warehouse", mixed).out
    assert cli("verify", "--warehouse", mixed).status == 0
