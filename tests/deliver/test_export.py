import json
import os
import stat
from pathlib import Path

import pytest

from skillmill.core.records import skill_id
from skillmill.core.resources import data_path
from support import MIT, cli, query


def contents(folder):
    return {
        path.relative_to(folder).as_posix(): (path.read_bytes(), stat.S_IMODE(path.stat().st_mode))
        for path in folder.rglob("*")
        if path.is_file()
    }


def export(warehouse, to, *args):
    return cli("export", *args, "--to", to, "--warehouse", warehouse)


def test_a_skill_is_its_source_byte_for_byte_with_modes_whatever_the_umask(history, tmp_path):
    umask = os.umask(0o077)
    try:
        assert export(history.warehouse / "releases/0002", tmp_path, "bundled").status == 0
    finally:
        os.umask(umask)
    exported = contents(tmp_path / "bundled")
    assert exported.pop("NOTICE-2")[0] == (history.source / "NOTICE").read_bytes()
    assert b"Permission is hereby granted" in exported.pop("LICENSE-MIT.txt")[0]
    assert exported == {
        path: (data, 0o755 if path == "scripts/run.sh" else 0o644)
        for path, (data, _) in contents(history.source / "bundled").items()
    }
    assert os.listdir(tmp_path) == ["bundled"]


def test_every_skill_of_the_sample_comes_with_a_licence(release, tmp_path):
    out = export(release, tmp_path / "out", "--where", "true -- all", "--format", "json").out
    folders = {row["skill_id"]: Path(row["folder"]) for row in json.loads(out)}
    skills = query(release, "SELECT skill_id, repo, path FROM skills")
    assert len(os.listdir(tmp_path / "out")) == len(skills)
    for skill in skills:
        source = data_path("registry", "sample", skill["repo"], skill["path"])
        folder = folders[skill["skill_id"]]
        assert (folder / source.name).read_bytes() == source.read_bytes()
        assert list(folder.glob("LICEN[SC]E*"))


def test_a_licence_in_the_bundle_is_not_written_twice(history, tmp_path):
    export(history.warehouse, tmp_path, "fresh")
    assert sorted(os.listdir(tmp_path / "fresh")) == ["LICENSE", "NOTICE", "SKILL.md"]
    assert (tmp_path / "fresh/LICENSE").read_text() == MIT


def test_names_that_collide_in_any_case_stay_apart(history, tmp_path):
    export(history.warehouse, tmp_path, "--where", "lower(name) = 'twin'")
    first, second = (skill_id("main", f"twin-{n}/SKILL.md") for n in (0, 1))
    assert set(os.listdir(tmp_path)) == {f"twin-{first}", f"Twin-{second}"}


def test_nothing_is_overwritten_unasked(history, tmp_path):
    export(history.warehouse, tmp_path, "edited")
    (tmp_path / "edited/mine.md").write_text("mine")
    before = contents(tmp_path)
    status, _, err = export(history.warehouse, tmp_path, "fresh", "edited")
    assert (status, contents(tmp_path)) == (2, before)
    assert "--overwrite" in err
    assert export(history.warehouse, tmp_path, "edited", "--overwrite").status == 0
    assert not (tmp_path / "edited/mine.md").exists()


def test_overwriting_spares_other_folders_and_what_a_link_leads_to(history, tmp_path):
    out, elsewhere = tmp_path / "out", tmp_path / "elsewhere"
    for folder in (out / "fresh", elsewhere):
        folder.mkdir(parents=True)
        (folder / "thesis.tex").write_text("mine")
    (out / "edited").symlink_to(elsewhere)
    assert "not a skill's folder" in export(history.warehouse, out, "fresh", "--overwrite").err
    assert export(history.warehouse, out, "edited", "--overwrite").status == 0
    assert os.listdir(out / "fresh") == os.listdir(elsewhere) == ["thesis.tex"]


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        ((), "either ids or --where"),
        (("fresh", "--where", "true"), "either ids or --where"),
        (("fresh", "shortened"), "was not released (filter: body_too_short)"),
        (("twin",), "matches 2 released skills"),
        (("--where", "nonsense"), '"nonsense" not found'),
    ],
)
def test_a_mistake_writes_nothing(history, tmp_path, args, cause):
    status, _, err = export(history.warehouse, tmp_path / "out", *args)
    assert (status, os.listdir(tmp_path)) == (2, [])
    assert cause in err


def test_no_name_leads_out_of_the_folder(release, rewrite, tmp_path):
    names = ["../up", f"{tmp_path}/abs", "..", "", None, ".git", "a\0b", "NUL", "技" * 300, "a\\b"]
    rewrite("skills", lambda rows: [r | {"name": n} for r, n in zip(rows, names, strict=False)])
    assert export(release, tmp_path / "out", "--where", "true").status == 0
    assert sorted(os.listdir(tmp_path)) == ["moved", "out"]
    assert len(list(tmp_path.glob("out/[!.]*/SKILL.md"))) == len(names)


@pytest.mark.parametrize(
    "path", ["../../../../up", "{}/abs", "a/../../b", ".GIT/config", "a\0", ""]
)
def test_an_unsafe_path_stops_the_export(release, rewrite, tmp_path, path):
    rewrite("files", lambda rows: [*rows, rows[0] | {"path": path.format(tmp_path)}])
    status, _, err = export(release, tmp_path / "out", "--where", "true")
    assert (status, os.listdir(tmp_path)) == (1, ["moved"])
    assert "unsafe path" in err


@pytest.mark.parametrize("mode", [0o120000, 0o104777])
def test_only_plain_files_are_made(release, rewrite, tmp_path, mode):
    rewrite("files", lambda rows: [row | {"mode": mode} for row in rows])
    export(release, tmp_path / "out", "--where", "true")
    modes = {path.lstat().st_mode for path in tmp_path.glob("out/*/SKILL.md")}
    assert modes in ({0o100644}, {0o100755})


@pytest.mark.parametrize(
    "change", [lambda rows: rows[1:], lambda rows: [*rows[1:], rows[0] | {"content": b"x"}]]
)
def test_a_missing_or_altered_file_leaves_nothing_behind(release, rewrite, tmp_path, change):
    rewrite("blobs", change)
    status, _, err = export(release, tmp_path / "out", "--where", "true")
    assert (status, os.listdir(tmp_path / "out")) == (1, [])
    assert "skillmill verify" in err


def test_a_pardoned_skill_and_skills_with_hooks_are_named(release, rewrite, tmp_path):
    rows = query(release, "SELECT skill_id FROM skills ORDER BY skill_id LIMIT 4")
    pardoned, hooked, plugin, plain = ids = [row["skill_id"] for row in rows]
    changes = {pardoned: {"risk": "dangerous"}, hooked: {"front_matter": '{"hooks": {}}'}}

    def changed(row):
        return row | {"name": row["skill_id"], "risk": "clear"} | changes.get(row["skill_id"], {})

    def with_manifest(files):
        main = next(file for file in files if file["skill_id"] == plugin)
        return [*files, main | {"path": ".claude-plugin/plugin.json"}]

    rewrite("skills", lambda skills: list(map(changed, skills)))
    rewrite("files", with_manifest)

    notes = export(release, tmp_path / "out", *ids).err

    assert f"{pardoned} is dangerous" in notes
    assert f"{hooked} has hooks in its front matter" in notes
    assert f"{plugin} has .claude-plugin/plugin.json" in notes
    assert f"{plain} has" not in notes
