import re
import shutil

import pytest

from skillmill.core.records import skill_id
from support import cli

BUNDLED = skill_id("main", "bundled/SKILL.md")
COPY = skill_id("main", "long-copy/SKILL.md")


def why(warehouse, *args):
    status, out, err = cli("why", *args, "--warehouse", warehouse)
    assert status == 0, err
    return re.sub(" +", " ", out)


@pytest.mark.parametrize(
    "wanted",
    [
        BUNDLED,
        BUNDLED[:6],
        "Bundled",
        "bundled/SKILL.md",
        "./bundled/",
        "main/bundled",
        "main:bundled/SKILL.md",
        "/home/someone/main/bundled/SKILL.md",
        "/home/someone/checkout/bundled",
    ],
)
def test_every_way_to_name_a_skill(history, wanted):
    out = why(history.warehouse, wanted)
    assert re.findall(r"\n id (\w+)", out) == [BUNDLED]
    assert "outcome released" in out


@pytest.mark.parametrize("wanted", ["", "%", "' OR true --", "\udcff"])
def test_what_is_typed_is_only_text(history, wanted):
    status, _, err = cli("why", wanted, "--warehouse", history.warehouse)
    assert status == 2
    assert "no skill in release 0002 matches" in err


def test_a_near_miss_gets_a_suggestion(history):
    assert "did you mean bundled?" in cli("why", "bundeld", "--warehouse", history.warehouse).err


def test_a_few_matches_are_explained_and_many_are_listed(history):
    assert why(history.warehouse, "long").count("\n outcome ") == 2
    status, out, err = cli("why", "twin", "--warehouse", history.warehouse)
    assert (status, out.count("released"), out.count("dropped")) == (0, 2, 5)
    assert "7 skills match" in err


def test_a_duplicate_has_its_cluster_and_a_harmless_diff(history):
    out = why(history.warehouse, COPY)
    assert f"duplicate of {skill_id('main', 'long/SKILL.md')}" in out
    assert "has 2 members" in out
    assert "-1. Check the" in out
    assert "which --full shows" in out
    whole = why(history.warehouse, COPY, "--full")
    assert "+200. check the" in whole
    assert "\\x1b[2J" in whole
    assert history.token not in whole


def test_it_says_when_the_dropped_text_is_not_at_hand(history, tmp_path):
    assert "private side, which is not here" in why(history.warehouse / "releases/0002", COPY)
    pruned = shutil.copytree(history.warehouse, tmp_path / "w")
    for folder in (pruned / "private").iterdir():
        if folder.is_dir() and folder.name != "builds":
            shutil.rmtree(folder)
    assert "no longer in the warehouse" in why(pruned, COPY)


@pytest.mark.parametrize(
    ("wanted", "expected"),
    [
        ("rsync-backup", r"dropped at license.*status restricted.*evidence .*GPL"),
        ("csv-quality-report", r"evidence .*LICENSE: Apache-2\.0, allowed.*quality 0\.\d\d"),
        ("repo-greeter", r"dropped at judge.*finding prompt_injection at SKILL\.md:\d+ .*> \S"),
        ("cron-schedule-check", r"repairs (?!none)\w+"),
        ("shell-notes", r"dropped at parse: \w+\n detail .*front matter"),
    ],
)
def test_each_stage_shows_its_evidence(sample_warehouse, wanted, expected):
    assert re.search(expected, why(sample_warehouse, wanted), re.DOTALL)
