import json
import os
import pty
import subprocess
import sys

import pytest

from support import cli


@pytest.mark.parametrize(
    ("sql", "cause"),
    [
        ("SELEC 1", "syntax error"),
        ("FROM skils", 'Did you mean "skills"'),
        ("SELECT nme FROM skills", '"nme" not found'),
        ("SELECT name::INT FROM skills", "Could not convert"),
        (" ", "empty"),
        ("absent.sql", "cannot read the SQL file absent.sql"),
        ("SELECT '\udcff'", "not UTF-8"),
    ],
)
def test_bad_sql_gets_one_line(sample_warehouse, sql, cause):
    status, out, err = cli("sql", sql, "--warehouse", sample_warehouse)
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert cause in err


def test_a_folder_that_is_no_warehouse_gets_one_line_and_is_not_made(tmp_path):
    status, _, err = cli("sql", "SELECT 1", "--warehouse", tmp_path / "nowhere")
    assert (status, list(tmp_path.iterdir())) == (2, [])
    assert "no warehouse or release at" in err


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_file_of_statements(sample_warehouse, tmp_path, encoding):
    script = "SELECT 1 AS a; -- one;\r\nCREATE TABLE t AS SELECT 'é;' AS b;\r\nFROM t;\r\n-- end"
    (tmp_path / "q.sql").write_text(script, encoding)
    args = "sql", tmp_path / "q.sql", "--warehouse", sample_warehouse
    assert cli(*args).out == "a\n-\n1\n\nb\n-\né;\n"
    assert json.loads(cli(*args, "--format", "json").out) == [{"b": "é;"}]


@pytest.mark.parametrize("sql", ["SHOW TABLES", "SELECT table_name FROM information_schema.tables"])
def test_the_catalog_lists_every_view(sample_warehouse, sql):
    listed = cli("sql", sql, "--warehouse", sample_warehouse).out.split()
    assert {"skills", "ledger", "verdicts", "sources", "funnel", "clusters"} <= set(listed)


def test_the_shell_outlives_errors_and_keeps_its_state(sample_warehouse):
    keyboard, terminal = pty.openpty()
    typed = ".format csv\nFROM nothing;\nCREATE TABLE t AS\nSELECT 'a;\nb' AS c; -- made\nFROM t;\n"
    os.write(keyboard, f"{typed}.schema funnel\n.tables\n.quit\n".encode())
    command = [sys.executable, "-m", "skillmill", "sql", "--warehouse", sample_warehouse]
    done = subprocess.run(command, stdin=terminal, capture_output=True, text=True, check=True)
    os.close(keyboard)
    os.close(terminal)
    assert "nothing does not exist" in done.stderr
    for expected in ('c\n"a;\nb"\n', "stage,VARCHAR", "neighbours"):
        assert expected in done.stdout


def test_a_piped_query_imports_no_heavy_library(sample_warehouse):
    command = [sys.executable, "-X", "importtime", "-m", "skillmill", "sql", "--format", "csv"]
    done = subprocess.run(
        [*command, "--warehouse", sample_warehouse],
        input="SELECT count(*) > 0 AS any FROM skills",
        capture_output=True,
        text=True,
        check=True,
    )
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert done.stdout == "any\ntrue\n"
    assert "duckdb" in imported
    assert not imported & {"apache_beam", "numpy", "pandas", "polars", "pyarrow", "rich", "yaml"}
