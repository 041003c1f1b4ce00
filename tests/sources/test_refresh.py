"""A second fetch stores only what is new, and reads as little as it safely can."""

import os
import shutil

import pytest

from skillmill.sources import stamps, state
from skillmill.sources.folders import FolderTree, read_folder
from skillmill.sources.git.remotes import CommitTree
from skillmill.warehouse import shards, storage, sweeping
from skillmill.warehouse.layout import Layout
from sources.samples import entry, folders, read, stored, texts, write
from sources.servers import zipped
from support import parsed_rows, write_skill

POINTER = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 99\n"
TREE = {
    "LICENSE": "terms",
    "a/SKILL.md": "first",
    "a/model.bin": POINTER,
    "a/keys.zip": zipped({".env": "KEY=1"}),
    "b/SKILL.md": "other",
    "c.skill": zipped({"c/SKILL.md": "packed"}),
}
LOOKED_INTO = {"a/model.bin", "a/keys.zip", "c.skill"}


@pytest.fixture
def opened(monkeypatch):
    paths = set()
    for tree in (FolderTree, CommitTree):

        def read(self, path, original=tree.read):
            paths.add(path)
            return original(self, path)

        monkeypatch.setattr(tree, "read", read)
    return paths


@pytest.fixture
def settled(monkeypatch):
    """Every file counts as written long ago."""
    monkeypatch.setattr(stamps, "_SETTLED_NS", -(10**12))


def edit_unseen(file, text):
    """Keep the inode, the size and the time of modification."""
    before = file.stat()
    while file.stat().st_ctime_ns == before.st_ctime_ns:
        file.write_text(text)
        os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))


def test_a_folder_reads_and_stores_only_what_changed(layout, tmp_path, opened, settled):
    root = write(tmp_path / "kit", TREE)
    first = read_folder(layout, root)
    assert read_folder(layout, root) == first
    opened.clear()
    edit_unseen(tmp_path / "kit/a/SKILL.md", "later")
    second = read_folder(layout, root)
    assert opened == {"a/SKILL.md", *LOOKED_INTO}

    cold = read_folder(other := Layout(str(tmp_path / "cold")), root)
    assert folders(layout, second.parts) == folders(other, cold.parts)
    assert first.digest != second.digest == cold.digest
    assert second.kept_private == cold.kept_private
    assert [stored(layout)[text] for text in (b"terms", b"other", b"packed", b"later")] == [1] * 4


def test_a_file_that_has_only_just_changed_is_read_again(layout, tmp_path, opened):
    root = write(tmp_path / "kit", {"SKILL.md": "first"})
    os.utime(f"{root}/SKILL.md", (2**32, 2**32))
    read_folder(layout, root)
    opened.clear()
    read_folder(layout, root)
    assert opened == {"SKILL.md"}


def test_a_copied_tree_is_read_again_but_not_stored_again(layout, tmp_path, settled):
    read_folder(layout, write(tmp_path / "kit", TREE), "kit")
    copy = shutil.copytree(tmp_path / "kit", tmp_path / "copy")
    edit_unseen(copy / "a/SKILL.md", "later")
    found = folders(layout, read_folder(layout, str(copy), "kit").parts)
    assert read(layout, found["a/SKILL.md"].files[0]) == b"later"
    assert stored(layout)[b"other"] == 1


def test_what_is_known_of_a_folder_keeps_no_text_and_outlives_none(layout, tmp_path, settled):
    root = write(tmp_path / "kit", TREE)
    read_folder(layout, root)
    state.forget_readings(layout, set())
    sweeping.keep_only(layout, state.live_blobs(layout))
    assert not stored(layout)
    found = folders(layout, read_folder(layout, root).parts)
    assert read(layout, found["b/SKILL.md"].files[0]) == b"other"


def test_a_new_commit_reads_and_stores_only_what_changed(crawl_of, github, layout, opened):
    kit = entry("kit", "git", "https://github.com/acme/kit")
    github.publish("acme/kit", TREE)
    crawl_of(kit)
    opened.clear()
    github.publish("acme/kit", TREE | {"a/SKILL.md": "later"})
    assert list(texts(layout, crawl_of(kit)).values()) == ["later", "other", "packed"]
    assert opened == {"a/SKILL.md", *LOOKED_INTO}
    assert set(stored(layout).values()) == {1}


def test_a_parsed_skill_follows_its_files_to_a_new_pack(run, tmp_path):
    write_skill(tmp_path / "kit/a", files={"notes.md": "notes"})
    parsed_rows(run, {"kit": tmp_path / "kit"})
    for folder in ("packs", "fetched"):
        storage.delete_folder(run.layout.private(folder))
    write_skill(tmp_path / "kit/b")
    skill = shards.skills(run.layout, parsed_rows(run, {"kit": tmp_path / "kit"}).sort("path"))[0]
    assert skill.read(skill.files[1]) == b"notes"
