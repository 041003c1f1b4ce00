"""From a source with gaps and private files to the folders that `export` writes."""

import hashlib
import re
import shutil
import subprocess
from pathlib import Path

import pytest

import skillmill
from skillmill.check.folders import read_skills
from skillmill.core.installed import files_hash
from support import MIT, cli, prose, query, write_skill

POINTER = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'a' * 64}\nsize 48213\n"
MANUAL = Path(__file__).parents[2] / "docs/parsing.md"


@pytest.fixture(scope="module")
def warehouse(tmp_path_factory):
    repo, warehouse = tmp_path_factory.mktemp("repo"), tmp_path_factory.mktemp("built") / "w"
    files = {"assets/t.xlsx": POINTER, ".env": "PASSWORD=tulip", "scripts/._m.py": b"\0\5\x16\7"}
    files |= {"scripts/m.py": "print(1)\n", "scripts/__pycache__/m.pyc": b"\xcb\r\r\n\0", "é b": ""}
    write_skill(repo / "gaps", body=f"{prose(1)}\nSee [it](../docs/done.md).", files=files)
    write_skill(repo / "program", files={"bin/tool.exe": POINTER})
    write_skill(repo / "whole")
    (repo / "mit-license.txt").write_text(MIT)
    (repo / "alias").mkdir()
    (repo / "alias/SKILL.md").symlink_to("../whole/SKILL.md")
    skillmill.build([repo], warehouse=warehouse, workers=1)
    return warehouse


def test_the_ledger_and_the_column(warehouse):
    sql = "SELECT stage, reason, missing_files FROM ledger LEFT JOIN skills USING (skill_id)"
    assert [tuple(row.values()) for row in query(warehouse, f"{sql} ORDER BY ledger.path")] == [
        ("filter", "alias", None),
        (None, None, ["../docs/done.md", "assets/t.xlsx"]),
        ("judge", "unread_executable", None),
        (None, None, []),
    ]
    assert cli("verify", "--warehouse", warehouse).status == 0


def test_why_and_export_name_each_gap_and_its_cause(warehouse, tmp_path):
    explained = cli("why", "gaps", "--warehouse", warehouse).out
    assert "Missing\n  ../docs/done.md: the skill refers to it" in explained
    assert "\n  assets/t.xlsx: a Git LFS pointer" in explained
    assert "Missing" not in cli("why", "whole", "--warehouse", warehouse).out

    notes = cli("export", "gaps", "whole", "--to", tmp_path, "--warehouse", warehouse).err
    assert [note.partition(" is not in the release (")[0] for note in notes.splitlines()] == [
        "gaps: ../docs/done.md",
        "gaps: assets/t.xlsx",
    ]
    written = {path.name for path in (tmp_path / "gaps").rglob("*") if path.is_file()}
    assert written == {"SKILL.md", "LICENSE-mit-license.txt", "m.py", "é b"}


@pytest.mark.skipif(not shutil.which("sha256sum"), reason="the recipe needs sha256sum")
def test_an_installed_skill_gives_its_files_hash(warehouse, tmp_path):
    [row] = query(warehouse, "SELECT files_hash FROM skills WHERE name = 'gaps'")
    cli("export", "gaps", "--to", tmp_path, "--warehouse", warehouse)
    assert files_hash(read_skills(tmp_path)["gaps/SKILL.md"].files) == row["files_hash"]
    [recipe] = re.findall(r"(?s)```sh\n(find .*?)```", MANUAL.read_text("utf-8"))
    printed = subprocess.check_output(["sh", "-c", recipe], cwd=tmp_path / "gaps", text=True)
    assert printed.split()[0] == row["files_hash"]


def test_the_content_hash_follows_the_manual(warehouse):
    sql = "SELECT content_hash, f.* FROM skills JOIN files f USING (skill_id) WHERE name = 'gaps'"
    rows = query(warehouse, f"{sql} ORDER BY f.path")
    texts = (f"{r['mode']:o} {r['sha256'] or r['problem']} {r['path']}".encode() for r in rows)
    joined = b"".join(b"%d:%b" % (len(text), text) for text in texts)
    assert hashlib.sha256(joined).hexdigest()[:32] == rows[0]["content_hash"]
