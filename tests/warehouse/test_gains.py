import json
import random
import statistics

import duckdb
import pytest
from scipy import stats

from skillmill.warehouse import gains, trials
from skillmill.warehouse.database import trial_views
from skillmill.warehouse.layout import Layout
from skillmill.warehouse.tables import arrow_schema
from support import cli, query
from trial_rows import measured, store, trial


@pytest.fixture
def view(tmp_path):
    """Store trials in a warehouse with no release, and read some columns of a view."""

    def view(rows, sql):
        outcome = cli("sql", sql, "--format", "json", "--warehouse", store(tmp_path, rows))
        assert outcome.status == 0, outcome.err
        return [tuple(row.values()) for row in json.loads(outcome.out)]

    return view


def test_uplift_pairs_tasks_and_groups_them(view):
    rows = [
        *(trial("a", reward, domain="law") for reward in (0, 0, 0, 1)),
        trial("a", 1, "x", domain="law"),
        trial("a", None, "x", domain="law"),
        trial("b", 1, domain="art"),
        trial("b", 0.5, "x", "y", domain="art"),
        trial("c", 0),
        trial("c", 0.5, "x"),
        trial("unpaired", 1, "x"),
    ]
    columns = "scope, domain, skills, tasks, trials, no_skills, gain, normalized_gain, tasks_worse"
    assert view(rows, f"SELECT {columns} FROM uplift") == [
        ("all", None, None, 3, 9, 41.7, 25.0, 42.9, ["b"]),
        ("domain", "art", None, 1, 2, 100.0, -50.0, None, ["b"]),
        ("domain", "law", None, 1, 5, 25.0, 75.0, 100.0, []),
        ("skills", None, 1, 2, 7, 12.5, 62.5, 71.4, []),
        ("skills", None, 2, 1, 2, 100.0, -50.0, None, ["b"]),
    ]


@pytest.mark.parametrize("column", ["agent", "model", "task_hash", "setup_hash"])
def test_unlike_trials_are_not_compared(view, column):
    rows = [trial("a", 0), trial("a", 1, "x") | {column: "other"}]
    assert view(rows, "FROM uplift") == view([], "FROM skill_gains") == []


def test_an_edited_skill_takes_over_its_arm_and_has_a_gain_of_its_own(view):
    rows = [trial("a", 0), trial("a", 0.2, "old", failure="format"), trial("a", 1, "new")]
    assert view(rows, "SELECT DISTINCT gain, trials FROM uplift") == [(100, 2)]
    assert view([], "SELECT content_hash, gain FROM skill_gains") == [("new", 100), ("old", 20)]
    assert view([], "FROM failures") == []


def test_failures_keep_infrastructure_apart(view):
    classes = ["timeout"] * 3 + ["format"] + ["infrastructure"] * 4
    rows = [trial("ab"[n % 2], 0, failure=name, detail=name) for n, name in enumerate(classes)]
    sql = "SELECT failure, trials, tasks, share, example FROM failures"
    assert view([*rows, trial("a", 1)], sql) == [
        ("timeout", 3, 2, 75, "a: timeout"),
        ("format", 1, 1, 25, "b: format"),
        ("infrastructure", 4, 2, None, "a: infrastructure"),
    ]


def test_a_skill_is_credited_only_where_it_is_the_one_difference(view):
    rows = [
        trial("a", 0),
        trial("a", 1, arm="self"),
        trial("a", 1, arm="with_skills", skills=None),
        trial("a", 1, "x", "y"),
        trial("a", 0.25, "y", arm="given without x", unread=["y"]),
        trial("b", 0),
        trial("b", 1, "x", "z"),
    ]
    sql = "SELECT content_hash, tasks, trials, gain, gain_low, token_change, read_rate"
    assert view(rows, f"{sql} FROM skill_gains") == [
        ("x", 1, 2, 75, None, 33.3, 100),
        ("y", 1, 2, 25, None, 50, 0),
    ]


def test_a_leaking_skill_has_no_gain_and_lends_none(view):
    rows = [
        *measured("leak", [(0, 1), (0, 1)]),
        trial("a", 0.5, "leak", leaking=["leak"]),
        trial("a", 1, "leak", "beside", leaking=["leak"]),
        *measured("fair", [(0, 1)]),
    ]
    assert view(rows, "SELECT content_hash FROM skill_gains") == [("fair",)]


def test_the_quantile_is_students():
    rows = duckdb.connect().execute(trial_views()["_t"]).sql("SELECT _t(range) FROM range(1, 300)")
    expected = stats.t.ppf(0.975, range(1, 300))
    assert [value for (value,) in rows.fetchall()] == pytest.approx(expected, abs=0.002)


def test_both_views_give_the_paired_t_interval(view):
    rng = random.Random(0)
    pairs = [(base := rng.uniform(0, 0.7), base + rng.uniform(0, 0.3)) for _ in range(6)]
    without, with_ = zip(*pairs, strict=True)
    expected = tuple(
        round(100 * end, 1) for end in stats.ttest_rel(with_, without).confidence_interval()
    )
    assert view(measured("x", pairs), "SELECT gain_low, gain_high FROM skill_gains") == [expected]
    assert view([], "SELECT DISTINCT gain_low, gain_high FROM uplift") == [expected]


@pytest.mark.parametrize(("tasks", "low"), [(1, None), (2, -100), (20, 89.5)])
def test_tasks_that_agree_by_chance_give_no_certainty(tasks, low):
    (row,) = gains.overall_uplift(measured("x", [(0, 1)] * tasks))
    assert (row["gain"], row["gain_low"]) == (100, low)


def simulated(tasks, attempts, share_closed=0.0, experiments=1000):
    """Coin flips on tasks of any difficulty. Each experiment passes for a model."""
    rng, rows = random.Random(tasks), []
    for model in range(experiments):
        for task in range(tasks):
            bare = rng.random()
            for arm, rate in (("none", bare), ("given", bare + share_closed * (1 - bare))):
                reward = sum(rng.random() < rate for _ in range(attempts)) / attempts
                rows.append(
                    {"model": str(model), "task": str(task), "arm": arm}
                    | {"reward": reward, "count": attempts}
                )
    return gains.overall_uplift(rows)


def false_alarms(tasks, attempts):
    rows = simulated(tasks, attempts)
    return statistics.fmean(not row["gain_low"] <= 0 <= row["gain_high"] for row in rows)


@pytest.mark.parametrize(("tasks", "attempts"), [(10, 3), (30, 1), (84, 5)])
def test_with_no_true_effect_about_one_interval_in_twenty_excludes_zero(tasks, attempts):
    assert false_alarms(tasks, attempts) == pytest.approx(0.05, abs=0.02)


@pytest.mark.parametrize(("tasks", "attempts"), [(2, 1), (2, 3), (3, 3), (5, 3)])
def test_with_few_tasks_an_interval_errs_on_the_wide_side(tasks, attempts):
    assert false_alarms(tasks, attempts) <= 0.05


def test_the_normalised_interval_covers_the_truth():
    rows = simulated(30, 3, share_closed=0.4)
    rate = statistics.fmean(row["normalized_low"] <= 40 <= row["normalized_high"] for row in rows)
    assert 0.93 <= rate <= 0.97


def test_without_a_release_only_trials_can_be_read(tmp_path):
    here = ("--warehouse", store(tmp_path, measured("x", [(0, 1)])))
    names = cli("sql", "SHOW TABLES", *here).out.split()
    assert {"trials", "trial_skills", "uplift", "failures", "skill_gains"} <= set(names)
    for args in (["FROM Skills"], ["FROM neighbours('a')"], ["FROM uplift", "--release", "1"]):
        status, _, err = cli("sql", *args, *here)
        assert (status, "has no release yet" in err) == (2, True), err
    assert '"uplift"' in cli("sql", "FROM uplfit", *here).err
    live = gains.of_stored(Layout(str(tmp_path)), "FROM skill_gains")
    assert list(live[0]) == arrow_schema("skill_gains").names


def test_without_trials_the_views_are_empty(sample_warehouse):
    for name in ("trials", "trial_skills", "uplift", "failures", "skill_gains"):
        assert query(sample_warehouse, f"FROM {name}") == []


def test_a_damaged_file_is_named(tmp_path):
    (file,) = trials.files(Layout(str(store(tmp_path, [trial("a", 1)]))))
    with open(file, "r+b") as opened:
        opened.write(b"junk")
    status, _, err = cli("sql", "FROM uplift", "--warehouse", tmp_path)
    assert (status, f"{file} is damaged" in err) == (1, True)
