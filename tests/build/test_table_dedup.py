import hashlib
import shutil

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import skillmill
from skillmill import Settings, UsageError
from skillmill.stages.dedup import candidates
from skillmill.warehouse.layout import Layout
from sources.samples import stored
from support import prose, query

LINKS = """
SELECT repo, path, ledger.tier, ledger.cluster_id, duplicate_of IS NULL AS is_survivor,
    duplicates.tier AS link_method, score AS link_score,
    (SELECT count(*) - 1 FROM files WHERE files.skill_id = ledger.skill_id) AS bundled_files,
    (SELECT sha256 FROM files WHERE files.skill_id = ledger.skill_id AND path ILIKE 'SKILL.md')
        AS sha256
FROM ledger LEFT JOIN duplicates USING (skill_id) WHERE ledger.cluster_id IS NOT NULL ORDER BY ALL
"""
ADDED = ["cluster_id", "is_survivor", "link_method", "link_score"]


def skills(*bodies):
    return {
        "name": [f"skill-{body.split()[3]}" for body in bodies],
        "description": [body[3:60] for body in bodies],
        "body": list(bodies),
    }


def test_it_gives_the_clusters_of_a_build_in_any_order(sample_warehouse, tmp_path):
    warehouse = shutil.copytree(sample_warehouse, tmp_path / "w")
    settings = Settings(license_policy="any")
    skillmill.build(registry="sample", warehouse=warehouse, settings=settings, workers=1)
    built = pl.DataFrame(query(warehouse, LINKS)).sample(fraction=1, shuffle=True, seed=1)
    assert {*built["link_method"]} == {None, "exact", "minhash"}

    fetched = {hashlib.sha256(data).hexdigest(): data for data in stored(Layout(str(warehouse)))}
    content = [fetched[sha256] for sha256 in built["sha256"]]
    clustered = skillmill.dedup(built.drop(ADDED).with_columns(content=pl.Series(content)))
    assert clustered[ADDED].rows() == built[ADDED].rows()


@pytest.mark.parametrize("kind", [pa.table, pl.DataFrame, pd.DataFrame])
def test_a_table_comes_back_in_its_own_kind_and_order(kind):
    bodies = prose("a"), prose("b"), prose("a") + "Then stop.", prose("b").replace("\n", "\r\n")
    table = kind(skills(*bodies) | {"mine": [4, 3, 2, 1], "cluster_id": ["old"] * 4})
    clustered = skillmill.dedup(table, settings=Settings(dedup="minhash"))
    assert type(clustered) is type(table)
    rows = pl.DataFrame(clustered)
    assert rows["mine"].to_list() == [4, 3, 2, 1]
    assert rows["cluster_id"].rank("dense").to_list() in ([1, 2, 1, 2], [2, 1, 2, 1])
    assert rows["is_survivor"].to_list() == [False, True, True, False]
    assert set(pl.DataFrame(table)["cluster_id"]) == {"old"}


def test_pandas_keeps_its_index_and_its_objects():
    columns = skills(prose("a"), prose("a")) | {"mine": [object, 1]}
    clustered = skillmill.dedup(pd.DataFrame(columns, ["x", "x"]), settings=Settings(dedup="exact"))
    assert list(clustered.index) == ["x", "x"]
    assert clustered[["mine", "is_survivor"]].to_numpy().tolist() == [[object, True], [1, False]]


def test_the_settings_choose_the_rule():
    table = pl.DataFrame(skills(prose("a"), prose("a"), prose("a") + "Then stop."))
    kept = (
        skillmill.dedup(table, settings=Settings(dedup=rule)) for rule in ("none", "exact", "all")
    )
    assert [rows["is_survivor"].sum() for rows in kept] == [3, 2, 1]


def test_embeddings_find_what_minhash_misses(monkeypatch):
    monkeypatch.setattr(candidates, "worth_comparing", lambda pairs: pairs.clear())
    table = pl.DataFrame(skills(prose("a"), prose("a") + "Then stop.", prose("b")))
    assert skillmill.dedup(table)["link_method"].to_list().count("embedding") == 1


def test_a_row_that_cannot_be_read_stays_and_is_in_no_cluster(capsys):
    clustered = skillmill.dedup(pl.DataFrame({"content": ["no front matter", None, ""]}))
    assert clustered[ADDED].rows() == [(None, True, None, None)] * 3
    assert "3 of 3 rows have no name, description or body" in capsys.readouterr().err
    assert skillmill.dedup(clustered.clear()).schema == clustered.schema


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ([{"content": "a"}], "dedup takes a pyarrow Table, .*: got list"),
        (pl.DataFrame({"name": ["a"], "text": ["b"]}), "the table has no column description"),
        (pl.DataFrame({"content": [["a"]]}), "cannot read the columns content"),
        (pl.DataFrame({"content": ["a"], "tier": ["gold"]}), "tier must be one of vendor"),
    ],
)
def test_a_table_of_another_shape_is_refused(table, cause):
    with pytest.raises(UsageError, match=cause):
        skillmill.dedup(table)
