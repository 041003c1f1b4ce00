import json
import re
import shlex

import polars as pl
import pytest

from skillmill import open_warehouse
from skillmill.deliver.split import sets
from support import cli, files_in, query

EVEN = "--test", 0.3, "--validation", 0.3


def split(warehouse, to, *args):
    status, out, err = cli("split", "--warehouse", warehouse, "--to", to, "--format", "json", *args)
    assert status == 0, err
    return {row["split"]: row["skills"] for row in json.loads(out)}, err


def sides(folder):
    return dict(pl.read_parquet(folder / "sides.parquet")["skill_id", "split"].iter_rows())


def test_the_sets_hold_every_released_row_once(sample_warehouse, release, tmp_path, monkeypatch):
    monkeypatch.setattr(sets, "_BATCH", 5)
    to = tmp_path / "sets"
    counts, _ = split(sample_warehouse, to, *EVEN)
    parts = {side: pl.read_parquet(to / f"{side}.parquet") for side in counts if side != "withheld"}
    assert counts == {side: len(part) for side, part in parts.items()} | {"withheld": 0}
    assert sides(to) == {key: side for side, part in parts.items() for key in part["skill_id"]}
    with open_warehouse(sample_warehouse) as warehouse:
        expected = warehouse.polars("FROM skills ORDER BY skill_id")
    assert pl.concat(parts.values()).drop("family").sort("skill_id").equals(expected)
    record = json.loads((to / "split.json").read_text())
    assert (record["release"], record["settings"]["test"]) == ("0001", 0.3)

    split(release, tmp_path / "again", *EVEN)
    assert files_in(tmp_path / "again") == files_in(to)


def test_datasets_loads_the_sets_that_have_rows(sample_warehouse, tmp_path, monkeypatch):
    import datasets

    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", True)
    counts, _ = split(sample_warehouse, tmp_path / "sets", "--test", 0.4, "--validation", 0)
    loaded = datasets.load_dataset(str(tmp_path / "sets"), cache_dir=tmp_path / "cache")
    assert loaded.num_rows == {"train": counts["train"], "test": counts["test"]}


def test_namesakes_and_neighbours_are_found_by_id_not_by_position(release, rewrite, tmp_path):
    ids = [row["skill_id"] for row in query(release, "SELECT skill_id FROM skills ORDER BY 1")]
    names = {ids[0]: "Same Name", ids[5]: "same-name"}
    rewrite(
        "skills", lambda rows: [r | {"name": names.get(r["skill_id"], r["name"])} for r in rows]
    )
    vector = {r["skill_id"]: r["embedding"] for r in query(release, "FROM embeddings")}
    vector[ids[9]] = vector[ids[5]]
    rewrite(
        "embeddings", lambda rows: [r | {"embedding": vector[r["skill_id"]]} for r in rows[::-1]]
    )
    split(release, tmp_path / "sets")
    found = pl.read_parquet(tmp_path / "sets/sides.parquet").filter(pl.len().over("family") > 1)
    assert found["skill_id"].to_list() == [ids[0], ids[5], ids[9]]


def test_sides_outlast_a_release(history, tmp_path):
    for name in ("0001", "0002"):
        split(history.warehouse, tmp_path / name, "--release", name, *EVEN)
    old, new = (
        set(pl.read_parquet(tmp_path / name / "sides.parquet")["name", "split"].iter_rows())
        for name in ("0001", "0002")
    )
    # `edited` has another body now, and `moved` another id.
    assert {"edited", "moved", "twin"} <= {name for name, _ in old & new}
    assert not {name for name, _ in old - new} & {name for name, _ in new}


@pytest.mark.parametrize("form", ["folder", "file"])
def test_a_skill_that_gives_a_task_away_is_withheld_and_no_other_moves(
    sample_warehouse, tmp_path, form
):
    (skill,) = query(sample_warehouse, "FROM skills WHERE name = 'git-bisect-regression'")
    texts = {"quoted": skill["body"][:600], "short": "Sort these."}
    tasks = tmp_path / "tasks"
    if form == "file":
        tasks.write_text("\n".join(json.dumps({"id": k, "text": v}) for k, v in texts.items()))
    else:
        for name, text in texts.items():
            (tasks / name).mkdir(parents=True)
            (tasks / name / "instruction.md").write_text(text)
    split(sample_warehouse, tmp_path / "plain")
    to = tmp_path / "clean"
    _, err = split(sample_warehouse, to, "--decontaminate", tasks, "--decontaminate", "sample")
    assert sides(to) == sides(tmp_path / "plain") | {skill["skill_id"]: "withheld"}
    assert skill["skill_id"] not in pl.read_parquet(list(to.glob("[tv]*.parquet")))["skill_id"]
    (leak,) = json.loads((to / "split.json").read_text())["leaks"]
    assert (leak["task"], leak["kind"]) == ("quoted", "instruction")
    assert "cannot be found in a skill: 1, such as that of short" in err


def test_the_manuals_commands_run(sample_warehouse, request, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    page = (request.config.rootpath / "docs/splits.md").read_text()
    for line in re.findall(r"(?m)^skillmill (.*)", page):
        assert cli(*shlex.split(line, comments=True), "--warehouse", sample_warehouse).status == 0
    assert len(list(tmp_path.glob("*/split.json"))) == 3


def test_a_release_of_format_version_1_is_split(request, tmp_path):
    warehouse = request.config.rootpath / "tests/formats/version-1"
    counts, err = split(warehouse, tmp_path / "sets", "--test", 1e-9)
    assert sum(counts.values()) == len(query(warehouse, "FROM skills"))
    assert "test has 0.0% of the skills" in err


def test_a_release_with_no_skills_has_no_sets(release, rewrite, tmp_path):
    for table in ("skills", "embeddings"):
        rewrite(table, lambda rows: [])
    counts, _ = split(release, tmp_path / "sets")
    assert set(counts.values()) == {0}
    assert set(files_in(tmp_path / "sets")) == {"sides.parquet", "split.json"}


def test_a_skill_with_no_embedding_is_not_taken_to_have_no_neighbours(release, rewrite, tmp_path):
    rewrite("embeddings", lambda rows: rows[1:])
    status, _, err = cli("split", "--warehouse", release, "--to", tmp_path / "sets")
    assert (status, "one embedding for each skill" in err) == (1, True)


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        (["--test", 0.6, "--validation", 0.4], "less than 1"),
        (["--test", "nan"], "less than 1"),
        (["--test", 10], "--test"),
        (["--cosine", "nan"], "--cosine"),
        (["--decontaminate", "nowhere"], "nowhere"),
        (["--decontaminate", "."], "holds no task"),
        (["--to", "."], "not empty"),
        (["--to", "notes.txt/sets"], "cannot write"),
        (["--to", "s3://bucket/sets"], "on this machine"),
    ],
)
def test_a_mistake_gets_one_line(sample_warehouse, tmp_path, monkeypatch, args, cause):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "notes.txt").write_text("Mine.")
    status, out, err = cli("split", "--warehouse", sample_warehouse, "--to", "sets", *args)
    assert (status, out, cause in err.splitlines()[-1]) == (2, "", True), err
    assert [path.name for path in tmp_path.iterdir()] == ["notes.txt"]
