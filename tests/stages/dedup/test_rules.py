"""The settings `dedup` and `dedup_threshold`."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from llm_server import LLMServer
from skillmill.core.settings import LLM, Settings
from skillmill.stages.dedup import paper, steps
from support import linking, prose, through

ABOUT = "Plan a week of meals from what is in the pantry, and list what to buy."
SKILLS = {
    "a/meals": {"description": ABOUT, "body": prose("meals", 240)},
    "b/meals": {"description": ABOUT, "body": prose("meals", 240)},
    "fork/meals": {
        "description": ABOUT.replace("list", "write down"),
        "body": prose("meals", 240)[:900] + prose("more", 60),
    },
    "translated/meals": {"description": ABOUT, "body": "根据储藏室里的食材安排一周的饭菜。\n" * 30},
    "other/kites": {},
}


@pytest.fixture
def clusters_by(parse, run):
    rows = through(run, linking(run), parse(SKILLS))

    def clusters_by(**settings):
        chosen = replace(run, settings=Settings(**settings), partitions=2)
        found = through(chosen, steps.link_as_set(chosen.settings), rows)
        assert found.filter(rank=0)["cluster_id"].sort().equals(found["cluster_id"].unique().sort())
        folders = pl.col("path").str.extract("^[^/]+", 0).sort().str.join(" ")
        return sorted(found.group_by("cluster_id").agg(folders)["path"])

    return clusters_by


def test_each_rule_merges_what_it_says(clusters_by):
    assert clusters_by(dedup="none") == ["a", "b", "fork", "other", "translated"]
    assert clusters_by(dedup="exact") == ["a b", "fork", "other", "translated"]
    assert clusters_by(dedup="minhash") == clusters_by() == ["a b fork", "other", "translated"]
    assert clusters_by(dedup_threshold=1) == clusters_by(dedup="exact")
    assert clusters_by(dedup="paper") == ["a b translated", "fork", "other"]
    assert clusters_by(dedup="paper", dedup_threshold=0.9) == ["a b fork translated", "other"]


def test_an_llm_decides_what_is_under_the_threshold_and_is_asked_once(clusters_by):
    with LLMServer(lambda call: {"relation": "duplicate"}) as server:
        llm = LLM(url=server.url)
        assert clusters_by(llm=llm, dedup="embedding", dedup_threshold=1)[0] == "a b"
        assert server.calls == []
        assert clusters_by(llm=llm, dedup="paper") == ["a b fork translated", "other"]
        assert clusters_by(llm=llm, dedup_threshold=1)[0] == "a b fork"
    assert len({call.text for call in server.calls}) == len(server.calls)


def test_the_papers_rule_makes_no_chains_and_pays_only_for_what_may_be_released():
    angles = np.array([0, 0.08, 0.16, 0.24, 0.32, 2, 2.3, 4, 4.3])
    vectors = np.column_stack((np.cos(angles), np.sin(angles))).astype(np.float32)
    asked = []

    def ask(pairs):
        asked.extend(map(sorted, pairs.tolist()))
        return [True] * len(pairs)

    centre, score, counts = paper.link(vectors, angles == 2, paper.MERGES, ask, "cpu")
    assert np.cos(angles - angles[centre])[:5].min() >= paper.MERGES
    assert 1 < len(set(centre[:5])) < 5
    assert centre[5:].tolist() == [5, 5, 7, 8]
    assert score[6] < paper.MERGES
    assert counts == (12, 5)
    assert {tuple(pair) for pair in asked} == {(5, 6)}
