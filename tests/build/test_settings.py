"""Builds from settings files: first-party sources, floors, weights and the final condition."""

import json
import os
import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest

import skillmill
from judge_fixtures import DANGEROUS, SUSPECT
from llm_server import LLMServer, fitting, verdict
from skillmill.models import encoders
from skillmill.rules.judge import static
from support import cli, prose, query, write_library, write_skill

OURS = '[[sources]]\nlocation = "ours"\nfirst_party = true\n'
THEIRS = '[[sources]]\nlocation = "theirs"\ntier = "vendor"\n'


def reasons(warehouse, release=None):
    rows = query(warehouse, "SELECT repo, path, reason FROM ledger", release)
    return {f"{row['repo']}/{Path(row['path']).parent}": row["reason"] for row in rows}


def public(result, name):
    return Path(result.location, name).read_text()


@pytest.fixture(scope="module")
def company(tmp_path_factory):
    root = tmp_path_factory.mktemp("company")
    write_skill(root / "theirs/deploy", body=prose("deploy", 240), license="MIT")
    write_skill(root / "theirs/tidy", license="MIT")
    write_skill(root / "theirs/unlicensed")
    write_skill(root / "theirs/brief", body="Ask the desk for a badge.", license="MIT")
    write_skill(root / "ours/deploy", body=prose("deploy", 216))
    write_skill(root / "ours/payroll", license="Proprietary")
    write_skill(root / "ours/brief", description="Parking", body="1. Call `park --level 2`.")
    write_skill(root / "ours/harmful", **DANGEROUS)
    (root / "skillmill.toml").write_text(f'warehouse = "w"\nworkers = 1\n{OURS}{THEIRS}')
    status, out, _ = cli("build", "--config", root / "skillmill.toml")
    assert status == 0
    return SimpleNamespace(root=root, warehouse=root / "w", out=out)


def test_first_party_skills_pass_the_licence_and_length_gates_but_not_the_scan(company):
    assert reasons(company.warehouse) == {
        "ours/deploy": None,
        "ours/payroll": None,
        "ours/brief": None,
        "ours/harmful": "hard_flag",
        "theirs/deploy": "near_duplicate",
        "theirs/tidy": None,
        "theirs/unlicensed": "no_license",
        "theirs/brief": "body_too_short",
    }
    tiers = query(company.warehouse, "SELECT repo, tier FROM repositories ORDER BY repo")
    assert [row["tier"] for row in tiers] == ["community", "vendor"]


def test_a_release_with_first_party_skills_says_that_it_is_not_for_redistribution(company):
    release, at = company.warehouse / "releases/0001", ("--warehouse", company.warehouse)
    manifest = json.loads((release / "manifest.json").read_text())
    assert (manifest["redistributable"], manifest["first_party"]) == (False, {"ours": 3})
    assert cli("report", "--output", company.root / "report.html", *at).status == 0
    card = (release / "README.md").read_text()
    for text in (company.out, card, (company.root / "report.html").read_text()):
        assert "for redistribution" in text
        assert "it holds 3 first-party skills" in text
    assert "default settings" not in card
    assert "its source is first-party" in cli("why", "payroll", *at).out
    assert cli("verify", *at).status == 0


def test_a_replay_keeps_the_mark_and_a_release_without_such_skills_may_be_shared(company, tmp_path):
    warehouse = shutil.copytree(company.warehouse, tmp_path / "w")
    result = skillmill.build_from(
        company.root / "skillmill.toml",
        warehouse=warehouse,
        lock=str(warehouse / "private/builds/0001/sources.lock"),
        where="repo <> 'ours'",
    )
    assert (result.released, result.not_for_redistribution) == (1, None)
    assert result.dropped["select", "condition_not_met"] == 3


def test_a_condition_that_leaves_nothing_or_fails_replaces_no_release(company, tmp_path):
    warehouse = shutil.copytree(company.warehouse, tmp_path / "w")
    build = ("build", "--config", company.root / "skillmill.toml", "--warehouse", warehouse)
    status, _, err = cli(*build, "--where", "category = 'dev'")
    assert (status, "no skill meets --min-quality and --where" in err) == (1, True)
    status, _, err = cli(*build, "--where", "name::INT > 0")
    assert status == 2
    assert err.splitlines()[-1].startswith("skillmill: --where is not a condition on `skills`")
    assert os.listdir(warehouse / "releases") == ["0001"]


def test_a_narrower_rule_releases_no_copy_of_what_is_withheld(tmp_path):
    for name, license in (("secret", "Proprietary"), ("denied", "MIT"), ("free", "MIT")):
        write_skill(tmp_path / "theirs" / name, body=prose(name, 240), license=license)
        write_skill(tmp_path / "mirror" / name, body=prose(name, 216), license="MIT")
    (tmp_path / "deny.txt").write_text("theirs/denied\n")
    keys = 'warehouse = "w"\nworkers = 1\ndedup = "exact"\ndeny = "deny.txt"\n'
    (tmp_path / "exact.toml").write_text(f'{keys}{THEIRS}[[sources]]\nlocation = "mirror"')
    skillmill.build_from(tmp_path / "exact.toml")
    assert reasons(tmp_path / "w") == {
        "theirs/secret": "license_restricted",
        "mirror/secret": "restricted_origin",
        "theirs/denied": "denied",
        "mirror/denied": "denied_copy",
        "theirs/free": None,
        "mirror/free": None,
    }


def test_floors_weights_and_a_condition_explain_their_drops_and_call_no_model(
    tmp_path, monkeypatch
):
    library, warehouse = write_library(tmp_path / "lib", 4), tmp_path / "w"
    write_skill(library / "doubtful", license="MIT", **SUSPECT)
    write_skill(library / "favourite", license="MIT")
    scores = {
        "favourite": {"utility": 3},
        "skill-000": {"utility": 4},
        "skill-001": {"safety": 7},
        "doubtful": {"safety": 4},
    }

    def script(call):
        own = next((own for name, own in scores.items() if f"name: {name}" in call.text), {})
        return verdict(**own) if "robustness" in call.schema["properties"] else fitting(call.schema)

    with LLMServer(script) as server:
        (tmp_path / "base.toml").write_text(
            f'sources = ["lib"]\nwarehouse = "w"\nworkers = 1\nllm_url = "{server.url}"'
        )
        assert skillmill.build_from(tmp_path / "base.toml").released == 6
        kept = cli(
            "rule", "favourite", "--keep", "--reason", "We use it.", "--warehouse", warehouse
        )
        assert kept.status == 0
        calls = len(server.calls)
        monkeypatch.setattr(type(encoders.default_encoder()), "encode", None)
        monkeypatch.setattr(static, "scan_skill", None)
        weights = {"utility_weight": 2, "robustness_weight": 0, "safety_weight": 0}
        result = skillmill.build_from(
            tmp_path / "base.toml",
            max_risk="caution",
            min_safety=8,
            min_quality=0.5,
            where="name <> 'skill-002' AND tokens > 0",
            prior_weight=0,
            max_repos=5,
            **weights,
        )
        assert len(server.calls) == calls

    assert query(warehouse, "SELECT name, quality_score FROM skills ORDER BY name") == [
        {"name": "favourite", "quality_score": pytest.approx(0.3)},
        {"name": "skill-003", "quality_score": pytest.approx(0.8)},
    ]
    for name, said in {
        "skill-000": ["under_min_quality", "its quality score is 0.4, and --min-quality is 0.5"],
        "skill-001": ["under_min_safety", "its safety is 7, and --min-safety is 8"],
        "skill-002": ["condition_not_met", "it does not meet --where: name <> 'skill-002'"],
        "doubtful": ["over_max_risk", "its risk is suspect"],
    }.items():
        why = cli("why", name, "--warehouse", warehouse).out
        assert [words for words in said if words not in why] == []
    manifest, card = json.loads(public(result, "manifest.json")), public(result, "README.md")
    assert manifest["settings"]["min_safety"] == 8
    assert {*weights, "min_quality", "where", "max_repos"} <= {*manifest["departures"]}
    assert "dedup" not in manifest["departures"]
    assert "departs from skillmill's default settings" in card
    assert "\n- min_quality = 0.5\n- where = name &#60;&#62; 'skill-002'" in card
    assert cli("verify", "--warehouse", warehouse).status == 0
