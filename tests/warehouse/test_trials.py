import duckdb
import pytest

from skillmill.warehouse import trials
from skillmill.warehouse.layout import Layout
from skillmill.warehouse.tables import arrow_schema


def read(layout, table):
    files = trials.files(layout)
    stored = f"read_parquet({files})" if files else None
    return duckdb.connect().sql(f"FROM {trials.scan(table, stored)} ORDER BY ALL").to_arrow_table()


@pytest.mark.parametrize("table", ["trials", "trial_skills"])
def test_a_table_has_its_columns_with_or_without_rows(tmp_path, table):
    layout = Layout(str(tmp_path))
    assert read(layout, table).schema == arrow_schema(table)
    trials.write(layout, [{"trial_id": "a", "trial_skills": [{"name": "pdf"}]}])
    assert read(layout, table).schema == arrow_schema(table)
    assert read(layout, table).select(["trial_id", "step"]).to_pylist() == [
        {"trial_id": "a", "step": 1}
    ]


def test_a_scored_row_replaces_a_failed_one_with_its_skills(tmp_path):
    layout = Layout(str(tmp_path))
    for day, reward, skill in [(1, None, "early"), (2, 0.5, "scored"), (3, None, "late")]:
        row = {"trial_id": "a", "reward": reward, "finished_at": f"2026-01-0{day}"}
        trials.write(layout, [row | {"trial_skills": [{"name": skill}]}])
    assert read(layout, "trials")["reward"].to_pylist() == [0.5]
    assert read(layout, "trial_skills")["name"].to_pylist() == ["scored"]


def test_a_misspelt_column_is_not_dropped_in_silence(tmp_path):
    with pytest.raises(KeyError, match="rewards"):
        trials.write(Layout(str(tmp_path)), [{"trial_id": "a", "rewards": 1}])
