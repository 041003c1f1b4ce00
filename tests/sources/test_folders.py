"""What only a folder on this machine has: a checkout's ignored files, and links to elsewhere."""

import shutil

import pytest

from skillmill.sources.folders import read_folder
from skillmill.sources.trees import LINK
from sources.samples import entry, folders, write
from sources.servers import git, zipped
from support import cli

CHECKOUT = {
    ".gitignore": "notes/\n*.log\n!kept.log\n/drafts\nbroken\\\n[z-a]\n",
    "skills/a/SKILL.md": "a",
    "skills/a/.gitignore": "mine.txt\n",
    "skills/a/mine.txt": "",
    "skills/a/notes/private.md": "",
    "skills/a/new/run.log": "",
    "skills/a/new/kept.log": "",
    "skills/a/peek": (LINK, "notes/private.md"),
    "drafts/b/SKILL.md": "b",
}
KEPT = ["SKILL.md", ".gitignore", "new/kept.log"]


def shipped(layout, root):
    found = folders(layout, read_folder(layout, str(root)).parts)
    return {path: [f.path for f in folder.files if f.sha256] for path, folder in found.items()}


@pytest.fixture
def checkout(tmp_path):
    git(write(tmp_path / "clones/kit", CHECKOUT), "init", "--template=")
    return tmp_path / "clones/kit"


@pytest.mark.parametrize("has_git", [True, False])
def test_what_git_ignores_is_left_out_from_any_side(checkout, layout, monkeypatch, has_git):
    if not has_git:
        monkeypatch.setenv("PATH", "")
    assert shipped(layout, checkout) == {"skills/a/SKILL.md": KEPT}
    assert shipped(layout, checkout / "skills/a") == {"SKILL.md": KEPT}
    assert shipped(layout, checkout.parent) == {"kit/skills/a/SKILL.md": KEPT}
    assert shipped(layout, checkout / "drafts") == {"b/SKILL.md": ["SKILL.md"]}


def test_tracked_files_stay_and_the_users_own_patterns_count(checkout, layout, home):
    git(checkout, "add", "--force", "skills/a/mine.txt")
    write(home, {".config/git/ignore": "new/\n"})
    assert shipped(layout, checkout)["skills/a/SKILL.md"] == ["SKILL.md", ".gitignore", "mine.txt"]


def test_outside_git_an_ignore_file_says_nothing(checkout, layout):
    shutil.rmtree(checkout / ".git")
    assert "notes/private.md" in shipped(layout, checkout)["skills/a/SKILL.md"]


def test_a_checkouts_settings_run_nothing(checkout, layout, tmp_path):
    git(checkout, "add", ".")
    git(checkout, "config", "core.fsmonitor", f"touch {tmp_path}/ran")
    assert shipped(layout, checkout) == {"skills/a/SKILL.md": KEPT}
    assert not (tmp_path / "ran").exists()


def test_another_warehouse_is_not_read(layout, tmp_path):
    files = {"SKILL.md": "", "old/skillmill.json": "", "old/private/blobs/x": ""}
    assert shipped(layout, write(tmp_path / "repo", files)) == {"SKILL.md": ["SKILL.md"]}


def test_a_folder_of_links_to_skills_is_read_and_no_other_link_leaves_it(layout, tmp_path):
    elsewhere = {"a/SKILL.md": "a", "a/x.sh": "", "a/out": (LINK, "../papers"), "papers/tax": ""}
    write(tmp_path / "elsewhere", elsewhere)
    links = {"linked": f"{tmp_path}/elsewhere/a", "papers": "../elsewhere/papers", "root": "/"}
    links |= {"deep/a": "../../elsewhere/a", "own/a": "../../elsewhere/a", "loop": "loop"}
    links |= {"own/terms": f"{tmp_path}/skills/LICENSE"}
    files = {"LICENSE": "", "own/SKILL.md": ""} | {path: (LINK, to) for path, to in links.items()}
    root = write(tmp_path / "skills", files)
    own = {"own/SKILL.md": ["SKILL.md", "terms"]}
    assert shipped(layout, root) == own | {"linked/SKILL.md": ["SKILL.md", "x.sh"]}
    assert folders(layout, read_folder(layout, root).parts)["linked/SKILL.md"].inherited == ()

    git(root, "init", "--template=")
    assert "linked/SKILL.md" in shipped(layout, root)
    git(root, "add", ".")
    assert shipped(layout, root) == own


def test_a_source_with_no_skills_says_what_was_passed_over(crawl_of, tmp_path, capsys):
    files = {
        ".gitignore": ".claude\n",
        ".claude/skills/a/SKILL.md": "",
        ".gitmodules": "[submodule 'x']\n  path = pack\n",
        "gone": (LINK, "/nowhere"),
        "a/SKILL.md.txt": "",
        "b/SKILLS.md": "",
        "upskilling.md": "",
        "c.tar.gz": "",
        "photos.zip": zipped({"a.png": ""}),
    }
    git(write(tmp_path / "repo", files), "init", "--template=")
    crawl = crawl_of(entry("repo", "folder", "repo"))
    [warning] = [line for line in capsys.readouterr().err.splitlines() if "warning" in line]
    assert set(warning.split("; ")) == {
        "warning: no SKILL.md was found in repo",
        "submodules not fetched: 1 (pack)",
        "links not followed: 1 (gone)",
        "files named nearly SKILL.md: 2 (a/SKILL.md.txt, b/SKILLS.md)",
        "archives not opened: 1 (c.tar.gz)",
        "archives with no SKILL.md: 1 (photos.zip)",
        "paths that git ignores: 1 (.claude)",
    }
    assert ".claude" not in crawl.repositories[0].detail


def test_a_private_file_gets_a_warning_and_leaves_no_trace(crawl_of, tmp_path, capsys):
    before = crawl_of(entry("repo", "folder", write(tmp_path / "repo", {"a/SKILL.md": "a"})))
    write(tmp_path / "repo", {"a/.env": "PASSWORD=tulip", "a/__pycache__/m.pyc": ""})
    assert crawl_of(entry("repo", "folder", "repo")) == before
    assert "warning: repo: private files left out: 1 (a/.env)\n" in capsys.readouterr().err


def test_nothing_ignored_or_private_is_taken_from_above_a_subfolder(checkout, layout):
    above = {
        "LICENSE": "terms",
        "NOTICE": (LINK, ".env"),
        "NOTICE.md": (LINK, "drafts/b/SKILL.md"),
        "NOTICE.rst": (LINK, ".git/HEAD"),
        "NOTICE.txt": "mine",
        ".env": "KEY=1",
        ".gitignore": CHECKOUT[".gitignore"] + "NOTICE.txt\n",
    }
    found = folders(layout, read_folder(layout, str(write(checkout, above)) + "/skills").parts)
    assert [file.path for file in found["a/SKILL.md"].inherited if file.sha256] == ["../LICENSE"]


def test_a_report_is_left_out_by_any_name(tmp_path, layout, sample_warehouse):
    root = write(tmp_path / "kit", {"SKILL.md": "a", "page.html": "<title>skillmill</title>"})
    assert cli("report", "--warehouse", sample_warehouse, "--output", f"{root}/r.html").status == 0
    assert shipped(layout, root) == {"SKILL.md": ["SKILL.md", "page.html"]}
