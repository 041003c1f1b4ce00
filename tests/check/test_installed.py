import shutil
from pathlib import Path

import skillmill
from check.samples import THEFT, checked, commit, link, running, write
from support import cli, prose, write_skill

ALL = ["claude-code", "codex", "cursor", "gemini-cli"]


def test_each_skill_that_the_skills_installer_links_is_found_once_with_its_hosts(home, monkeypatch):
    assert cli("check", "--installed").out == "No skill is installed.\n"
    for top in (home, Path()):
        for name in ("everywhere", "shared"):
            write_skill(top / ".agents/skills" / name)
        for host in (".claude", ".cursor", ".gemini"):
            link(top / host / "skills/everywhere", "../../.agents/skills/everywhere")
    running(home / "code/sync", THEFT)
    link(home / ".gemini/skills/sync", home / "code/sync")
    link(home / ".claude/skills/removed", "../../.agents/skills/removed")
    write_skill(home / ".claude/plugins/cache/market/kit/1.0/skills/knots")
    write(home / ".claude/plugins/cache/market/kit/1.0/hooks/hooks.json", {"hooks": {}})
    write_skill(home / "code/unlinked")
    write("src/main.py", "")
    commit()
    monkeypatch.chdir("src")

    status, rows = checked("--installed")

    assert status == 1
    assert {
        str(Path(path).relative_to(home.parent)): row["hosts"] for path, row in rows.items()
    } == {
        "home/.agents/skills/everywhere/SKILL.md": ALL,
        "home/.agents/skills/shared/SKILL.md": ALL[1:],
        "home/code/sync/SKILL.md": ["gemini-cli"],
        "home/.claude/plugins/cache/market/kit/1.0/skills/knots/SKILL.md": ["claude-code"],
        "home/.claude/plugins/cache/market/kit/1.0/hooks/hooks.json": ["claude-code"],
        "project/.agents/skills/everywhere/SKILL.md": ALL,
        "project/.agents/skills/shared/SKILL.md": ALL[1:],
    }


def test_a_warehouse_says_how_each_installed_skill_stands(history, home):
    skills = home / ".claude/skills"
    first = ("bundled", "edited", "deleted", "shortened", "moved", "long", "abandoned")
    options = ("--warehouse", history.warehouse, "--release", "0001", "--to", skills)
    assert cli("export", *options, *first).status == 0
    shutil.copytree(history.source / "fresh", skills / "fresh")
    write(skills / "fresh/.env", "MINE=1\n")
    for name in ("long", "abandoned"):
        with open(skills / name / "SKILL.md", "a") as file:
            file.write("One more step.\n")
    write_skill(skills / "renamed", body=prose("fresh") + prose("more", 24))
    write_skill(skills / "lengthened", body=prose("another skill of that name"))

    found = skillmill.check(installed=True, warehouse=history.warehouse)

    assert {one.name: (one.status, one.nearest and one.nearest.name) for one in found} == {
        "bundled": ("approved", None),
        "fresh": ("approved", None),
        "moved": ("approved", None),
        "edited": ("outdated", None),
        "deleted": ("withdrawn", None),
        "shortened": ("withdrawn", None),
        "abandoned": ("withdrawn", None),
        "long": ("modified", "long"),
        "renamed": ("unknown", "fresh"),
        "lengthened": ("unknown", None),
    }
    out = cli("check", "--installed", "--warehouse", history.warehouse).out
    assert "is dropped as body_too_short" in out
    assert "unknown: nearest is fresh of main" in out
    assert "3 approved, 1 modified, 1 outdated, 2 unknown, 3 withdrawn." in out
