import os

import pyarrow as pa
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from skillmill.sources import limits
from skillmill.sources.folders import read_folder
from skillmill.sources.trees import EXECUTABLE, LINK, REGULAR, SUBMODULE
from skillmill.warehouse import blobs
from skillmill.warehouse.layout import Layout
from sources.samples import entry, folders, in_memory, write

TREE = {
    "LICENSE": "root licence",
    "SKILL.md": "root",
    "skills/NOTICE.txt": "notice",
    "skills/README.md": "about",
    "skills/a/SKILL.md": "a",
    "skills/a/LICENSE": (LINK, "../../LICENSE"),
    "skills/a/scripts/run.sh": (EXECUTABLE, "echo"),
    "skills/a/tool": (LINK, "../alias/scripts/run.sh"),
    "skills/a/out": (LINK, "../../../outside.txt"),
    "skills/a/loop": (LINK, "loop"),
    "skills/a/empty": "",
    "skills/a/child/skill.md": "child",
    "skills/a/child/notes.md": "notes",
    "skills/alias": (LINK, "a"),
    "skills/linked/SKILL.md": (LINK, "../a/SKILL.md"),
    "skills/技能/Skill.MD": "wide",
}


def names(files):
    return [file.path for file in files]


def test_bundles_leave_out_child_skills_and_licences_come_from_above(layout, tmp_path):
    found = folders(layout, read_folder(layout, write(tmp_path / "repo", TREE)).parts)
    assert {path: names(folder.files) for path, folder in found.items()} == {
        "SKILL.md": [
            "SKILL.md",
            "LICENSE",
            "skills/NOTICE.txt",
            "skills/README.md",
        ],
        "skills/a/SKILL.md": [
            "SKILL.md",
            "LICENSE",
            "empty",
            "loop",
            "out",
            "scripts/run.sh",
            "tool",
        ],
        "skills/a/child/skill.md": ["skill.md", "notes.md"],
        "skills/linked/SKILL.md": ["SKILL.md"],
        "skills/技能/Skill.MD": ["Skill.MD"],
    }
    child = found["skills/a/child/skill.md"]
    assert names(child.inherited) == [
        "LICENSE",
        "skills/NOTICE.txt",
        "skills/README.md",
        "skills/a/LICENSE",
    ]
    assert found["SKILL.md"].inherited == ()


def test_links_are_followed_only_to_files_within_the_repository(layout, tmp_path):
    (tmp_path / "outside.txt").write_text("not the repository's")
    absolute = {"skills/a/absolute": (LINK, str(tmp_path / "outside.txt"))}
    contents = read_folder(layout, write(tmp_path / "repo", TREE | absolute))
    found = folders(layout, contents.parts)
    files = {file.path: file for file in found["skills/a/SKILL.md"].files}
    assert blobs.get(layout, files["LICENSE"].sha256, files["LICENSE"].pack) == b"root licence"
    assert (files["tool"].mode, files["tool"].sha256) == (
        EXECUTABLE,
        files["scripts/run.sh"].sha256,
    )
    assert {name for name, file in files.items() if not file.sha256} == {"absolute", "loop", "out"}
    assert found["skills/linked/SKILL.md"].refusal[0] == "alias"
    assert contents.passed_over.startswith("links not followed: 3 (")


def test_a_folder_and_a_commit_of_one_tree_are_equal(crawl_of, site, tmp_path):
    files = TREE | {os.fsdecode(b"caf\xe9/SKILL.md"): "latin", os.fsdecode(b"skills/a/\xff"): "x"}
    site.publish("acme/kit", files)
    write(tmp_path / "repo", files | {".git/SKILL.md": "git's own"})
    crawl = crawl_of(entry("git", "git", f"{site.url}/acme/kit"), entry("dir", "folder", "repo"))
    assert crawl.snapshots[0].parts == crawl.snapshots[1].parts
    assert crawl.repositories[0].detail == crawl.repositories[1].detail
    assert crawl.repositories[0].skills == 6


def test_names_that_are_not_utf8_are_spelled_out(layout):
    found, _ = in_memory(layout, {"caf\udce9/SKILL.md": "a", "caf\udce9/\udcff.txt": "b"})
    assert pa.array(list(found)).to_pylist() == ["caf\\xe9/SKILL.md"]
    bundled = found["caf\\xe9/SKILL.md"].files[1]
    assert (bundled.path, bundled.problem) == ("\\xff.txt", "its name is not UTF-8")


def test_two_spellings_in_one_folder_are_two_skills(layout):
    found, _ = in_memory(layout, {"a/SKILL.md": "1", "a/skill.md": "2", "a/x": "3"})
    assert [names(folder.files) for folder in found.values()] == [
        ["SKILL.md", "x"],
        ["skill.md", "x"],
    ]


def test_unsafe_paths_and_submodules_are_reported(layout):
    files = {"a/SKILL.md": "1", "a/../x": "2", "a/.GIT/config": "3", "a/lib": (SUBMODULE, "")}
    found, passed_over = in_memory(layout, files)
    assert names(found["a/SKILL.md"].files) == ["SKILL.md", "lib"]
    assert passed_over == (
        "unsafe paths left out: 2 (a/../x, a/.GIT/config); submodules not fetched: 1 (a/lib)"
    )


def test_each_limit_refuses_only_what_is_past_it(layout, monkeypatch):
    for name, value in {
        "SKILL_BYTES": 5,
        "FILE_BYTES": 10,
        "BUNDLE_BYTES": 20,
        "BUNDLE_FILES": 3,
    }.items():
        monkeypatch.setattr(limits, name, value)
    found, _ = in_memory(
        layout,
        {"fits/SKILL.md": "x" * 5, "fits/a": "x" * 10, "fits/b": "x" * 10, "fits/c": "x" * 11}
        | {"long/SKILL.md": "x" * 6}
        | {"heavy/SKILL.md": "", "heavy/a": "x" * 10, "heavy/b": "x" * 10, "heavy/c": "x"}
        | {f"many/{name}": "" for name in ("SKILL.md", *"abcd")},
    )
    assert {path: f.refusal and f.refusal[0] for path, f in found.items()} == {
        "fits/SKILL.md": None,
        "heavy/SKILL.md": "bundle_too_large",
        "long/SKILL.md": "file_too_large",
        "many/SKILL.md": "bundle_too_large",
    }
    assert [file.path for file in found["fits/SKILL.md"].files if file.problem] == ["c"]


def test_a_root_skill_of_a_big_project_keeps_what_it_points_to(layout, monkeypatch):
    monkeypatch.setattr(limits, "BUNDLE_FILES", 5)
    files = {"SKILL.md": "See ./docs/use.md.", "LICENSE": "", "scripts/a.py": "", "docs/use.md": ""}
    found, passed_over = in_memory(layout, files | {f"src/{n}.c": "" for n in range(9)})
    assert names(found["SKILL.md"].files) == ["SKILL.md", "LICENSE", "docs/use.md", "scripts/a.py"]
    assert passed_over.startswith("files left out of the root skill's bundle: 9")


def test_a_named_pipe_is_never_opened(layout, tmp_path):
    (tmp_path / "repo").mkdir()
    os.mkfifo(tmp_path / "repo/SKILL.md")
    found = folders(layout, read_folder(layout, str(tmp_path / "repo")).parts)
    assert found["SKILL.md"].refusal == ("unreadable", "cannot be read: not a regular file")


@pytest.mark.skipif(os.geteuid() == 0, reason="root can read any folder")
def test_a_closed_folder_is_reported(layout, tmp_path):
    root = write(tmp_path / "repo", {"a/SKILL.md": "a", "closed/SKILL.md": "b"})
    (tmp_path / "repo/closed").chmod(0)
    assert read_folder(layout, root).passed_over == "folders that cannot be read: 1 (closed)"


def test_a_warehouse_inside_the_folder_is_not_read(tmp_path):
    root = write(tmp_path / "repo", {"SKILL.md": "a"})
    layout = Layout(f"{root}/warehouse")
    assert read_folder(layout, root) == read_folder(layout, root)


_NAMES = st.sampled_from(["a", "b", "..", ".", "SKILL.md", "skill.md", "LICENSE"])
_PATHS = st.lists(_NAMES, min_size=1, max_size=3).map("/".join)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.dictionaries(_PATHS, st.tuples(st.sampled_from([REGULAR, LINK]), _PATHS)))
def test_every_skill_is_found_once_whatever_the_links(layout, files):
    found, _ = in_memory(layout, files)
    safe = {path for path in files if not {".", ".."} & set(path.split("/"))}
    assert set(found) == {path for path in safe if path.lower().endswith("skill.md")}
    for folder in found.values():
        assert all(bool(file.sha256) != bool(file.problem) for file in folder.files)
