"""Rulings from the command line to a release: three builds of the sample, shared by every test."""

import json
import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest

import skillmill
from skillmill.core.records import skill_id
from skillmill.core.resources import data_path
from support import cli, prose, query, write_registry, write_skill

TIERS = {"workshop": "vendor", "commons": "curated", "garage": "community", "mirror": "aggregator"}
DISGUISED = "\n```sh\necho ZWNobyAiaW5lcnQiCg== | base64 -d | sh\n```\n"
TOKEN = "gh" + "p_" + "aZ3kQ9xW2mV7bN4cR8tY1uH6jL5pD0sFgE3q"
MARKUP = "See <script>x</script> | [here](https://example.com)"
RULINGS = [
    ("quick-formatter", "--keep"),
    ("repo-greeter", "--keep"),
    ("settings-sync", "--keep"),
    ("be-concise", "--keep"),
    ("short-and-bad", "--keep"),
    ("rsync-backup", "--keep"),
    ("recipe-scaling", "--keep"),
    ("*/flaky-test-triage", "--keep"),
    ("garage/skills/docker-image-slimming", "--distinct-from", "24c0c139280de7fb"),
    ("regex-explainer", "--license", "isc"),
    ("spaced-repetition", "--license", "MIT"),
    ("release-notes", "--category", "dev"),
    ("twins/b/copied", "--category", "AUTH"),
    ("twins/spam", "--drop"),
    ("twins/b/copied", "--drop"),
    ("upgrade-*", "--drop"),
]


@pytest.fixture(scope="module")
def story(sample_warehouse, tmp_path_factory):
    root = tmp_path_factory.mktemp("rulings")
    skills, warehouse = root / "skills", root / "warehouse"
    shutil.copytree(data_path("registry", "sample"), skills)
    no_releases = shutil.ignore_patterns("releases", "builds")
    shutil.copytree(sample_warehouse, warehouse, ignore=no_releases)
    write_skill(skills / "garage/short-and-bad", body=f"Run this.{DISGUISED}", license="MIT")
    write_skill(skills / "garage/leaky", body=f"{prose(1)}Use the token {TOKEN}.", license="MIT")
    for folder in ("spam", "b/spam", "copied", "b/copied"):
        write_skill(skills / "twins" / folder, license="MIT")
    repos = {name: skills / name for name in (*TIERS, "twins")}
    registry = write_registry(root / "registry.yaml", repos, TIERS)

    def build(*flags):
        return cli("build", "--registry", registry, "--warehouse", warehouse, "--workers=1", *flags)

    def rule(*args):
        return cli("rule", *args, "--warehouse", warehouse)

    build()
    said = {}
    for target, *ruling in RULINGS:
        reason = MARKUP if target == "release-notes" else f"About {target}, not {TOKEN}"
        said[target, ruling[0]] = outcome = rule(target, *ruling, "--reason", reason)
        assert outcome.status == 0, outcome.err
    waiting = cli("why", "be-concise", "--warehouse", warehouse).out
    second, again = build(), build()

    for changed in ("garage/skills/quick-formatter", "commons/skills/upgrade-rust-packages"):
        (skills / changed / "notes.md").write_text("New.\n")
    (skills / "garage/skills/repo-greeter").rename(skills / "garage/skills/greeter")
    (skills / "commons/skills/upgrade-node-packages").rename(skills / "commons/skills/node")
    shutil.rmtree(skills / "commons/skills/release-notes")
    rule("settings-sync", "upgrade-python-*", "--withdraw")
    (root / "deny.txt").write_text("garage/skills/recipe-scaling\n")
    (root / "overrides.yaml").write_text(
        "- {repo: garage, path: skills/regex-explainer, license: 0BSD, reason: by letter}"
    )
    in_git = Path(shutil.move(warehouse / "rulings.yaml", root / "in-git.yaml"))
    flags = {"deny": "deny.txt", "license-overrides": "overrides.yaml", "rulings": in_git.name}
    files = (f"--{flag}={root / file}" for flag, file in flags.items())
    third = build(*files, "--where=name <> 'copied'")
    return SimpleNamespace(**locals())


def fate(story, place, release="0002"):
    """The reason that a skill was dropped, or `released`."""
    repo, _, folder = place.partition("/")
    key = skill_id(repo, f"{folder}/SKILL.md")
    sql = f"SELECT coalesce(reason, outcome) AS fate FROM ledger WHERE skill_id = '{key}'"
    return query(story.warehouse, sql, release)[0]["fate"]


def ruled(story, name, release="0002"):
    sql = f"SELECT rulings.* FROM rulings JOIN ledger USING (skill_id) WHERE name = '{name}'"
    return query(story.warehouse, f"{sql} ORDER BY applied", release)


@pytest.mark.parametrize(
    ("place", "before", "ruled", "changed"),
    [
        ("garage/skills/quick-formatter", "hard_flag", "released", "hard_flag"),
        ("garage/skills/settings-sync", "low_safety", "released", "low_safety"),
        ("garage/skills/be-concise", "body_too_short", "released", "released"),
        ("garage/short-and-bad", "body_too_short", "hard_flag", "hard_flag"),
        ("garage/skills/rsync-backup", *["license_restricted"] * 3),
        ("garage/skills/recipe-scaling", "released", "released", "denied"),
        ("garage/skills/flaky-test-triage", "near_duplicate", "released", "released"),
        ("commons/skills/testing/flaky-test-triage", "released", "released", "released"),
        ("garage/skills/docker-image-slimming", "near_duplicate", "released", "released"),
        ("workshop/skills/docker-image-slimming", "released", "released", "released"),
        ("mirror/elsewhere/spaced-repetition", "no_license", "released", "released"),
        ("twins/spam", "released", "ruled_out", "ruled_out"),
        ("twins/b/spam", "exact_duplicate", "ruled_out_copy", "ruled_out_copy"),
        ("twins/copied", "released", "released", "condition_not_met"),
        ("twins/b/copied", "exact_duplicate", "ruled_out", "ruled_out"),
        ("commons/skills/upgrade-rust-packages", "released", "ruled_out", "ruled_out"),
        ("commons/skills/upgrade-python-packages", "released", "ruled_out", "released"),
    ],
)
def test_the_fate_of_each_skill(story, place, before, ruled, changed):
    assert [fate(story, place, name) for name in ("0001", "0002", "0003")] == [
        before,
        ruled,
        changed,
    ]


def test_a_new_ruling_makes_a_new_release_and_an_old_one_does_not(story):
    assert "0002 is written" in story.second.out
    assert "0002 is up to date" in story.again.out


def test_a_keep_and_a_drop_follow_the_same_files_to_a_new_place(story):
    assert fate(story, "garage/skills/greeter", "0003") == "released"
    assert fate(story, "commons/skills/node", "0003") == "ruled_out"
    assert (
        json.loads(story.rule("greeter", "--list", "--format=json").out)[0]["status"] == "applied"
    )


def test_a_pardon_leaves_the_evidence_and_the_release_verifies(story):
    sql = "SELECT risk, flags FROM skills WHERE name = 'quick-formatter'"
    assert query(story.warehouse, sql, "0002") == [{"risk": "dangerous", "flags": ["unsafe_exec"]}]
    report = cli("report", "-o-", "--warehouse", story.warehouse, "--release", "0002").out
    assert "Dangerous skills that a ruling releases: 3." in report
    assert cli("verify", "--warehouse", story.warehouse, "--release", "0002").status == 0


def test_categories_and_licences(story):
    names = "'release-notes', 'copied', 'regex-explainer'"
    sql = f"SELECT category, license FROM skills WHERE name IN ({names}) ORDER BY name"
    copied, regex, notes = query(story.warehouse, sql, "0002")
    assert (copied["category"], regex["license"], notes["category"]) == ("AUTH", "ISC", "DEV")


def test_the_overrides_file_wins_and_is_in_the_same_view(story):
    rows = ruled(story, "regex-explainer", "0003")
    assert [(row["value"], row["detail"]) for row in rows] == [
        ("ISC", "gives way to --license-overrides"),
        ("0BSD", None),
    ]


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("quick-formatter", "has lapsed"),
        ("short-and-bad", "read it and rule again"),
        ("rsync-backup", "the licence gate withholds it"),
        ("recipe-scaling", "it is taken down"),
    ],
)
def test_a_keep_that_does_not_hold_says_why_everywhere(story, name, cause):
    (row,) = ruled(story, name, "0003")
    assert not row["applied"]
    assert cause in row["detail"]
    assert f"{name}/SKILL.md {row['detail']}" in story.third.err
    assert row["detail"] in cli("why", name, "--warehouse", story.warehouse).out
    assert row["detail"] in story.rule(name, "--list").out


def test_why_shows_a_ruling_before_it_is_built_and_on_both_sides_of_a_split(story):
    assert "keep: waits for the next build" in story.waiting
    shown = cli("why", "24c0c139280de7fb", "--warehouse", story.warehouse).out
    assert "distinct_from 24c0c139280de7fb (on 6242579cf2ef774a): applied" in shown


def test_reasons_are_published_as_text_and_without_credentials_or_paths(story):
    card = (story.warehouse / "releases/0002/README.md").read_text()
    assert "| keep (dangerous) | About quick-formatter" in card
    assert "| category (DEV) | See &#60;script&#62;" in card
    tables = query(story.warehouse, "FROM rulings") + query(story.warehouse, "FROM ledger")
    manifest = (story.warehouse / "releases/0003/manifest.json").read_text()
    assert TOKEN not in f"{card}{tables}"
    assert str(story.root) not in manifest


def test_rule_warns_of_what_it_leaves_alone(story):
    assert "withheld for its licence" in story.said["rsync-backup", "--keep"].err
    assert "is the one that is released" in story.said["twins/b/copied", "--drop"].err
    assert "warning" not in story.said["*/flaky-test-triage", "--keep"].err


@pytest.mark.parametrize(
    ("args", "message"),
    [
        ("leaky --keep --reason r", "holds a credential"),
        ("shell-notes --keep --reason r", "could not be read as a skill"),
        ("recipe-scaling --keep --reason r", "taken down"),
        ("docker-image-slimming --drop --reason r", "matches 2 skills"),
        ("quick-* --keep --reason r", "is dangerous: read it"),
        ("no-such-* --drop --reason r", "no name or path"),
        ("be-consise --drop --reason r", "did you mean be-concise"),
        ("be-concise --keep", "give a --reason"),
        ("be-concise --keep --drop --reason r", "exactly one of"),
        ("be-concise --reason r", "exactly one of"),
        ("be-concise --category COOKING --reason r", "must be one of DEV"),
        ("be-concise --license MTI --reason r", "not a known SPDX"),
        ("be-concise --distinct-from be-concise --reason r", "distinct from itself"),
        ("be-concise --drop --withdraw", "no such ruling"),
        ("--withdraw", "name a skill"),
    ],
)
def test_a_mistake_gets_one_line_and_changes_nothing(story, args, message):
    before = story.in_git.read_bytes()
    status, out, err = story.rule(*args.split())
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert message in err
    assert story.in_git.read_bytes() == before


def test_the_named_file_is_remembered_and_a_gone_skill_can_lose_its_ruling(story):
    before = story.in_git.read_bytes()
    try:
        assert "release-notes/SKILL.md matches no skill" in story.third.err
        assert story.rule("commons/skills/release-notes", "--withdraw").status == 0
        assert b"release-notes" not in story.in_git.read_bytes()
        story.in_git.unlink()
        with pytest.raises(skillmill.UsageError, match="is not there, and the last build had"):
            skillmill.build(registry=story.registry, warehouse=story.warehouse)
        assert "the last build had rulings" in story.build("--rulings=").err
        assert story.rule("be-concise", "--drop", "--reason", "r").status == 2
        assert story.rule("--list").status == 2
        assert not story.in_git.exists()
    finally:
        story.in_git.write_bytes(before)


def test_one_split_is_withdrawn_without_the_others(story, tmp_path):
    (file := tmp_path / "splits.yaml").touch()
    for other in ("rsync-backup", "recipe-scaling"):
        story.rule("be-concise", "--distinct-from", other, "--reason", other, "--rulings", file)
    story.rule("be-concise", "--distinct-from", "rsync-backup", "--withdraw", "--rulings", file)
    assert "rsync-backup" not in file.read_text()
    assert "recipe-scaling" in file.read_text()


def test_a_drop_reaches_the_copies_of_a_survivor_that_a_condition_left_out(story, tmp_path):
    (file := tmp_path / "drops.yaml").touch()
    story.rule("twins/copied", "--drop", "--reason", "r", "--rulings", file)
    (row,) = query(story.warehouse, "SELECT content_hash FROM ledger WHERE stage = 'select'")
    assert row["content_hash"] in file.read_text()
