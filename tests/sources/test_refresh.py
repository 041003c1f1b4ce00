"""A second fetch stores only what is new, and reads as little as it safely can."""

import errno
import os
import random
import shutil

import git
import pytest

from skillmill.sources import finding, stamps, state
from skillmill.sources import folders as folder_sources
from skillmill.sources.folders import FolderTree, read_folder
from skillmill.sources.git.remotes import CommitTree
from skillmill.sources.trees import EXECUTABLE, LINK
from skillmill.warehouse import packs, shards, storage, sweeping
from skillmill.warehouse.layout import Layout
from sources.samples import entry, folders, read, stored, texts, write
from sources.servers import zipped
from support import MIT, cli, parsed_rows, write_skill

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
    opened.clear()
    assert read_folder(layout, root) == first
    assert not opened
    edit_unseen(tmp_path / "kit/a/SKILL.md", "later")
    second = read_folder(layout, root)
    assert opened == {"a/SKILL.md", *LOOKED_INTO}

    cold = read_folder(other := Layout(str(tmp_path / "cold")), root)
    assert folders(layout, second.parts) == folders(other, cold.parts)
    assert first.digest != second.digest == cold.digest
    assert second.kept_private == cold.kept_private
    assert [stored(layout)[text] for text in (b"terms", b"other", b"packed", b"later")] == [1] * 4


def put(file, text):
    file.unlink(missing_ok=True)
    write(file.parent, {file.name: text})


def link(file, target):
    put(file, (LINK, target))


CHANGES = [
    lambda top, n: put(top / "kit/b/SKILL.md", "b" * n),
    lambda top, n: put(top / f"kit/b/{n}/SKILL.md", "nested"),
    lambda top, n: put(top / "kit/a/.env", "KEY" * n),
    lambda top, n: put(top / "kit/a/run.sh", (EXECUTABLE, "true" * n)),
    lambda top, n: put(top / "kit/.gitmodules", f"path = a/module{n}"),
    lambda top, n: (top / "kit/a").rename(top / f"kit/a{n}"),
    lambda top, n: shutil.rmtree(top / "kit/b"),
    lambda top, n: link(top / "kit/b/notes.md", ["../LICENSE", "../c.skill", "gone"][n % 3]),
    lambda top, n: link(top / "kit/elsewhere", f"../outside{n % 2}"),
    lambda top, n: put(top / f"outside{n % 2}/SKILL.md", "far" * n),
    lambda top, n: put(top / "LICENSE", "above" * n),
    lambda top, n: put(top / ".gitignore", ["b/", "*.sh", ""][n % 3]),
]


@pytest.mark.parametrize("seed", range(2))
def test_after_any_change_a_refresh_finds_what_a_first_reading_does(
    layout, tmp_path, settled, monkeypatch, seed
):
    top = tmp_path / "top"
    root = write(top / "kit", TREE)
    (top / "kit/LICENSE").rename(top / "LICENSE")
    write(top, {"outside0/SKILL.md": "zero", "outside1/SKILL.md": "one"})
    git.Repo.init(top)
    read_folder(layout, root)
    for number, change in enumerate(random.Random(seed).sample(CHANGES, len(CHANGES)), 1):
        change(top, number)
        monkeypatch.setattr(finding, "_AT_ONCE", 1)
        fresh = read_folder(layout, root)
        monkeypatch.setattr(finding, "_AT_ONCE", 100)
        cold = read_folder(other := Layout(str(tmp_path / f"cold{number}")), root)
        assert folders(layout, fresh.parts) == folders(other, cold.parts)
        assert vars(fresh) | {"parts": ()} == vars(cold) | {"parts": ()}


def test_a_file_that_could_not_be_read_is_tried_again(layout, tmp_path, settled, monkeypatch):
    def fail(*_, **__):
        raise OSError(errno.EIO, "Input/output error")

    root = write(tmp_path / "kit", {"SKILL.md": "first"})
    with monkeypatch.context() as patch:
        patch.setattr(folder_sources, "open", fail, raising=False)
        assert folders(layout, read_folder(layout, root).parts)["SKILL.md"].refusal
    found = folders(layout, read_folder(layout, root).parts)
    assert read(layout, found["SKILL.md"].files[0]) == b"first"


@pytest.mark.parametrize("lost", ["packs", "blobs"])
def test_an_unchanged_folder_is_stored_again_after_a_loss(layout, tmp_path, settled, lost):
    root = write(tmp_path / "kit", TREE)
    read_folder(layout, root)
    storage.delete_folder(layout.private(lost))
    if lost == "packs":
        state.forget_incomplete(layout)
    found = folders(layout, read_folder(layout, root).parts)
    assert read(layout, found["b/SKILL.md"].files[0]) == b"other"


def test_text_that_a_source_has_withdrawn_leaves_its_pack(tmp_path, settled):
    kit, layout = tmp_path / "kit", Layout(str(tmp_path / "w"))
    write_skill(kit / "stays", files={"LICENSE": MIT})
    write_skill(kit / "goes", files={"LICENSE": MIT, "notes.md": "withdrawn"})
    text = (kit / "goes/SKILL.md").read_bytes()
    here = ("--warehouse", layout.root)
    assert cli("build", kit, *here).status == 0
    (pack,) = packs.names(layout)
    shutil.rmtree(kit / "goes")
    assert cli("build", kit, *here).status == 0
    assert {text, b"withdrawn"} <= set(stored(layout))
    assert cli("prune", "--keep", 1, *here).status == 0
    assert not {text, b"withdrawn"} & set(stored(layout))
    assert packs.names(layout) == [pack]
    assert (kit / "stays/SKILL.md").read_bytes() in stored(layout)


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
