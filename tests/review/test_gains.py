"""Gains, from the trials to each command that shows them or filters on them."""

import json
import shutil

import pytest

import skillmill
from support import cli, query, write_library
from trial_rows import measured, store


@pytest.fixture(scope="module")
def tried(tmp_path_factory):
    """Of four skills, the first helps both models, the second one, and the third harms."""
    home = tmp_path_factory.mktemp("gains")
    library, warehouse = write_library(home / "library", 4), home / "warehouse"
    skillmill.build(library, warehouse=warehouse, workers=1)
    first, second, third, _ = (
        row["content_hash"] for row in query(warehouse, "FROM skills ORDER BY name")
    )
    rows = [
        *measured(first, [(0, 1), (0, 0.5), (0.5, 1), (0, 1)]),
        *measured(first, [(0, 0.5)], model="other"),
        *measured(second, [(0, 1)]),
        *measured(second, [(1, 1)], model="other"),
        *measured(third, [(1, 0)]),
        *measured("private", [(0, 1)]),
    ]
    return store(warehouse, rows)


def test_why_shows_a_skills_gain_for_each_model(tried):
    assert (
        "\nGains\n"
        "  model        m\n"
        "  gain         +75.0 points (95% interval 29.1 to 100.0)\n"
        "  from         8 trials of 4 tasks\n"
        "  use          read or run in 100.0% of its trials; tokens +50.0%\n"
        "  model        other\n"
        "  gain         +50.0 points (no interval)\n"
    ) in cli("why", "skill-000", "--warehouse", tried).out
    assert "Gains" not in cli("why", "skill-003", "--warehouse", tried).out


@pytest.mark.parametrize(
    ("where", "expected"),
    [
        ("gain > 0", ["skill-000"]),
        ("GAIN IS NULL OR skills.name = 'skill-002'", ["skill-002", "skill-003"]),
        ("content_hash IN (SELECT content_hash FROM skill_gains WHERE gain = 100)", ["skill-001"]),
    ],
)
def test_export_filters_on_gains(tried, tmp_path, where, expected):
    assert cli("export", "--to", tmp_path, "--where", where, "--warehouse", tried).status == 0
    assert sorted(file.parent.name for file in tmp_path.glob("*/SKILL.md")) == expected


@pytest.mark.parametrize(("floor", "names"), [(-100, "012"), (0, "01"), (50, "0"), (51, "")])
def test_search_filters_on_the_lowest_gain(tried, floor, names):
    flags = "--min-gain", floor, "--format", "json", "--warehouse", tried
    found = json.loads(cli("search", "check the lantern", *flags).out)
    assert sorted(row["name"][-1] for row in found) == list(names)


def test_search_says_when_no_gain_was_measured(sample_warehouse):
    status, _, err = cli("search", "bread", "--min-gain", 0, "--warehouse", sample_warehouse)
    assert (status, "no released skill has a measured gain" in err) == (2, True)


def test_only_a_build_with_gains_publishes_them_and_only_for_released_skills(tried, tmp_path):
    warehouse = shutil.copytree(tried, tmp_path / "warehouse")
    live = query(warehouse, "FROM skill_gains WHERE content_hash <> 'private'")

    def build(*flags):
        library = tried.parent / "library"
        assert cli("build", library, "--workers", 1, "--warehouse", warehouse, *flags).status == 0
        return max((warehouse / "releases").iterdir())

    assert (build().name, query(build(), "FROM skill_gains")) == ("0001", [])
    published = build("--with-gains")
    assert query(published, "FROM skill_gains") == live
    assert query(published, "FROM trials") == []
    assert cli("verify", published).status == 0
    assert "+75.0 points" in cli("why", "skill-000", "--warehouse", published).out
    assert build("--with-gains") == published

    store(warehouse, measured(live[0]["content_hash"], [(0, 1)], model="third"))
    assert len(query(build("--with-gains"), "FROM skill_gains")) == len(live) + 1
