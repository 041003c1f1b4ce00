import json
import shutil
from concurrent.futures import ThreadPoolExecutor

import pyarrow.parquet as pq
import pytest

from skillmill import RunError, UsageError, open_warehouse
from skillmill.warehouse.layout import FORMAT_VERSION
from skillmill.warehouse.tables import arrow_schema, tables
from support import query


def test_every_table_is_a_view_with_its_schemas_columns(sample_warehouse):
    with open_warehouse(sample_warehouse) as warehouse:
        assert (warehouse.release, warehouse.path) == ("0001", sample_warehouse / "releases/0001")
        for table in tables():
            assert warehouse.polars(f"FROM {table}").columns == arrow_schema(table).names


def test_a_warehouse_shows_its_private_side_and_a_moved_release_has_none(sample_warehouse, release):
    sql = "SELECT count(description) AS n FROM ledger WHERE outcome = 'dropped'"
    assert query(sample_warehouse, sql)[0]["n"] > 0
    assert query(release, sql) == [{"n": 0}]


def test_a_warehouse_whose_private_side_is_gone_is_still_read(sample_warehouse, tmp_path):
    shutil.copytree(sample_warehouse, tmp_path / "w", ignore=shutil.ignore_patterns("private"))
    by_stage = "SELECT stage, sum(skills) FROM funnel GROUP BY 1 ORDER BY 1"
    assert query(tmp_path / "w", by_stage) == query(sample_warehouse, by_stage)


@pytest.mark.parametrize("name", ["it's", "[a]*?", "name=x", "a\\[b]", "技能 {a,b}"])
def test_odd_characters_in_the_path(release, tmp_path, name):
    expected = query(release, "FROM skills")
    shutil.copytree(release, tmp_path / "a-what-a-glob-would-also-match")
    assert query(release.rename(tmp_path / name), "FROM skills") == expected


def test_releases_are_chosen_by_name(history):
    assert open_warehouse(history.warehouse).release == "0002"
    assert open_warehouse(history.warehouse, "1").release == "0001"
    with pytest.raises(UsageError, match="no release 7: it has 0001, 0002"):
        open_warehouse(history.warehouse, "7")


@pytest.mark.parametrize("file", ["skillmill.json", "releases/0001/manifest.json"])
def test_a_newer_format_is_refused_by_name(sample_warehouse, tmp_path, file):
    shutil.copytree(sample_warehouse, tmp_path / "w", ignore=shutil.ignore_patterns("private"))
    (tmp_path / "w" / file).write_text('{"format_version": 99}')
    with pytest.raises(UsageError, match=rf"format version 99.*up to version {FORMAT_VERSION}"):
        open_warehouse(tmp_path / "w")


def test_a_manifest_cannot_name_a_file_outside_the_release(release):
    manifest = json.loads((release / "manifest.json").read_text())
    manifest["files"]["data/skills/../../../other.parquet"] = {"sha256": "", "bytes": 0}
    (release / "manifest.json").write_text(json.dumps(manifest))
    with pytest.raises(RunError, match="not a path within the release"):
        open_warehouse(release)


def test_a_lost_part_fails_the_queries_that_need_it_and_no_other(release):
    (release / "data/skills/part-00000.parquet").unlink()
    with pytest.raises(RunError, match=r"part-00000\.parquet.*skillmill verify"):
        query(release, "FROM skills")
    assert query(release, "FROM funnel")


def test_counting_by_category_and_licence_reads_no_body(release):
    sql = "SELECT category, license, count(*) FROM skills GROUP BY ALL ORDER BY ALL"
    expected = query(release, sql)
    part = release / "data/skills/part-00000.parquet"
    body = pq.read_metadata(part).row_group(0).column(arrow_schema("skills").names.index("body"))
    with part.open("r+b") as file:
        file.seek(body.dictionary_page_offset or body.data_page_offset)
        file.write(b"\xff" * body.total_compressed_size)
    assert query(release, sql) == expected
    with pytest.raises(RunError, match="skillmill verify"):
        query(release, "SELECT body FROM skills")


def test_reading_writes_nothing_and_installs_nothing(sample_warehouse):
    def state():
        return {path: path.stat().st_mtime_ns for path in sample_warehouse.rglob("*")}

    before = state()
    sql = "SELECT DISTINCT current_setting('autoinstall_known_extensions') AS on FROM clusters"
    assert query(sample_warehouse, sql) == [{"on": False}]
    assert state() == before


def test_threads_each_get_their_own_result(sample_warehouse):
    with open_warehouse(sample_warehouse) as warehouse, ThreadPoolExecutor(4) as threads:
        sql = "SELECT DISTINCT ? AS n FROM funnel"
        results = threads.map(lambda n: warehouse.polars(sql, [n]).item(), range(20))
        assert list(results) == list(range(20))


def test_neighbours_are_the_nearest_by_cosine(sample_warehouse):
    with open_warehouse(sample_warehouse) as warehouse:
        given, *others = warehouse.arrow("FROM embeddings").to_pylist()
        found = warehouse.polars("FROM neighbours(?, k := 3)", [given["skill_id"]])
    others.sort(
        key=lambda o: -sum(a * b for a, b in zip(given["embedding"], o["embedding"], strict=True))
    )
    assert found["skill_id"].to_list() == [other["skill_id"] for other in others[:3]]


def test_vectors_have_the_fixed_size_that_array_functions_need(sample_warehouse):
    sql = "SELECT array_cosine_similarity(embedding, embedding) AS same FROM vectors"
    released = len(query(sample_warehouse, "FROM skills"))
    assert query(sample_warehouse, sql) == [{"same": pytest.approx(1)}] * released


def test_the_funnel_view_agrees_with_the_manifest(sample_warehouse):
    funnel = open_warehouse(sample_warehouse).manifest["funnel"]
    released = {"stage": None, "reason": None, "skills": funnel["released"]}
    rows = query(sample_warehouse, "SELECT stage, reason, skills FROM funnel")
    assert rows == [*funnel["dropped"], released]


def test_a_table_that_the_release_was_written_without_is_empty(release):
    manifest = json.loads((release / "manifest.json").read_text())
    del manifest["files"]["data/rulings/part-00000.parquet"]
    (release / "manifest.json").write_text(json.dumps(manifest))
    with open_warehouse(release) as opened:
        assert opened.arrow("SELECT ruling FROM rulings").num_rows == 0
