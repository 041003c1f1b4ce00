"""The manual's queries, snippets and notebooks all run.

Run as a script, this writes the generated parts of docs/warehouse.md again.
"""

import dataclasses
import json
import re
import shlex
import shutil
import subprocess
import sys
import typing
from pathlib import Path

import pytest

from skillmill import open_warehouse
from skillmill.review.verify import Fault
from skillmill.stages.emit.card import describe_table
from skillmill.warehouse.database import derived_views
from skillmill.warehouse.tables import tables

ROOT = Path(__file__).parents[2]
MANUAL, PUBLISHING = ROOT / "docs/warehouse.md", ROOT / "docs/publishing.md"
DELIVERY = ROOT / "docs/delivery.md"
QUERIES = sorted(ROOT.glob("warehouse/queries/*.sql"))
AS_IN_SKILLS = "As in `skills`"


def describe_query(path):
    purpose = path.read_text().splitlines()[0].removeprefix("-- ")
    return f"- [`{path.name}`](../{path.relative_to(ROOT).as_posix()}): {purpose}"


def describe_briefly(name, table):
    """Columns that `skills` has already explained take one line together."""
    shared = [column for column, (_, meaning) in table.columns.items() if meaning == AS_IN_SKILLS]
    if len(shared) < 2:
        return describe_table(name, table)
    own = {column: entry for column, entry in table.columns.items() if column not in shared}
    described = describe_table(name, dataclasses.replace(table, columns=own))
    if not own:
        described = described.rpartition("\n\n")[0]
    return f"{described}\n\n{AS_IN_SKILLS}: {', '.join(f'`{column}`' for column in shared)}."


def regenerated():
    parts = {
        "queries": ["\n".join(map(describe_query, QUERIES))],
        "paper": ["\n".join(map(describe_query, sorted(ROOT.glob("warehouse/paper/*.sql"))))],
        "tables": (describe_briefly(name, table) for name, table in tables().items()),
    }
    return re.sub(
        r"(?s)(<!-- generated: (\w+) -->).*?(<!-- end -->)",
        lambda match: "\n\n".join([match[1], *parts[match[2]], match[3]]),
        MANUAL.read_text(),
    )


def blocks(page, language):
    return re.findall(rf"(?s)```{language}\n(.*?)```", page.read_text())


@pytest.fixture
def home(sample_warehouse, tmp_path, monkeypatch):
    """A current folder like that of someone who has just built the sample."""
    (tmp_path / "skillmill-warehouse").symlink_to(sample_warehouse)
    (tmp_path / "warehouse").symlink_to(ROOT / "warehouse")
    monkeypatch.chdir(tmp_path)


def test_the_generated_parts_are_current():
    assert MANUAL.read_text() == regenerated(), "run: python tests/warehouse/test_manual.py"


def test_derived_views_are_documented_with_their_columns(sample_warehouse):
    section = MANUAL.read_text().partition("## Derived views")[2].partition("\n## ")[0]
    rows = re.findall(r"(?m)^\| `((\w+).*?)` \|.*\| (`.*`) \|$", section)
    assert [name for _, name, _ in rows] == list(derived_views())
    with open_warehouse(sample_warehouse) as warehouse:
        for call, _, columns in rows:
            assert warehouse.arrow(f"FROM {call}").column_names == re.findall(r"\w+", columns)


def test_every_problem_that_verify_names_is_documented():
    assert all(f"| `{fault}` |" in PUBLISHING.read_text() for fault in typing.get_args(Fault))


@pytest.mark.parametrize("query", QUERIES, ids=lambda query: query.stem)
def test_an_example_query_gives_rows(sample_warehouse, query):
    from support import cli

    status, out, err = cli(
        "sql", query.read_text(), "--format", "json", "--warehouse", sample_warehouse
    )
    assert status == 0, err
    assert json.loads(out)


@pytest.mark.usefixtures("home")
def test_the_commands_run():
    from support import cli

    lines = "".join(blocks(MANUAL, "sh") + blocks(PUBLISHING, "sh")).splitlines()
    lines += [line for line in "".join(blocks(DELIVERY, "sh")).splitlines() if "--to " in line]
    commands = [
        shlex.split(line, comments=True)[1:] for line in lines if line.startswith("skillmill")
    ]
    # The others need a second release, or would change the shared warehouse.
    readers = {"sql", "why", "report", "verify", "export"}
    reading = [args for args in commands if args[0] in readers]
    assert {args[0] for args in reading} == readers
    for args in reading:
        status, out, err = cli(*args)
        assert (status, bool(out)) == (0, True), (args, err)


def test_the_python_snippets_run(sample_warehouse, release, tmp_path, monkeypatch):
    (release / "skillmill-warehouse").symlink_to(sample_warehouse)
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setenv("HF_DATASETS_CACHE", str(tmp_path / "cache"))
    code = "\n".join(blocks(MANUAL, "python") + blocks(release / "README.md", "python"))
    assert "0001" in subprocess.check_output([sys.executable, "-c", code], cwd=release, text=True)


@pytest.mark.parametrize("path", sorted(ROOT.glob("notebooks/*.ipynb")), ids=lambda path: path.stem)
def test_a_notebook_runs_and_is_committed_without_outputs(sample_warehouse, tmp_path, path):
    import nbformat
    from nbclient import NotebookClient

    if path.stem == "trials" and not shutil.which("bwrap"):
        pytest.skip("needs bubblewrap")
    notebook = nbformat.read(path, as_version=4)
    cells = [cell for cell in notebook.cells if cell.cell_type == "code"]
    assert not any(cell.outputs for cell in cells)
    # With the caches and no release, its build is quick and still runs the whole pipeline.
    fresh = shutil.ignore_patterns("releases", "builds")
    folder = tmp_path / "notebooks"
    shutil.copytree(sample_warehouse, folder / "sample-warehouse", ignore=fresh)
    (tmp_path / "warehouse").symlink_to(ROOT / "warehouse")
    NotebookClient(notebook, timeout=600, resources={"metadata": {"path": folder}}).execute()
    assert all(cell.outputs for cell in cells)


if __name__ == "__main__":
    MANUAL.write_text(regenerated())
