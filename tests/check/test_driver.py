import json
import os
import subprocess
import sys
from dataclasses import asdict
from pathlib import Path

import pytest

import skillmill
from check.samples import INSTALLER, THEFT, TOKEN, checked, commit, risks, running, write
from packed import zipped
from skillmill.check import examining, licenses
from skillmill.core.resources import data_path
from sources.servers import serving
from support import MIT, cli, query, write_library, write_skill

PROGRAM = """
import sys
import skillmill.check.folders, skillmill

[skill] = skillmill.check("knots")
print(skill.risk, skill.license, *sorted(set(sys.modules) & set(sys.argv[1:])))
"""


def test_one_skill_needs_no_heavy_library_and_leaves_nothing_behind(tmp_path):
    write_skill("knots", files={"LICENSE": MIT})
    before = sorted(tmp_path.rglob("*"))
    heavy = ("apache_beam", "duckdb", "polars", "pyarrow", "licensedcode", "loky", "httpx", "rich")
    out = subprocess.check_output([sys.executable, "-c", PROGRAM, *heavy], text=True)
    assert out == "clear MIT\n"
    assert sorted(tmp_path.rglob("*")) == before


@pytest.mark.parametrize(
    ("script", "statuses"), [("echo done\n", [0, 0, 0]), (INSTALLER, [1, 0, 0]), (THEFT, [1, 1, 1])]
)
def test_the_status_says_whether_a_skill_reaches_the_level(script, statuses):
    running("tool", script)
    levels = ("caution", "suspect", "dangerous")
    assert [cli("check", "tool", "--fail-on", level).status for level in levels] == statuses


def test_a_finding_has_its_place_its_words_and_what_to_do():
    running("skills/sync", f"#!/bin/sh\n{THEFT}", license="MIT")
    assert cli("check").out.splitlines() == [
        "skills/sync/SKILL.md: dangerous, safety 1, MIT",
        "  skills/sync/scripts/run.sh:2: dangerous sends-private-data (network_exfil)",
        f"    > {THEFT.strip()}",
        "    It sends data away. Remove this, unless that is the skill's stated purpose.",
        "1 skill: 1 dangerous. 1 failed at --fail-on suspect.",
    ]
    [row], [skill] = checked()[1].values(), skillmill.check()
    assert row == json.loads(json.dumps(asdict(skill)))
    assert (row["name"], row["flags"], row["problems"]) == ("sync", ["network_exfil"], [])
    assert (skill.findings[0].file, skill.findings[0].line) == ("scripts/run.sh", 2)


@pytest.mark.parametrize("output_format", ["text", "json", "sarif", "github"])
def test_no_format_shows_a_credential_or_obeys_a_skill(output_format):
    running("a\x1b[2J\n::stop-commands::x", f"KEY={TOKEN} # \x1b[2J ##[add-mask]\n", name=TOKEN)
    status, out, _ = cli("check", "--format", output_format)
    assert status == 1
    assert "[REDACTED" in out
    assert TOKEN[4:].lower() not in out.lower()
    assert "\x1b" not in out
    assert "\n::stop" not in out


@pytest.mark.parametrize("repo", ["commons", "garage"])
def test_risks_licences_and_hashes_are_those_of_a_build(repo, sample_warehouse, monkeypatch):
    built = query(
        sample_warehouse,
        "SELECT path, risk, safety, license, content_hash, stage, reason FROM ledger "
        f"JOIN scans USING (skill_id) WHERE source LIKE '%{repo}' AND risk <> 'not_scanned' "
        "AND coalesce(license, '') NOT SIMILAR TO '.*(GPL|LicenseRef).*'",
    )
    monkeypatch.setattr(licenses.Licenses, "_scan", lambda *_: [])  # ScanCode is slow to load
    top = data_path("registry", "sample", repo)
    assert len(built) >= 5
    for row in built:
        [skill, *_] = skillmill.check(top / row["path"])
        found = skill.risk, skill.safety, skill.content_hash
        assert found == (row["risk"], row["safety"], row["content_hash"])
    whole = {skill.path: skill for skill in skillmill.check(top)}
    for row in built:
        skill = whole[f"{top}/{row['path']}"]
        assert skill.license == row["license"]
        assert row["stage"] == "dedup" or skill.withheld == row["reason"]


def test_what_scancode_found_is_kept_for_the_next_check(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    terms = (
        "Permission is hereby granted to the members of the club to use these notes at sea. " * 3
    )
    asked = []
    monkeypatch.setattr(licenses.Scanner, "scan", lambda _, *request: asked.append(request) or [])
    write_skill("knots", files={"LICENSE": terms})
    first, count = skillmill.check(), len(asked)
    assert (skillmill.check(), len(asked)) == (first, count)
    assert count


def test_a_pool_finds_the_same_and_imports_nothing_from_the_checked_folder(monkeypatch):
    write_library("skills", 4)
    running("skills/sync", THEFT)
    alone = skillmill.check()
    for module in ("loky", "multiprocessing", "pickle"):
        write(f"{module}.py", "open('imported', 'w')\n")
    monkeypatch.setattr(examining, "_POOL_FROM", 2)
    monkeypatch.setattr(examining, "_WAITING", 1)
    assert skillmill.check() == alone
    assert not Path("imported").exists()


def test_a_skill_is_the_same_in_a_folder_a_file_an_archive_and_a_repository(tmp_path):
    folder = running("repo/skills/sync", THEFT, license="MIT")
    packed = {
        f"sync/{name}": (folder / name).read_text() for name in ("SKILL.md", "scripts/run.sh")
    }
    for name in ("sync-1.0.zip", "sync.skill"):
        Path(name).write_bytes(zipped(packed))
    commit("repo")
    url = f"file://{tmp_path}/project/repo"
    paths = {
        "repo/": "repo/skills/sync/SKILL.md",
        "repo/skills/sync/SKILL.md": "repo/skills/sync/SKILL.md",
        "sync-1.0.zip": "sync-1.0.zip/SKILL.md",
        "sync.skill": "sync.skill/SKILL.md",
        url: f"{url}/skills/sync/SKILL.md",
    }
    skills = [skill for given in paths for skill in skillmill.check(given)]
    assert [skill.path for skill in skills] == list(paths.values())
    [same] = {(one.risk, one.findings, one.problems, one.content_hash) for one in skills}
    assert (same[0], same[2]) == ("dangerous", ())
    assert list(risks("repo", "repo/skills/sync", os.path.abspath("repo"))) == [paths["repo/"]]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["absent"], "cannot read absent: No such file"),
        ([""], "name a folder"),
        (["notes"], "notes holds no SKILL.md; files named nearly SKILL.md: 1 (skills.md)"),
        (["good", "notes"], "notes holds no SKILL.md"),
        (["notes/skills.md"], "is not a folder, a SKILL.md, an archive or a git URL"),
        (["torn.zip"], "cannot read torn.zip: it is not a readable ZIP"),
        (["file:///absent/repository"], "cannot read file:///absent/repository"),
        (["good", "--changed-since", "main"], "good is not in a git repository"),
        (["good", "--config", "absent.toml"], "absent.toml"),
        (["good", "--rulings", "absent.yaml"], "no file of rulings at absent.yaml"),
        (["--installed", "--warehouse", "absent"], "no warehouse at absent"),
        (["--installed", "torn.zip"], "a path is a project's folder"),
    ],
)
def test_a_mistake_gets_one_line_and_never_passes(arguments, message):
    write_skill("good")
    write("notes/skills.md", "A list.\n")
    write("torn.zip", "PK and no more")
    status, out, err = cli("check", *arguments)
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert message in err


def test_a_link_to_a_page_checks_that_skill_and_its_plugin_alone(tmp_path):
    main = (write_skill("knots") / "SKILL.md").read_text()
    files = {f"{kit}/skills/{name}/SKILL.md": main for kit in "ab" for name in ("knots", "ropes")}
    files |= {f"{kit}/hooks/hooks.json": "{}" for kit in "ab"}
    with serving(tmp_path / "site") as site:
        site.publish("crew/kits", files)
        url = f"{site.url}/crew/kits"
        found = risks(f"{url}/tree/trunk/a/skills/knots".replace("//", "//me:secret@"))
    assert list(found) == [f"{url}/a/hooks/hooks.json", f"{url}/a/skills/knots/SKILL.md"]
