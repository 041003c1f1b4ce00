import shutil

import pytest

import skillmill
from llm_server import LLMServer
from sources.servers import commit
from support import cli, query, write_library, write_skill


@pytest.fixture(scope="module")
def good(tmp_path_factory):
    top = tmp_path_factory.mktemp("good")
    skillmill.build(write_library(top / "library", 2), warehouse=top / "w")
    return top


@pytest.fixture
def build(good, tmp_path):
    shutil.copytree(good, tmp_path, dirs_exist_ok=True)
    return lambda *flags: cli("build", tmp_path / "library", "--warehouse", tmp_path / "w", *flags)


def assert_refused(outcome, cause, warehouse):
    last = outcome.err.splitlines()[-1]
    assert (outcome.status, cause in last, "--allow-empty" in last) == (1, True, True)
    assert len(query(warehouse, "FROM skills")) == 2


def test_an_emptied_folder_replaces_a_good_release_only_when_told(build, tmp_path):
    for skill in (tmp_path / "library").iterdir():
        shutil.rmtree(skill)
    assert_refused(build(), "no SKILL.md was found", tmp_path / "w")
    write_skill(tmp_path / "library/stub", body="Too short.")
    assert_refused(build(), "none of the skills released before was found", tmp_path / "w")
    assert "Release 0002 is written" in build("--allow-empty").out
    assert "Release 0002 is up to date" in build().out


def test_failed_judgments_do_not_replace_a_good_release(build, tmp_path):
    with LLMServer(lambda call: "No verdict.") as server:
        outcome = build("--llm-url", server.url)
    assert_refused(outcome, "no judgment passed and 2 failed", tmp_path / "w")


def test_failed_judgments_write_no_first_release(build, tmp_path):
    shutil.rmtree(tmp_path / "w/releases")
    shutil.rmtree(tmp_path / "w/private/builds")
    with LLMServer(lambda call: "No verdict.") as server:
        status, _, err = build("--llm-url", server.url)
    assert (status, "2 failed (malformed: the reply is not JSON). Give" in err) == (1, True)
    assert not list(tmp_path.glob("w/releases/*"))


def test_a_takedown_of_the_last_skills_takes_effect(build, tmp_path):
    (tmp_path / "deny").write_text("repo: library\n")
    assert build("--deny", tmp_path / "deny").status == 0
    assert query(tmp_path / "w", "FROM skills") == []


def test_the_only_source_is_gone_and_the_user_is_told_how_to_withdraw_it(tmp_path):
    skill = write_skill(tmp_path / "quilt", license="MIT") / "SKILL.md"
    commit(kit := tmp_path / "kit", {"quilt/SKILL.md": skill.read_text()})
    registry = tmp_path / "registry.yaml"
    registry.write_text("sources: [{name: kit, mechanism: git, location: kit}]")
    build = ("build", "--registry", registry, "--warehouse", tmp_path / "w")
    assert cli(*build).status == 0
    shutil.rmtree(kit / "refs")
    refused = cli(*build)
    assert refused.status == 1
    assert "Release 0001 still holds the skills of kit" in refused.err.splitlines()[-1]
    assert cli(*build, "--allow-empty").status == 0
    assert cli("prune", "--keep", 1, "--warehouse", tmp_path / "w").status == 0
    assert [release.name for release in (tmp_path / "w/releases").iterdir()] == ["0002"]
    assert query(tmp_path / "w", "FROM blobs") == []
