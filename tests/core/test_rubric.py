from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from skillmill.core import rubric
from skillmill.rules.judge.prompt import SYSTEM, reply_schema

SCORE = st.integers(0, 10)


@pytest.mark.parametrize(
    ("facets", "expected"),
    [((10, 10, 10), 1.0), ((8, 6, 7), 0.715), ((8, 6, 5), 0.685 * 0.75), ((8, 6, 3), 0.655 / 2)],
)
def test_content_score(facets, expected):
    assert rubric.content_score(*facets) == pytest.approx(expected)


@given(SCORE, SCORE, st.integers(0, 9))
def test_a_safer_skill_never_scores_less(utility, robustness, safety):
    less, more = (rubric.content_score(utility, robustness, s) for s in (safety, safety + 1))
    assert 0 <= less < more <= 1


@pytest.mark.parametrize(("n", "expected"), [(0, 0.5), (10, 0.7), (30, 0.8)])
def test_the_prior_moves_from_the_corpus_to_the_repository(n, expected):
    assert rubric.source_prior(n, 0.9, 0.5) == pytest.approx(expected)


def test_quality_adds_the_bundle_and_stays_within_one():
    assert rubric.quality_score(0.6, 0.4, False, False) == pytest.approx(0.57)
    assert rubric.quality_score(0.6, 0.4, True, False) == pytest.approx(0.62)
    assert rubric.quality_score(0.6, 0.4, False, True) == pytest.approx(0.59)
    assert rubric.quality_score(1, 1, True, True) == 1


def test_a_flag_caps_its_own_facet_only():
    flags = ["inconsistent_doc_code", "secret_leak"]
    capped = [rubric.capped(facet, 9, flags) for facet in ("utility", "robustness", "safety")]
    assert capped == [9, 5, 4]
    assert rubric.capped("safety", 1, flags) == 1


def test_the_gate():
    hard = {flag for flag in rubric.FLAGS if rubric.gate(10, [flag]) == "hard_flag"}
    assert hard == {"prompt_injection", "cmd_injection", "unsafe_exec", "auth_bypass", "csam_risk"}
    assert [rubric.gate(3, ["secret_leak"]), rubric.gate(2, [])] == [None, "low_safety"]
    assert rubric.gate(9, [], credential=True) == "credential"
    assert rubric.gate(9, [], unread_executable=True) == "unread_executable"


def test_the_schema_the_prompt_and_the_docs_follow_the_rubric():
    fields = reply_schema()["properties"]
    assert fields["category"]["enum"] == list(rubric.CATEGORIES)
    assert fields["flags"]["items"]["properties"]["flag"]["enum"] == list(rubric.FLAGS)
    assert (len(rubric.CATEGORIES), len(rubric.FLAGS)) == (16, 19)
    docs = (Path(__file__).parents[2] / "docs" / "judging.md").read_text("utf-8")
    for name in (*rubric.CATEGORIES, *rubric.FLAGS):
        assert f"\n{name}: " in SYSTEM
        assert f"`{name}`" in docs
