import json
import os
import shutil
from pathlib import Path

import filelock
import pytest

from skillmill.core.records import skill_id
from skillmill.deliver.record import RECORD
from support import cli, files_in, write_skill

LAYOUTS = ("folders", "claude-marketplace", "well-known")


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def sync(history, out):
    """Sync to a release, and return the exit status and {name: (change, reason)}."""

    def sync(release, *args, to=out):
        options = "--warehouse", history.warehouse, "--release", release, "--format", "json"
        status, printed, sync.err = cli("export", "--sync", "--to", to, *options, *args)
        sync.rows = {Path(row["folder"]).stem: row for row in json.loads(printed or "[]")}
        return status, {name: (row["change"], row["reason"]) for name, row in sync.rows.items()}

    return sync


def test_a_folder_follows_the_release_and_each_removal_has_its_reason(sync, out, tmp_path):
    assert set(sync(1)[1].values()) == {("added", "new")}
    before, untouched = files_in(out), (out / "bundled/SKILL.md").stat().st_ino
    expected = {
        "abandoned": ("removed", "source_removed"),
        "deleted": ("removed", "deleted"),
        "shortened": ("removed", "body_too_short"),
        "edited": ("updated", "changed"),
        "relicensed": ("updated", "changed"),
        "fresh": ("added", "new"),
        "lengthened": ("added", "new"),
        "moved": ("added", "already_there"),
    }
    assert sync(2, "--dry-run") == (1, expected)
    assert files_in(out) == before
    assert sync(2) == (0, expected)
    assert sync.rows["edited"]["detail"] == "SKILL.md, more.md"
    assert (out / "bundled/SKILL.md").stat().st_ino == untouched
    assert sync(2, "--dry-run") == sync(2) == (0, {})
    sync(2, to=tmp_path / "anew")
    assert files_in(out) == files_in(tmp_path / "anew")
    assert sorted(os.listdir(out)) == sorted(os.listdir(tmp_path / "anew"))


def test_a_dry_run_makes_no_folder(sync, out):
    assert sync(1, "edited", "--dry-run") == (1, {"edited": ("added", "new")})
    assert not out.exists()


def test_a_skill_asked_for_by_name_goes_when_it_is_withdrawn(sync, out):
    sync(1, "shortened", "deleted", "long")
    gone = {"deleted": ("removed", "deleted"), "shortened": ("removed", "body_too_short")}
    assert sync(2, "shortened", "deleted", "long") == (0, gone)
    assert sync(2) == (0, {})
    assert sync(1) == (0, dict.fromkeys(gone, ("added", "new")))
    assert sync(1, "lonng") == (2, {})
    assert sync(1, "shortened", "deleted") == (0, {"long": ("removed", "not_chosen")})


def test_a_takedown_reaches_the_folder_after_prune(takedown, out):
    command = "export", "--sync", "--to", out, "--warehouse", takedown.warehouse
    cli(*command)
    takedown.happen()
    assert "dropped at deny" in cli(*command).out
    assert sorted(os.listdir(out)) == [RECORD, "kept"]


def test_edits_hold_back_a_change_until_it_is_forced(sync, out):
    names = "edited", "deleted", "bundled"
    sync(1, *names)
    for name in names[:2]:
        (out / name / "SKILL.md").write_text("mine")
    (out / "bundled/scripts/run.sh").unlink()
    before = files_in(out)
    assert sync(1, "--dry-run") == (0, dict.fromkeys(names, ("kept", "edited")))
    reasons = "changed", "deleted", "edited"
    assert sync(2) == (1, {name: ("kept", why) for name, why in zip(names, reasons, strict=True)})
    assert "deleted should go" in sync.err
    assert files_in(out) == before
    assert sync(2, "--force")[1] == {
        "bundled": ("updated", "restored"),
        "deleted": ("removed", "deleted"),
        "edited": ("updated", "changed"),
    }
    assert sync(2, "--dry-run") == (0, {})


def test_added_files_stay_through_an_update_and_a_removal(sync, out):
    sync(1, "edited", "deleted", "long")
    mine = [out / "edited/.env", out / "deleted/notes.md", write_skill(out / "own") / "SKILL.md"]
    for path in mine:
        path.write_text("mine")
    shutil.rmtree(out / "long")
    assert sync(2)[1] == {
        "deleted": ("removed", "deleted"),
        "edited": ("updated", "changed"),
        "long": ("updated", "restored"),
    }
    assert "your own files stay: notes.md" in sync.rows["deleted"]["detail"]
    assert os.listdir(out / "deleted") == ["notes.md"]
    assert [path.read_text() for path in mine] == ["mine"] * 3
    sync(2, "--force")
    assert [path.exists() for path in mine] == [False, True, True]


def test_what_a_sync_did_not_write_is_a_clash(sync, history, out):
    cli("export", "long", "--to", out, "--warehouse", history.warehouse)
    write_skill(out / "edited", body="mine")
    (out / "fresh").mkdir()
    (out / "fresh/thesis.tex").write_text("mine")
    before, clash = files_in(out), ("clash", "name_taken")
    expected = {"edited": clash, "fresh": clash, "long": ("added", "already_there")}
    assert sync(2, "edited", "fresh", "long") == (0, expected)
    assert before.items() < files_in(out).items()
    assert sync(2, "--force") == (0, {"edited": ("added", "new"), "fresh": clash})


def test_a_skill_keeps_its_folder_when_a_namesake_comes(sync, out):
    first, second = (skill_id("main", f"twin-{n}/SKILL.md") for n in (0, 1))
    sync(1, first)
    assert sync(1, first, second) == (0, {f"Twin-{second}": ("added", "new")})
    assert f"name clash: Twin-{second}, twin share the name" in sync.err


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_run_that_is_killed_at_any_step_is_finished_by_the_next(
    sync, out, tmp_path, monkeypatch, layout
):
    """The folder is copied before each change to it, which is what a kill there would leave."""
    options = "--as", layout, "--where", "name IN ('relicensed', 'deleted', 'fresh')"
    sync(1, *options)
    (out / "mine.md").write_text("mine")
    states = {1: files_in(out)}
    copies = []

    def copying(change):
        def changed(*paths, **options):
            if Path(paths[-1]).is_relative_to(out):
                copies.append(shutil.copytree(out, tmp_path / str(len(copies)) / "out"))
            return change(*paths, **options)

        return changed

    with monkeypatch.context() as patch:
        for name in ("replace", "unlink"):
            patch.setattr(os, name, copying(getattr(os, name)))
        sync(2, *options)
    states[2] = files_in(out)
    assert len(copies) >= 6
    for number, copy in enumerate(copies):
        release = 1 + number % 2
        assert sync(release, *options, to=copy)[0] == 0
        assert files_in(copy) == states[release]


@pytest.mark.parametrize("force", [[], ["--force"]])
def test_no_link_is_followed(sync, out, tmp_path, force):
    sync(1, "edited", "deleted", "bundled")
    for number, path in enumerate(("edited", "deleted", "bundled/scripts")):
        (tmp_path / "elsewhere").mkdir(exist_ok=True)
        (out / path).symlink_to((out / path).rename(tmp_path / f"elsewhere/{number}"))
    before = files_in(tmp_path / "elsewhere")
    changes = {change for change, _ in sync(2, "edited", *force)[1].values()}
    assert changes == ({"updated", "removed"} if force else {"kept", "removed"})
    assert files_in(tmp_path / "elsewhere") == before


@pytest.mark.parametrize("path", [RECORD, ".skillmill-work", "plugins", ".claude-plugin"])
def test_a_link_where_a_sync_must_write_stops_it(sync, out, tmp_path, path):
    (tmp_path / "elsewhere").mkdir()
    out.mkdir()
    (out / path).symlink_to(tmp_path / "elsewhere")
    assert sync(1, "--as", "claude-marketplace", "--force") == (2, {})
    assert (os.listdir(out), os.listdir(tmp_path / "elsewhere")) == ([path], [])


@pytest.mark.parametrize("name", ["../copy", "{}/copy", "..", ".", "", ".git", "long/../../copy"])
def test_a_record_cannot_lead_out_of_its_folder(sync, out, tmp_path, name):
    sync(1, "long")
    name, before = name.format(tmp_path), files_in(shutil.copytree(out / "long", tmp_path / "copy"))
    text = (out / RECORD).read_text().replace('"long/', f'"{name}/')
    (out / RECORD).write_text(text.replace('"long": {', f'"{name}": {{'))
    assert sync(1, "edited", "--force") == (2, {})
    assert "is damaged" in sync.err
    (out / RECORD).write_text(text)
    assert sync(1, "edited", "--force")[0] == 0
    assert files_in(tmp_path / "copy") == before


def test_a_recorded_condition_is_not_run(sync):
    sync(1, "--where", "name = 'long'")
    assert sync(2) == (2, {})
    assert "give --where again: the last sync's was name = 'long'" in sync.err


def test_a_record_that_an_editor_saved_still_holds(sync, out):
    sync(1, "long")
    (out / RECORD).write_text((out / RECORD).read_text(), "utf-16", newline="\r\n")
    assert sync(1, "--dry-run") == (0, {})


def test_two_syncs_do_not_share_a_folder(sync, out):
    with filelock.FileLock(out / ".skillmill-work/lock"):
        assert sync(1) == (2, {})
    assert "another export" in sync.err


def test_an_agent_has_a_folder_in_the_project_and_in_the_home(history, tmp_path, monkeypatch):
    (tmp_path / "project").mkdir()
    monkeypatch.chdir(tmp_path / "project")
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    command = "export", "long", "--warehouse", history.warehouse, "--agent"
    assert cli(*command, "codex", "--global").err == ""
    assert "name clash: gemini-cli also finds" in cli(*command, "gemini-cli", "--sync").err
    assert {path for path in files_in(tmp_path) if path.endswith("SKILL.md")} == {
        "home/.agents/skills/long/SKILL.md",
        "project/.gemini/skills/long/SKILL.md",
    }


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        ("long", "either --to or --agent"),
        ("long --to out --agent codex", "either --to or --agent"),
        ("long --to out --global", "give --agent"),
        ("long --to out --dry-run", "add --sync"),
        ("--agent codex --as well-known", "give --to"),
        ("--to out --sync --where nonsense", "not found"),
    ],
)
def test_a_mistake_writes_nothing(history, tmp_path, monkeypatch, args, cause):
    monkeypatch.chdir(tmp_path)
    status, _, err = cli("export", *args.split(), "--warehouse", history.warehouse)
    assert (status, os.listdir()) == (2, [])
    assert cause in err
