import json
import shutil

import numpy as np
import pytest

import skillmill
from search_corpus import write_lines
from skillmill.core.errors import UsageError
from skillmill.index import vectors
from skillmill.search import ranking
from skillmill.search.catalog import is_covered
from skillmill.search.searcher import Searcher
from skillmill.warehouse import checksums
from skillmill.warehouse.tables import tables
from support import cli, query, write_skill

FILLER = "Save what you produce where we agreed, and tell me when you have finished.\n"


def replace_index(release, name, data):
    (release / "index" / name).write_bytes(data)
    manifest = json.loads((release / "manifest.json").read_text())
    manifest["files"][f"index/{name}"] = checksums.entry(data)
    (release / "manifest.json").write_text(json.dumps(manifest))


def names(matches):
    return [match.name for match in matches]


@pytest.fixture
def release(warehouse, tmp_path):
    """A release that was downloaded on its own, and may be damaged."""
    return shutil.copytree(warehouse / "releases" / "0001", tmp_path / "release")


@pytest.mark.parametrize(
    ("task", "expected"),
    [
        ("my database is sluggish", "slow-queries"),
        ("Hohmann", "orbit-transfer"),
        ("帮我处理这个月的发票", "fapiao"),
        ("議事録を書いて", "gijiroku"),
        (FILLER * 100 + "The job is to get subtitles onto a recorded talk.", "video-captions"),
    ],
    ids=["meaning-alone", "body-alone", "chinese", "japanese", "end-of-a-long-task"],
)
def test_finds(searcher, task, expected):
    assert searcher.search(task)[0].name == expected


def test_a_task_with_two_needs_gets_both_before_a_namesake(searcher):
    task = "Extract the tables from report.pdf, and build an Excel workbook from them."
    assert set(names(searcher.search(task, 2))) == {"pdf-tables", "spreadsheet-formulas"}


def test_more_results_extend_fewer_and_reach_every_skill(searcher, warehouse):
    everything = searcher.search("tables in a PDF", 10**9)
    assert searcher.search("tables in a PDF", 3) == everything[:3]
    assert len(everything) == len(query(warehouse, "FROM skills"))
    scores = [match.score for match in everything]
    assert scores == sorted(scores, reverse=True)


@pytest.mark.parametrize("approximate", [False, True])
def test_filters_apply_before_the_cut(release, monkeypatch, approximate):
    monkeypatch.setattr(ranking, "_CANDIDATES", 2)
    if approximate:
        monkeypatch.setattr(vectors, "EXACT_UP_TO", 1)
        monkeypatch.setattr(vectors, "_QUERY_PROBES", 1)
        stored = np.array([row["embedding"] for row in query(release, "FROM embeddings")])
        replace_index(release, "vectors.faiss", vectors.serialize(vectors.build_index(stored)))
    skills = query(release, "FROM skills ORDER BY quality_score")
    floor, category = skills[6]["quality_score"], skills[0]["category"]

    with skillmill.open_warehouse(release) as opened:
        searcher = Searcher(opened)

        def found(**filters):
            return {match.skill_id for match in searcher.search("bake bread", 50, **filters)}

        def ids(passes):
            return {skill["skill_id"] for skill in skills if passes(skill)}

        assert found() == ids(lambda skill: True)
        assert found(min_quality=floor) == ids(lambda skill: skill["quality_score"] >= floor)
        assert found(categories=[category.lower()]) == ids(lambda s: s["category"] == category)
        assert found(licenses="apache-2.0") == ids(lambda skill: "Apache" in skill["license"])
        assert found(licenses=["ISC"]) == set()
        [best] = searcher.search("bake bread", 1)
        assert best.skill_id not in found(exclude=[best.skill_id])
        assert len(searcher.search("bake bread", 2, licenses=["Apache-2.0"])) == 2


@pytest.mark.parametrize(
    ("expression", "covered"),
    [
        ("MIT", True),
        ("MIT-0", False),
        ("GPL-3.0-only OR MIT", True),
        ("MIT AND GPL-3.0-only", False),
        ("(GPL-3.0-only OR MIT) AND Apache-2.0", True),
        ("ISC AND (MIT OR (Apache-2.0 AND MIT))", False),
        ("Apache-2.0 WITH LLVM-exception", True),
        ("", False),
    ],
)
def test_a_licence_filter_reads_expressions(expression, covered):
    assert is_covered(expression, {"mit", "apache-2.0"}) is covered


def test_mistakes_in_python(searcher):
    with pytest.raises(UsageError, match="no released skill has the id abc"):
        searcher.search("bread", exclude=["abc"])
    with pytest.raises(UsageError, match="between 0 and 1"):
        searcher.search("bread", min_quality=7)
    with pytest.raises(TypeError, match="no filter called category"):
        searcher.search("bread", category="DEV")
    assert names(searcher.search("bread \udcff\x00", 1)) == ["sourdough"]


def test_json_has_whole_rows_of_skills(release):
    found = json.loads(
        cli("search", "bake", "bread", "-k", 1, "--format", "json", "--warehouse", release).out
    )
    assert [list(row) for row in found] == [["score", *tables()["skills"].columns]]
    assert found[0]["body"] == query(release, "FROM skills WHERE name = 'sourdough'")[0]["body"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_many_queries(warehouse, tmp_path, encoding):
    file = tmp_path / "queries.jsonl"
    file.write_text(
        '{"id": "a", "text": "bake\u2028bread"}\r\n\r\n{"id": 7, "text": "发票"}', encoding
    )
    rows = json.loads(
        cli("search", "--queries", file, "-k", 2, "--format", "json", "--warehouse", warehouse).out
    )
    assert [(row["query_id"], row["rank"]) for row in rows] == [("a", 1), ("a", 2), (7, 1), (7, 2)]
    assert [row["name"] for row in rows[::2]] == ["sourdough", "fapiao"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "either a task or --queries"),
        ([" ?\n"], "the task is empty"),
        (["x" * 100_001], "100,001 characters"),
        (["bread", "-k", "0"], "-k"),
        (["bread", "--category", "food"], "FOOD is no category"),
        (["bread", "--budget", "5"], "add --select"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_bad_arguments(warehouse, arguments, cause):
    status, out, err = cli("search", *arguments, "--warehouse", warehouse)
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert cause in err


@pytest.mark.parametrize(
    ("second", "cause"),
    [
        ({"id": "a", "text": "again"}, "used twice"),
        ({"id": "b", "text": ""}, "the task is empty"),
        ({"id": "b", "query": "bread"}, "`text`"),
        ({"text": "bread"}, "`id`"),
        (["bread"], "one JSON object"),
    ],
)
def test_a_bad_line_is_named_before_anything_is_printed(warehouse, tmp_path, second, cause):
    file = write_lines(tmp_path / "queries.jsonl", [{"id": "a", "text": "bread"}, second])
    status, out, err = cli("search", "--queries", file, "--warehouse", warehouse)
    assert (status, out) == (2, "")
    assert "line 2" in err
    assert cause in err


def test_an_index_from_another_model_is_refused(release):
    manifest = json.loads((release / "manifest.json").read_text())
    manifest["models"]["embedding"]["revision"] = "0123456789abcdef"
    (release / "manifest.json").write_text(json.dumps(manifest))
    status, _, err = cli("search", "bread", "--warehouse", release)
    assert status == 2
    assert "was indexed with Xenova/all-MiniLM-L6-v2 at 0123456789ab, not" in err


@pytest.mark.parametrize("name", ["vectors.faiss", "lexical-skills.npy", "lexical.json"])
@pytest.mark.parametrize("kept", [0, 20])
def test_a_damaged_index_is_named(release, name, kept):
    file = release / "index" / name
    file.write_bytes(file.read_bytes()[:kept])
    status, _, err = cli("search", "bread", "--warehouse", release)
    assert (status, err.count("\n")) == (1, 1)
    assert "is damaged" in err


def test_a_later_tokeniser_asks_for_an_upgrade(release):
    replace_index(release, "lexical.json", b'{"tokeniser": 2}')
    assert "upgrade skillmill" in cli("search", "bread", "--warehouse", release).err


def test_a_release_without_skills(tmp_path):
    write_skill(tmp_path / "repo" / "stub", body="Too short.")
    skillmill.build(tmp_path / "repo", warehouse=tmp_path / "empty", workers=1)
    for extra in ([], ["--select"]):
        outcome = cli(
            "search", "bread", *extra, "--format", "json", "--warehouse", tmp_path / "empty"
        )
        assert outcome == (0, "[]\n", "no skill fits the task\n")
