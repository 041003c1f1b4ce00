import random
from statistics import fmean

import pytest

from skillmill.warehouse import gains
from trial_rows import stream

OVERALL = "FROM learning WHERE scope = 'all' AND against = 'history'"


def test_raw_reward_counts_every_step_and_normalised_only_those_valid_in_both_arms():
    rows = stream("history", [None, 1, 0, 0.5]) + stream("learn", [1, None, 1, 1])
    [row] = gains.of_rows(rows, OVERALL)
    assert [row[name] for name in ("steps", "base_reward", "reward", "gain")] == [4, 37.5, 75, 37.5]
    normalised = ("valid_steps", "base_normalized", "normalized", "normalized_gain")
    assert [row[name] for name in normalised] == [2, 25, 100, 75]


def test_an_arm_that_is_behind_is_compared_only_as_far_as_it_got():
    rows = stream("history", [0, 0, 1, 1])[:2] + stream("learn", [0, 0, 1, 1])
    [row] = gains.of_rows(rows, OVERALL)
    assert (row["steps"], row["gain"]) == (2, 0)


def test_only_the_latest_version_of_a_stream_counts_and_streams_are_pooled():
    rows = stream("history", [1] * 4, task_hash="old") + stream("learn", [0] * 4, task_hash="old")
    for task, reward in ("s", 1), ("t", 0):
        rows += stream("history", [0] * 4, task) + stream("learn", [reward] * 4, task)
    found = gains.of_rows(rows, "SELECT stream, steps, gain FROM learning WHERE quarter IS NULL")
    assert [tuple(row.values()) for row in found] == [(None, 8, 50), ("s", 4, 100), ("t", 4, 0)]


def simulated(rise, attempts, luck=0):
    """200 experiments on 40 steps. A library raises the chance of a pass by `rise` at the last."""
    rng, rows = random.Random(0), []
    for model in range(200):
        chances = [rng.uniform(0.2, 0.5) for _ in range(40)]
        for attempt in range(1, attempts + 1):
            for arm, most, shift in ("history", 0, 0), ("learn", rise, rng.uniform(-luck, luck)):
                passes = [
                    int(rng.random() < chance + most * step / 40 + shift)
                    for step, chance in enumerate(chances, 1)
                ]
                rows += stream(arm, passes, attempt=attempt, model=str(model))
    return gains.of_rows(rows, "FROM learning WHERE scope <> 'all'")


@pytest.mark.parametrize(("rise", "attempts", "luck"), [(0, 1, 0), (0.5, 1, 0), (0, 3, 0.2)])
def test_intervals_cover_the_planted_curve(rise, attempts, luck):
    found = simulated(rise, attempts, luck)
    for quarter, middle in {None: 20.5, 1: 5.5, 2: 15.5, 3: 25.5, 4: 35.5}.items():
        rows, truth = [row for row in found if row["quarter"] == quarter], 100 * rise * middle / 40
        assert fmean(row["gain"] for row in rows) == pytest.approx(truth, abs=4)
        assert fmean(row["gain_low"] <= truth <= row["gain_high"] for row in rows) >= 0.91
    rows = [row for row in found if row["quarter"] is None]
    assert (fmean(row["gain_low"] > 0 for row in rows) > 0.5) == bool(rise)
