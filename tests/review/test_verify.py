import json

import pyarrow as pa
import pytest

from skillmill.warehouse.tables import arrow_schema
from support import cli, query

PART = "data/skills/part-00000.parquet"


def problems(release):
    status, out, _ = cli("verify", release, "--format", "json")
    rows = [tuple(row.values()) for row in json.loads(out)]
    assert status == (1 if rows else 0)
    return rows


def test_whole_releases_pass_even_with_the_hubs_own_files(history, release):
    assert cli("verify", "--warehouse", history.warehouse).out.startswith("ok: release 0002")
    (release / ".gitattributes").write_text("*.parquet filter=lfs\n")
    assert problems(release) == []


@pytest.mark.parametrize(
    ("file", "damage", "fault"),
    [
        (PART, None, "missing"),
        (PART, lambda data: data[:-100], "truncated"),
        (PART, lambda data: data[:50] + bytes([data[50] ^ 1]) + data[51:], "altered"),
        ("README.md", lambda data: data + b"more", "altered"),
    ],
)
def test_a_damaged_file_is_named(release, file, damage, fault):
    if damage:
        (release / file).write_bytes(damage((release / file).read_bytes()))
    else:
        (release / file).unlink()
    assert [problem[:2] for problem in problems(release)] == [(file, fault)]
    assert f"{file} ({fault})" in cli("verify", "--warehouse", release).err


def test_a_stray_file_is_named(release):
    (release / "report.html").write_text("withheld words")
    assert [problem[:2] for problem in problems(release)] == [("report.html", "unlisted")]


@pytest.mark.parametrize("text", ["", "[]", '{"format_version": 1}', '{"format_ver'])
def test_a_broken_manifest_gets_one_line(release, text):
    (release / "manifest.json").write_text(text)
    status, _, err = cli("verify", release)
    assert status in (1, 2)
    assert (err.count("\n"), "manifest.json" in err) == (1, True)


@pytest.mark.parametrize("change", [{"release": "../up"}, {"funnel": 3}, {"files": {"a": {}}}])
def test_a_manifest_of_the_wrong_shape_is_damaged(release, change):
    manifest = json.loads((release / "manifest.json").read_text())
    (release / "manifest.json").write_text(json.dumps(manifest | change))
    assert "manifest.json is damaged" in cli("verify", release).err


def test_a_table_is_held_to_its_schema(release, rewrite):
    schema = arrow_schema("skills")
    wider = schema.set(schema.names.index("safety"), pa.field("safety", pa.int64()))
    rewrite("skills", list, wider.remove(schema.names.index("body")))
    assert problems(release) == [
        (PART, "schema", "body is absent, not string; safety is int64, not int8")
    ]


@pytest.mark.parametrize(
    ("table", "change", "detail"),
    [
        ("skills", lambda rows: rows[1:], "released skills missing: 1"),
        ("skills", lambda rows: [*rows, rows[0]], "skills not released: 1"),
        (
            "skills",
            lambda rows: [rows[0] | {"license_status": "none"}, *rows[1:]],
            "not allowed: 1",
        ),
        ("embeddings", lambda rows: rows[1:], "skills with no vector: 1"),
        ("blobs", lambda rows: rows[1:], "contents missing: 1"),
        ("blobs", lambda rows: [*rows, {"sha256": "0", "content": b""}], "no released skill: 1"),
        ("blobs", lambda rows: [rows[0] | {"content": b"x"}, *rows[1:]], "unlike their hash: 1"),
    ],
)
def test_rows_are_held_to_each_other(release, rewrite, table, change, detail):
    rewrite(table, change)
    assert any(found.endswith(detail) for _, _, found in problems(release))


@pytest.mark.parametrize("table", ["ledger", "findings", "files"])
def test_a_private_table_in_a_release_is_caught(sample_warehouse, release, rewrite, table):
    rewrite(table, lambda _: query(sample_warehouse, f"FROM {table}"))
    leaks = {file for file, _, detail in problems(release) if "dropped skills" in detail}
    assert leaks == {f"data/{table}"}
