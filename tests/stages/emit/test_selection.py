import os

import duckdb
import pytest

from skillmill import UsageError
from skillmill.stages.emit import selection
from skillmill.warehouse.tables import arrow_schema


@pytest.mark.parametrize(
    "where",
    [
        "category IN ('DEV', 'DATA') AND tokens < 5000",
        "list_contains(tags, 'git') -- a comment",
        "hash(skill_id) % 10 = 0",
        "body NOT ILIKE '%select random(); drop%'",
        "len(list_filter(license_evidence, lambda piece: piece.kind = 'readme')) = 0",
        "front_matter->>'version' IS NOT NULL",
    ],
)
def test_a_condition_on_one_row_is_accepted(where):
    assert selection.check_condition(where) is None


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ("catgory = 'DEV'", '"category"'),
        ("category = ", "syntax error"),
        ("WHERE safety > 5", "syntax error"),
        ("name = 'caf\udce9'", "utf-8"),
        ("quality_score", "it gives DOUBLE"),
        ("safety > avg(safety) OVER ()", "window functions"),
        ("safety > (SELECT avg(safety) FROM skills)", "cannot hold a query"),
        ("random() < 0.1", "cannot call random()"),
        ("year(now()) > 2000", "cannot call now()"),
        ("name IN (FROM 'names.csv')", "cannot hold a query"),
        ("true) UNION (FROM 'names.csv'", "cannot hold a query"),
        ("true); COPY skills TO 'out.csv'; SELECT (true", "no statements"),
    ],
)
def test_anything_else_is_refused_with_the_cause(where, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "names.csv").write_text("name\ntidy\n")
    with pytest.raises(UsageError) as refusal:
        selection.check_condition(where)
    assert message in str(refusal.value)
    assert os.listdir() == ["names.csv"]


@pytest.mark.parametrize(
    "sql", ["FROM 'names.csv'", "COPY skills TO 'out.csv'", "SET enable_external_access = true"]
)
def test_the_connection_itself_reaches_no_file(sql, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "names.csv").write_text("name\ntidy\n")
    with (
        selection._connected(arrow_schema("skills").empty_table()) as connection,
        pytest.raises(duckdb.Error, match=r"disabled by configuration|has been locked"),
    ):
        connection.execute(sql)
    assert os.listdir() == ["names.csv"]
