import json
import os
import pty
import shutil
import subprocess
import sys

import pytest

from skillmill.core.records import skill_id
from support import cli, query

COPY = skill_id("main", "long-copy/SKILL.md")


def run_show(warehouse, *args, stdout=subprocess.PIPE):
    command = [sys.executable, "-m", "skillmill", "show", *args, "--warehouse", warehouse]
    return subprocess.run(command, stdout=stdout, stderr=subprocess.PIPE, check=False)


def refusal(warehouse, *args):
    status, out, err = cli("show", *args, "--warehouse", warehouse)
    assert (status, out, err.count("\n")) == (2, "", 1)
    return err


@pytest.mark.parametrize(
    ("args", "path"),
    [
        (["bundled"], "bundled/SKILL.md"),
        (["bundled", "references/notes.md"], "bundled/references/notes.md"),
        (["bundled", ".\\References\\NOTES.md"], "bundled/references/notes.md"),
        (["bundled", "assets/empty"], "bundled/assets/empty"),
        (["shortened"], "shortened/SKILL.md"),
        (["long"], "long/SKILL.md"),
        ([COPY], "long-copy/SKILL.md"),
    ],
)
def test_a_pipe_gets_the_exact_text(history, args, path):
    status, out, _ = cli("show", *args, "--warehouse", history.warehouse)
    assert (status, out.encode()) == (0, (history.source / path).read_bytes())


def test_a_pipe_gets_bytes_that_are_not_text(history):
    assert run_show(history.warehouse, "bundled", "assets/图 one.bin").stdout == bytes(range(256))


def test_a_terminal_gets_only_harmless_text(history):
    reader, terminal = pty.openpty()
    binary = run_show(history.warehouse, "bundled", "assets/图 one.bin", stdout=terminal)
    assert (binary.returncode, b"is not text" in binary.stderr) == (2, True)
    command = [sys.executable, "-m", "skillmill", "show", COPY, "--warehouse", history.warehouse]
    with subprocess.Popen(command, stdout=terminal, stderr=subprocess.PIPE) as shown:
        seen = b""
        while b"\n200. " not in seen:
            seen += os.read(reader, 65536)
        assert b"not released (dedup: near_duplicate)" in shown.communicate()[1]
    os.close(reader)
    os.close(terminal)
    assert b"\\x1b[2J" in seen
    assert b"\x1b" not in seen


def test_a_file_that_failed_to_parse(sample_warehouse):
    (row,) = query(sample_warehouse, "FROM ledger WHERE reason = 'unclosed_front_matter'")
    status, out, err = cli("show", row["skill_id"], "--warehouse", sample_warehouse)
    assert (status, out[:4]) == (0, "---\n")
    assert "parse: unclosed_front_matter" in err


def test_the_list_of_files(history):
    out = cli("show", "bundled", "--list", "--format", "json", "--warehouse", history.warehouse).out
    sizes = {file["path"]: file["size"] for file in json.loads(out)}
    assert (next(iter(sizes)), len(sizes), sizes["assets/图 one.bin"]) == ("SKILL.md", 6, 256)


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        (["twin"], "twin matches 7 skills: give an id"),
        (["bundled", "run.sh"], "did you mean scripts/run.sh?"),
        (["bundled", "scripts/"], "is a folder: name one of its files, such as scripts/run.sh"),
        (["bundled", "../../../skillmill.json"], "--list shows its files"),
        (["bundled", "SKILL.md", "--list"], "not both"),
        (["bundled", "--format", "json"], "goes with --list"),
    ],
)
def test_mistakes(history, args, cause):
    assert cause in refusal(history.warehouse, *args)


def test_a_release_alone_has_only_released_files(history):
    release = history.warehouse / "releases/0002"
    shown = cli("show", "bundled", "scripts/run.sh", "--warehouse", release)
    assert shown == (0, "#!/bin/sh\necho done\n", "")
    assert "private side, which is not here" in refusal(release, "shortened")


def test_pruned_files(history, tmp_path):
    warehouse = shutil.copytree(history.warehouse, tmp_path / "warehouse")
    assert cli("prune", "--fetched", "--warehouse", warehouse).status == 0
    assert cli("show", "bundled", "--warehouse", warehouse).status == 0
    assert "it was pruned" in refusal(warehouse, "shortened")


def test_a_takedown_is_not_shown(release, rewrite):
    denied = {"outcome": "dropped", "stage": "deny", "reason": "denied"}
    rewrite("ledger", lambda rows: [row | denied for row in rows])
    (row,) = query(release, "FROM skills LIMIT 1")
    assert "was taken down (denied)" in refusal(release, row["skill_id"])


def test_an_altered_file_is_not_shown(release, rewrite):
    rewrite("blobs", lambda rows: [row | {"content": b"altered"} for row in rows])
    (row,) = query(release, "FROM skills LIMIT 1")
    status, out, err = cli("show", row["skill_id"], "--warehouse", release)
    assert (status, out, "has been altered" in err) == (1, "", True)
