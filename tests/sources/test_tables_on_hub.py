import io
import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from hub_server import RefusedError
from skillmill.core.errors import RunError, UsageError
from skillmill.core.settings import CrawlOptions
from skillmill.sources.registry import load_sources
from skillmill.stages.crawl.steps import crawl
from sources.samples import texts
from support import write_skill

NAME, REPO = "hf://datasets/lab/corpus", "huggingface.co/datasets/lab/corpus"


def parquet(path, content="x"):
    pq.write_table(pa.table({"path": [path], "content": [content]}), file := io.BytesIO())
    return file.getvalue()


@pytest.fixture
def read(run, hub):
    def go(*sources, map=(), **options):
        return crawl(run, load_sources(sources, None, map), CrawlOptions(**options))

    return go


def downloads(hub):
    asked = (it.path for it in hub.requests if it.method == "GET" and "/resolve/" in it.path)
    return [path.rpartition("/")[2] for path in asked]


@pytest.mark.parametrize(
    ("typed", "paths"),
    [
        (NAME, "abc"),
        ("hf://lab/corpus/", "abc"),
        (f"{NAME}/data", "ab"),
        (f"{NAME}/data/train-*.parquet", "a"),
        (f"{NAME}@main/more.jsonl", "c"),
        (f"{NAME}@v1", "z"),
    ],
)
def test_a_name_leads_to_a_data_set_a_folder_a_pattern_or_a_file(read, hub, layout, typed, paths):
    hub.put("lab/corpus", {"old.parquet": parquet("z")}, tag="v1")
    files = {"data/train-0.parquet": parquet("a"), "data/test-0.parquet": parquet("b")}
    more = json.dumps({"path": "c", "content": "x"}).encode()
    hub.put("lab/corpus", files | {"more.jsonl": more, "README.md": b""})
    crawled = read(typed)
    assert texts(layout, crawled) == {f"{REPO}:{path}/SKILL.md": "x" for path in paths}
    assert [row.url for row in crawled.repositories] == [typed.rstrip("/")]


def test_of_a_release_only_the_skills_are_downloaded(read, hub, layout):
    files = {f"data/{table}/{table}.parquet": parquet(table) for table in ("skills", "ledger")}
    hub.put("lab/corpus", files | {"manifest.json": b"{}"})
    assert list(texts(layout, read(NAME))) == [f"{REPO}:skills/SKILL.md"]
    assert downloads(hub) == ["skills.parquet"]


def test_a_wrong_column_is_named_after_one_part(read, hub):
    hub.put("lab/corpus", {f"{n}.parquet": parquet(f"p{n}") for n in range(3)})
    with pytest.raises(UsageError, match=r"0\.parquet has no column text \(it has path, content"):
        read(NAME, map=["content=text"])
    assert downloads(hub) == ["0.parquet"]


@pytest.mark.parametrize(
    ("typed", "error", "message"),
    [
        ("hf://corpus", UsageError, "write hf://datasets/OWNER/NAME"),
        (f"{NAME}/dta", UsageError, "no .parquet or .jsonl file at .*/dta"),
        (f"{NAME}@v9", RunError, "has no tag v9"),
        (f"{NAME}2", RunError, "there is no .*corpus2; if it is private"),
    ],
)
def test_a_wrong_name_is_explained(read, hub, typed, error, message):
    hub.put("lab/corpus", {"data/0.parquet": parquet("a")})
    with pytest.raises(error, match=message):
        read(typed)


def test_a_lock_reads_the_commit_that_it_was_written_at(read, hub, layout, tmp_path):
    hub.put("lab/corpus", {"0.parquet": parquet("a", "old")})
    first = read(NAME)
    (lock := tmp_path / "lock").write_text(first.lock)
    hub.put("lab/corpus", {"0.parquet": parquet("a", "new")})
    assert list(texts(layout, read(NAME)).values()) == ["new"]
    assert read(NAME, lock=lock) == first


def test_the_last_good_fetch_outlasts_an_outage_but_not_a_deletion(read, hub, layout, tmp_path):
    def refuse(request):
        raise RefusedError(500, "Internal error")

    hub.put("lab/corpus", {"0.parquet": parquet("a")})
    write_skill(tmp_path / "own/a")
    first = read(NAME, tmp_path / "own")
    hub.before, usual = refuse, hub.before
    during = read(NAME, tmp_path / "own")
    assert during.snapshots == first.snapshots
    assert (during.repositories[0].status, during.repositories[0].stale) == ("unreachable", True)

    hub.before = usual
    del hub.repositories["lab/corpus"]
    assert [snapshot.repo for snapshot in read(NAME, tmp_path / "own").snapshots] == ["own"]
