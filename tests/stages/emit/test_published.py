"""A release in a stranger's hands: moved, and read without skillmill."""

import json
import re
import shutil
from datetime import date

import duckdb
import polars as pl
import pyarrow.parquet as pq
import pytest
import yaml
from markdown_it import MarkdownIt

from skillmill import Settings, build
from skillmill.core.resources import data_path
from skillmill.rules.judge.weights import accuracy_of
from skillmill.stages.emit.card import render_card
from skillmill.warehouse.tables import tables
from sources.servers import commit
from support import files_in, query, write_library


def test_it_loads_in_duckdb_polars_and_datasets(release, tmp_path, monkeypatch):
    import datasets

    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", True)
    monkeypatch.chdir(release)
    connection = duckdb.connect().execute((release / "views.sql").read_text())
    for table in tables():
        rows = query(release, f"FROM {table}")
        assert connection.sql(f"FROM {table}").to_arrow_table().to_pylist() == rows
        assert pl.read_parquet(f"data/{table}/*.parquet").to_dicts() == rows
        if rows:
            name = None if table == "skills" else table
            loaded = datasets.load_dataset(str(release), name, split="train", cache_dir=tmp_path)
            assert loaded.to_list() == rows
    assert connection.sql("FROM funnel").to_arrow_table().to_pylist() == query(".", "FROM funnel")


def leaves(value):
    if isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from leaves(inner)
    elif isinstance(value, str | bytes):
        yield value.encode() if isinstance(value, str) else value


def test_its_bytes_hold_no_withheld_text_and_no_path_of_the_builder(sample_warehouse, release):
    files = [path for path in release.rglob("*") if path.is_file()]
    decoded = [pq.read_table(path).to_pylist() for path in files if path.suffix == ".parquet"]
    everything = b"\n".join([*(path.read_bytes() for path in files), *leaves(decoded)])
    texts = {"released": [], "dropped": []}
    for row in query(sample_warehouse, "SELECT repo, path, outcome FROM ledger"):
        source = data_path("registry", "sample", row["repo"], row["path"])
        texts[row["outcome"]].append(source.read_bytes())
    released = b"\n".join(texts["released"])
    lines = {line.strip() for text in texts["dropped"] for line in text.splitlines()}
    withheld = {line for line in lines if len(line) > 40 and line not in released}
    assert len(withheld) > 100
    assert all(text in everything for text in texts["released"])
    assert [line for line in withheld if line in everything] == []
    for path in (sample_warehouse, data_path("registry")):
        assert bytes(path) not in everything


def test_the_card_describes_the_release(release, sample_warehouse):
    _, header, text = (release / "README.md").read_text().split("---\n", 2)
    configs = yaml.safe_load(header)["configs"]
    filled = {table for table in tables() if query(release, f"FROM {table}")}
    assert {config["config_name"] for config in configs} == filled
    assert not filled & {"personal_data", "warnings", "rulings"}
    assert [config["config_name"] for config in configs if config.get("default")] == ["skills"]
    for row in query(sample_warehouse, "FROM funnel WHERE outcome = 'dropped'"):
        assert f"| {row['stage']} | {row['reason']} | {row['skills']} |" in text
    assert "not for redistribution" not in text


def test_the_card_says_when_it_is_not_for_redistribution(release):
    manifest = json.loads((release / "manifest.json").read_text()) | {"redistributable": False}
    assert "**This release is not for redistribution.**" in render_card(manifest, [], {}, {}, {})


@pytest.mark.parametrize(
    ("judges", "status"),
    [
        (["embedded"], "**not measured**"),
        (["embedded", "llm"], "**not measured** where `verdicts.judge` is `embedded`"),
        (["llm"], "measured"),
    ],
)
def test_the_card_marks_the_flags_that_its_judges_cannot_raise(release, judges, status):
    manifest = json.loads((release / "manifest.json").read_text())
    manifest["models"]["judges"] = judges
    card = render_card(manifest, [], {}, {}, {})
    assert f"| `fact_poisoning` | it states provably false facts | {status} |" in card
    assert "cannot parse | measured |" in card


def test_the_card_gives_the_accuracy_of_the_judges_that_were_measured(release):
    category = accuracy_of()["category"]
    row = f"| category | {category.figure:.2f} | {category.labels:,} |"
    assert row in (release / "README.md").read_text()
    manifest = json.loads((release / "manifest.json").read_text())
    manifest["models"]["judges"] = ["llm"]
    card = render_card(manifest, [], {}, {}, {})
    assert row not in card
    assert "The accuracy of llm was not measured." in card


def test_markup_stays_text_in_the_card(release):
    hostile = "<img src=x> | [a](b) ![c](d) `e` *f* _g_ ~~h~~ &lt; \\ i_j"
    manifest = json.loads((release / "manifest.json").read_text())
    card = render_card(manifest, [{"name": f"{hostile}\n# \x1b"}], {hostile: 1}, {hostile: 1}, {})
    tokens = MarkdownIt().enable(["table", "strikethrough"]).parse(card)
    cells = [token.children for token in tokens if re.search("img src", token.content)]
    assert [[(child.type, child.content) for child in cell] for cell in cells] == [
        [("text", hostile)],
        [("text", hostile)],
        [("text", f"{hostile} # \\x1b")],
    ]


def test_the_ledger_has_the_lengths_that_the_filter_measured(release):
    rows = query(release, "SELECT stage, reason, body_chars, description_chars FROM ledger")
    lengths = {row["reason"]: row["body_chars"] for row in rows}
    assert lengths["body_too_short"] < Settings().min_body < Settings().max_body
    assert lengths["body_too_long"] > Settings().max_body
    assert all((row["description_chars"] is None) == (row["stage"] == "parse") for row in rows)
    assert not query(
        release,
        "FROM ledger JOIN skills USING (skill_id)"
        " WHERE description_chars IS DISTINCT FROM length(skills.description)",
    )


def test_a_repository_has_its_commits_date_and_a_folder_has_none(sample_warehouse, tmp_path):
    # With the sample's caches, the build need not load ScanCode.
    caches = shutil.ignore_patterns("releases", "builds")
    warehouse = shutil.copytree(sample_warehouse, tmp_path / "warehouse", ignore=caches)
    folder = write_library(tmp_path / "folder", 1)
    commit(tmp_path / "kit.git", files_in(folder), when=b"1700000000 +0000")
    build([folder, (tmp_path / "kit.git").as_uri()], warehouse=warehouse, workers=1)
    assert query(warehouse, "SELECT commit_date FROM repositories ORDER BY 1") == [
        {"commit_date": date(2023, 11, 14)},
        {"commit_date": None},
    ]
