import json
import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from search_corpus import shared_warehouse, write_lines
from skillmill.core.records import skill_id
from skillmill.search.metrics import compare, measure
from skillmill.trials.retrieval import score
from support import cli


@pytest.fixture
def evaluate(tmp_path_factory, tmp_path):
    def run(text, relevant):
        file = write_lines(tmp_path / "q.jsonl", [{"id": 1, "text": text, "relevant": relevant}])
        warehouse = shared_warehouse(tmp_path_factory)
        return cli("eval", "retrieval", file, "--format", "json", "--warehouse", warehouse)

    return run


def values(outcome, metric):
    return {r["system"]: r["value"] for r in json.loads(outcome.out) if r["metric"] == metric}


def test_measures_by_hand():
    ideal = 1 + 1 / math.log2(3) + 1 / 2
    assert measure([False, True, False, True], 3) == pytest.approx(
        {
            "hit@1": 0,
            "recall@10": 2 / 3,
            "mrr@10": 1 / 2,
            "ndcg@10": (1 / math.log2(3) + 1 / math.log2(5)) / ideal,
        }
    )
    assert set(measure([False] * 10 + [True], 1).values()) == {0}
    assert measure([True] * 10, 12)["ndcg@10"] == 1


def test_a_relevant_skill_counts_once_by_cluster_or_by_name():
    def skill(cluster, name):
        return frozenset({("cluster", cluster), ("name", name)})

    results = [skill("1", "renamed"), skill("7", "pdf"), skill("8", "xlsx"), skill("9", "xlsx")]
    assert score(results, [skill("1", "pdf"), skill("2", "xlsx")]) == measure([1, 0, 1, 0], 2)


@given(st.lists(st.floats(0, 0.5), min_size=1, max_size=8))
def test_the_difference_is_paired(baseline):
    systems = {"a": [{"m": x} for x in baseline], "b": [{"m": x + 0.25} for x in baseline]}
    assert compare(systems)[-1] == ("difference", "m", 0.25, 0.25, 0.25, len(baseline))


def test_the_interval_is_about_two_standard_errors_wide():
    coin = [{"m": float(n % 2)} for n in range(400)]
    figure = compare({"a": coin, "b": coin})[0]
    assert (figure.low, figure.high) == pytest.approx((0.451, 0.549), abs=0.004)


def test_search_is_scored_beside_bm25(evaluate):
    outcome = evaluate("my database is sluggish", ["slow-queries"])
    assert values(outcome, "ndcg@10") == {"bm25": 0, "search": 1, "difference": 1}


@pytest.mark.parametrize(
    "label",
    [
        "sourdough",
        "bread",
        "sourdough/SKILL.md",
        "other/bread/SKILL.md",
        skill_id("other", "bread/SKILL.md"),
        ["absent", "sourdough"],
    ],
)
def test_a_label_may_name_a_dropped_copy_in_any_way(evaluate, label):
    outcome = evaluate("bake a loaf", [label])
    assert values(outcome, "hit@1") == {"bm25": 1, "search": 1, "difference": 0}


def test_unknown_labels_count_as_missed_and_are_shown(evaluate):
    outcome = evaluate("bake a loaf", ["bread", "other/git-bisect/SKILL.md"])
    assert values(outcome, "recall@10")["search"] == 0.5
    assert "1 of 2 relevant skills are not in this build, and count as missed: oth" in outcome.err


@pytest.mark.parametrize(
    ("relevant", "cause"), [(None, "`relevant`"), ([], "`relevant`"), (["x"], "none of the")]
)
def test_useless_labels_are_a_mistake(evaluate, relevant, cause):
    status, out, err = evaluate("bake a loaf", relevant)
    assert (status, out) == (2, "")
    assert cause in err
