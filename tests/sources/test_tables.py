import gzip
import json
import os
import random
import tracemalloc

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import zstandard
from hypothesis import given, settings
from hypothesis import strategies as st

from skillmill.core.config import read_config
from skillmill.core.errors import RunError, UsageError
from skillmill.core.settings import CrawlOptions
from skillmill.rules.parse.skill import parse_document
from skillmill.sources import limits, stamps, state
from skillmill.sources.registry import load_sources
from skillmill.sources.tables import storing
from skillmill.sources.tables.rows import read_row
from skillmill.stages.crawl.steps import crawl
from skillmill.warehouse import blobs, packs
from sources.samples import entry, folders, skill, texts
from support import cli, write_skill

ROWS = [{"path": f"skills/{name}/SKILL.md", "content": skill(name)} for name in ("b", "é", "a")]
TEXTS = {f"t:{row['path']}": row["content"] for row in ROWS}
LINES = "".join(f"{json.dumps(row, ensure_ascii=False)}\n" for row in ROWS)


@pytest.fixture(autouse=True)
def _in_the_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(path, rows, **options):
    os.makedirs(os.path.dirname(path) or ".", exist_ok=True)
    if str(path).endswith(".parquet"):
        pq.write_table(pa.Table.from_pylist(rows, **options), path)
    else:
        with open(path, "w") as file:
            file.writelines(f"{row if isinstance(row, str) else json.dumps(row)}\n" for row in rows)
    return path


@pytest.fixture
def read(run):
    def go(*sources, map=(), **options):
        return crawl(run, load_sources(sources, None, map), CrawlOptions(**options))

    return go


def refusals(layout, crawled):
    found = (f for it in crawled.snapshots for f in folders(layout, it.parts).values())
    return {folder.path: folder.refusal and folder.refusal[0] for folder in found}


@pytest.mark.parametrize(
    "kind",
    [pa.string(), pa.large_string(), pa.string_view(), pa.binary(), pa.dictionary("int8", "utf8")],
    ids=str,
)
def test_any_type_of_text_is_read(read, layout, kind):
    write("t.parquet", ROWS, schema=pa.schema({"path": kind, "content": kind}))
    assert texts(layout, read("t.parquet")) == TEXTS


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("t.jsonl", LINES.encode("utf-8-sig")),
        ("t.JSONL", LINES.replace("}\n", "}\r\n\r\n").encode()),
        ("t.ndjson", LINES.replace("}\n", "}\r").strip().encode()),
        ("t.jsonl", LINES.replace('"path"', '"Path"').encode()),
        ("t.jsonl.gz", gzip.compress(LINES.encode())),
        ("t.jsonl.zst", zstandard.compress(LINES.encode())),
    ],
    ids=["bom", "crlf", "cr", "capital", "gzip", "zstd"],
)
def test_lines_are_read_however_they_were_saved(read, layout, tmp_path, name, data):
    (tmp_path / name).write_bytes(data)
    assert texts(layout, read(name)) == TEXTS


def test_a_table_is_stored_as_the_folder_of_its_skills_is(read, tmp_path):
    for row in ROWS:
        (tmp_path / "t" / row["path"]).parent.mkdir(parents=True)
        (tmp_path / "t" / row["path"]).write_text(row["content"])
    assert read(write("t.jsonl", ROWS)).snapshots == read("t").snapshots


@pytest.mark.parametrize("name", ["t.parquet", "t.jsonl"])
def test_columns_are_mapped_and_may_be_nested(read, layout, name):
    write(name, [{"text": r["content"], "meta": {"at": r["path"]}, "content": 1} for r in ROWS])
    assert texts(layout, read(name, map=["content=text, path=meta.at"])) == TEXTS


@pytest.mark.parametrize("written", ["a", "a/", "./a", "a\\SKILL.md", " a/SKILL.md "])
def test_a_path_may_be_that_of_the_folder(read, layout, written):
    write("t.jsonl", [{"path": written, "content": "x"}])
    assert texts(layout, read("t.jsonl")) == {"t:a/SKILL.md": "x"}


@pytest.mark.parametrize("name", ["t.parquet", "t.jsonl"])
def test_a_whole_number_will_do_for_a_path(read, layout, name):
    write(name, [{"id": 0, "content": "x"}])
    assert texts(layout, read(name, map=["path=id"])) == {"t:0/SKILL.md": "x"}


words = st.text("ab -#:'\"\n{[&*!|>%@é漢😀", min_size=1, max_size=40).map(str.strip).filter(bool)


@settings(max_examples=60)
@given(words, words, words, words)
def test_fields_are_written_so_that_the_parser_reads_them_back(name, description, body, license):
    row = {"path": "a", "name": name, "description": description, "body": body}
    row["front_matter"] = json.dumps({"license": license, "description": "an older one"})
    stored = []
    read_row("here", row, {key: key for key in row}, stored.append)
    document = parse_document(stored[0], "a/SKILL.md", "t")
    assert (document.name, document.description) == (" ".join(name.split()), description)
    assert (document.body, document.front_matter["license"]) == (body, license)


def test_every_bad_row_is_listed_with_its_cause(read, layout, monkeypatch):
    monkeypatch.setattr(limits, "SKILL_BYTES", 100)
    monkeypatch.setattr(limits, "LINE_CHARS", 400)
    unsafe = ["../up", "/etc/x", "C:\\x", "a//b", "a/.git/b", "a\x1b[2J", "a/" * 70]
    rows = [
        '{"path": "cut", "content": "',
        "[1]",
        {"path": None, "content": "x"},
        {"path": True, "content": "x"},
        {"path": "huge", "content": "x" * 1000},
        {"path": "null", "content": None},
        {"path": "list", "content": ["x"]},
        {"path": "half", "content": "\ud83d"},
        {"path": "large", "content": "x" * 101},
        {"path": "licensed", "content": "x", "license": [1]},
        {"path": "retried"},
        {"path": "retried", "content": "first"},
        {"path": "retried/SKILL.md", "content": "second"},
        {"path": "a", "content": "x", "repo": "../a"},
        *({"path": path, "content": "x"} for path in unsafe),
    ]
    crawled = read(write("t.jsonl", rows))
    assert refusals(layout, crawled) == {
        **{f"t.jsonl, line {line}": "bad_row" for line in (1, 2, 3, 4)},
        "t.jsonl, line 5": "file_too_large",
        **{f"{name}/SKILL.md": "bad_row" for name in ("null", "list", "half", "licensed")},
        "large/SKILL.md": "file_too_large",
        "retried/SKILL.md": None,
        **{f"t.jsonl, line {line}": "repeated_path" for line in (11, 13)},
        **{f"t.jsonl, line {line}": "unsafe_path" for line in range(14, 22)},
    }
    listed = folders(layout, crawled.snapshots[0].parts)
    (used,) = blobs.places(listed["retried/SKILL.md"].files)
    assert blobs.get(layout, *used) == b"first"
    assert listed["list/SKILL.md"].refusal[1] == "t.jsonl, line 7: content is a list, not text"


def test_parquet_text_that_is_not_utf8_spoils_only_its_row(read, layout):
    paths = pa.array([b"a", b"\xff"]).view(pa.string())
    pq.write_table(pa.table({"path": paths, "content": ["x", "y"]}), "t.parquet")
    expected = {"a/SKILL.md": None, "t.parquet, row 2": "unsafe_path"}
    assert refusals(layout, read("t.parquet")) == expected


@pytest.mark.parametrize("name", ["t.parquet", "t.jsonl"])
@pytest.mark.parametrize(
    ("row", "mapped", "message"),
    [
        ({"file": "a", "content": "x"}, "", "has no column path (it has file, content)"),
        ({"path": "a", "text": "x"}, "", "--map content=COLUMN"),
        ({"path": "a", "name": "x", "body": "x"}, "", "has no column description"),
        ({"path": "a", "content": 1}, "", "the column content of t."),
        ({"path": "a", "content": "x", "license": {"id": "MIT"}}, "", "holds an object, not text"),
        ({"path": "a", "content": "x"}, "licence=spdx", "has no column spdx"),
        ({"path": "a", "text": "x"}, "text=content", "write content=text"),
        ({"path": "a", "text": "x"}, "text", "takes FIELD=COLUMN"),
        ({"path": "a", "text": "x"}, "content=text,content=path", "two columns are named"),
    ],
)
def test_a_wrong_column_gets_one_line(tmp_path, name, row, mapped, message):
    status, out, err = cli("build", write(name, [row]), "--map", mapped)
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert message in err
    assert not (tmp_path / "skillmill-warehouse").exists()


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [
        ("t.parquet", LINES.encode(), "it is not Parquet"),
        ("t.jsonl", json.dumps(ROWS, indent=1).encode(), "line 1: .* this is an array"),
        ("t.jsonl", LINES.encode("utf-16"), "save the file as UTF-8"),
        ("t.jsonl.gz", gzip.compress(LINES.encode())[:-30], "cut short"),
    ],
    ids=["renamed", "array", "utf-16", "cut"],
)
def test_a_file_that_is_no_table_is_refused(read, tmp_path, name, data, message):
    (tmp_path / name).write_bytes(data)
    with pytest.raises(UsageError, match=message):
        read(name)


def test_a_table_must_exist_and_a_map_needs_one(read):
    with pytest.raises(UsageError, match=r"the table t\.parquet does not exist"):
        read("t.parquet")
    with pytest.raises(UsageError, match="no source is a"):
        read(".", map=["content=text"])


def test_parts_are_one_table_however_they_are_named(read, layout, tmp_path):
    files = [write(f"t/train-0000{n}-of-00003.parquet", [row]) for n, row in enumerate(ROWS)]
    for other in ("README.md", "_SUCCESS", ".train.parquet.crc"):
        (tmp_path / "t" / other).write_text("")
    for sources in (["t"], files, ["t/*.parquet"]):
        assert texts(layout, read(*sources)) == TEXTS
    apart = read(write("v1.jsonl", ROWS), write("v2.jsonl", ROWS))
    assert [snapshot.repo for snapshot in apart.snapshots] == ["v1", "v2"]


def test_a_folder_of_skills_that_has_a_table_is_a_folder(tmp_path):
    write("t/usage.jsonl", [{"calls": 1}])
    write_skill(tmp_path / "t/.claude/skills/a")
    assert load_sources(["t"], None).sources[0].mechanism == "folder"


def test_listings_are_in_order_of_path_whatever_the_order_of_rows(read, layout, monkeypatch):
    monkeypatch.setattr(blobs, "PART_SIZE", 4)
    names = ["a", "a-b", "a/b", "B", "é", "\uff5e", "😀", *"cdefg"]
    rows = [{"repo": repo, "path": name, "content": name} for name in names for repo in "xy"]
    first = read(write("t.jsonl", rows)).snapshots
    random.Random(1).shuffle(rows)
    assert read(write("t.jsonl", rows)).snapshots == first
    assert list(folders(layout, first[0].parts)) == sorted(f"{name}/SKILL.md" for name in names)
    assert [count for _, count in first[0].parts] == [4, 4, 4]


def test_rows_name_repositories_but_take_neither_their_place_nor_their_tier(crawl_of, tmp_path):
    write_skill(tmp_path / "real/a")
    repos = ["acme/kit", "https://key@github.com/Big/Name.git", "big/name", "Own/Spelling", None]
    write("t.jsonl", [{"repo": r, "path": f"p{n}", "content": "x"} for n, r in enumerate(repos)])
    crawled = crawl_of(
        entry("t", "table", "t.jsonl"),
        entry("acme/kit", "folder", "real", tier="vendor"),
        tiers={"big/name": "vendor"},
    )
    assert [
        (row.repo.partition("~")[:2], row.tier, row.skills) for row in crawled.repositories
    ] == [
        (("Own/Spelling", ""), "aggregator", 1),
        (("acme/kit", ""), "vendor", 1),
        (("acme/kit", "~"), "aggregator", 1),
        (("big/name", ""), "aggregator", 2),
        (("t", ""), "aggregator", 1),
    ]
    assert (crawled.sources[1].tier, crawled.sources[1].repositories) == ("aggregator", 4)


def test_a_licence_column_is_never_trusted_more_than_an_aggregator(crawl_of, capsys):
    write("t.jsonl", [*ROWS * 400, ROWS[0] | {"path": "late", "repo": "a/b", "license": "MIT"}])
    vendor = entry("t", "table", "t.jsonl", tier="vendor")
    assert {it.tier for it in crawl_of(vendor).snapshots} == {"aggregator"}
    assert "has a licence column" in capsys.readouterr().err
    without = crawl_of(vendor | {"columns": {"license": ""}})
    assert {it.tier for it in without.snapshots} == {"vendor"}


def test_a_settings_file_maps_each_table(read, layout, tmp_path):
    write("t.jsonl", [{"path": row["path"], "text": row["content"]} for row in ROWS])
    write("u.parquet", [{"id": "a", "content": "x"}])
    (tmp_path / "skillmill.toml").write_text(
        'map = ["content=text"]\n'
        'sources = ["t.jsonl", {location = "u.parquet", columns = {path = "id"}}]'
    )
    config = read_config(None)
    crawled = read(*config.sources, map=config.crawl_options.map)
    assert texts(layout, crawled) == TEXTS | {"u:a/SKILL.md": "x"}


def test_a_table_is_read_again_only_when_it_or_its_map_changes(read, layout, monkeypatch):
    monkeypatch.setattr(stamps, "_SETTLED_NS", 0)
    reads, read_rows = [], storing.read_rows
    monkeypatch.setattr(storing, "read_rows", lambda *it: reads.append(1) or read_rows(*it))
    row = {"repo": "a/b", "path": "a", "content": "one", "text": "other", "license": "MIT"}
    first = read(write("t.jsonl", [row]))
    assert (read("t.jsonl"), len(reads)) == (first, 1)
    assert blobs.put(layout, b"one") in dict(state.live_blobs(layout))

    write("t.jsonl", [row | {"content": "two"}])
    os.utime("t.jsonl", (0, 0))
    assert texts(layout, read("t.jsonl")) == {"a/b:a/SKILL.md": "two"}
    assert texts(layout, read("t.jsonl", map=["content=text"])) == {"a/b:a/SKILL.md": "other"}


def test_small_repositories_share_a_pack_and_an_edit_stores_only_itself(read, layout, monkeypatch):
    monkeypatch.setattr(blobs, "PART_SIZE", 4)
    rows = [{"repo": f"r{n % 4}", "path": f"p{n}", "content": f"text {n}"} for n in range(8)]
    first = read(write("t.jsonl", rows))
    packs_of = [
        {pack for _, pack in blobs.listed_in(layout, dict(it.parts))} for it in first.snapshots
    ]
    assert packs_of[0] == packs_of[1] != packs_of[2] == packs_of[3]
    assert [len(packs.keys(layout, pack)) for pack in packs.names(layout)] == [4, 4]

    rows[0]["content"] = "edited"
    second = read(write("t.jsonl", rows))
    assert sorted(len(packs.keys(layout, pack)) for pack in packs.names(layout)) == [1, 4, 4]
    assert second.snapshots[1:] == first.snapshots[1:]
    assert sorted(texts(layout, second).values()) == sorted(row["content"] for row in rows)


def test_a_lock_holds_a_table_to_its_rows(read, tmp_path):
    rows = [row | {"repo": "a/b"} for row in ROWS]
    first = read(write("t.jsonl", rows))
    (tmp_path / "lock").write_text(first.lock)
    assert read("t.jsonl", lock="lock") == first
    write("t.jsonl", [row | {"repo": "a/c"} for row in rows])
    with pytest.raises(RunError, match="the table has changed"):
        read("t.jsonl", lock="lock")


@pytest.mark.parametrize("name", ["t.parquet", "t.jsonl"])
def test_a_table_is_never_held_whole(layout, name):
    text = "x" * 10_000
    write(name, [{"path": f"p{n}", "content": text} for n in range(2_500)])
    tracemalloc.start()
    try:
        contents = storing.store_table(layout, "t", [(name, name)], ())
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert sum(count for _, count in contents.parts) == 2_500
    assert peak < 2_500 * len(text) / 3
