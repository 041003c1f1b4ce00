import hashlib

import pytest

import skillmill
from skillmill.core.records import skill_id
from support import cli, prose, query, write_registry, write_skill

SCRIPT = "wc -l notes.txt\n"
ALL_COPIES = {
    "author/skills/tidy": "denied",
    "fork/tidy": "denied_copy",
    "mirror/tidy": "denied_copy",
}


@pytest.fixture(scope="module")
def ecosystem(tmp_path_factory):
    top, body = tmp_path_factory.mktemp("deny"), prose("tidy", 300)
    write_skill(top / "author/skills/tidy", body=body, license="MIT", files={"count.sh": SCRIPT})
    write_skill(top / "author/skills/tidy-more", license="MIT")
    write_skill(top / "fork/tidy", body=body + "Then have a rest.\n", license="MIT")
    write_skill(top / "mirror/tidy", body=body, license="MIT")
    repos = {repo: top / repo for repo in ("author", "fork", "mirror")}
    return write_registry(top / "registry.yaml", repos, {"mirror": "aggregator"})


def denied(registry, *entries):
    warehouse = registry.parent / "w"
    skillmill.build(
        registry=registry, warehouse=warehouse, settings=skillmill.Settings(deny=entries)
    )
    rows = query(warehouse, "SELECT repo, path, reason FROM ledger WHERE stage = 'deny'")
    return {f"{r['repo']}/{r['path']}".removesuffix("/SKILL.md"): r["reason"] for r in rows}


@pytest.mark.parametrize(
    "entry",
    [
        "author/skills/tidy",
        "path: Author/skills/tidy/SKILL.md",
        skill_id("author", "skills/tidy/SKILL.md"),
        f"content: sha256:{hashlib.sha256(SCRIPT.encode()).hexdigest()}",
    ],
)
def test_a_takedown_catches_exact_and_edited_copies(ecosystem, entry):
    assert denied(ecosystem, entry) == ALL_COPIES
    assert query(ecosystem.parent / "w", "SELECT name FROM skills") == [{"name": "tidy-more"}]


def test_denying_a_repository_takes_its_skills_and_their_copies(ecosystem):
    assert denied(ecosystem, "repo: author") == ALL_COPIES | {"author/skills/tidy-more": "denied"}


def test_denying_a_mirror_spares_what_it_mirrored(ecosystem):
    assert denied(ecosystem, "mirror") == {"mirror/tidy": "denied"}


def test_an_entry_that_matches_nothing_is_warned_of(ecosystem, tmp_path):
    (tmp_path / "deny.txt").write_bytes(
        b"\xef\xbb\xbf# asked on Monday\r\nauthor/skills/tidi  # typo\r\n"
    )
    args = ("--registry", ecosystem, "--warehouse", ecosystem.parent / "w")
    status, _, err = cli("build", *args, "--deny", tmp_path / "deny.txt")
    assert status == 0
    assert "author/skills/tidi matches no skill; the nearest path is author/skills/tidy/" in err


def test_a_bad_entry_names_its_line(tmp_path):
    (tmp_path / "deny.txt").write_text("acme/kit\ncontent: abc\n")
    status, _, err = cli("build", "--registry", "sample", "--deny", tmp_path / "deny.txt")
    assert status == 2
    assert "line 2" in err
