"""The views of switching, the draws that feed them, and the file of questions."""

import itertools
import json
from collections import Counter

import pytest

from chain_fixtures import coverage, question, rows_of, write_lines
from skillmill import UsageError
from skillmill.trials.chains import prompts, sampling
from skillmill.trials.chains.entropy import scale_of
from skillmill.trials.chains.questions import domains_of, file_named, read_questions
from skillmill.trials.samples import switcher
from skillmill.warehouse import gains

SAMPLE = read_questions(file_named("sample:switching"))


@pytest.fixture(scope="module")
def measured():
    """The view, after the scripted model has answered the sample's pairs."""

    def scores(steps):
        reply = switcher.reply(prompts.asking([step.question for step in steps]))
        answers = prompts.numbered(reply, "answer", len(steps))
        return [step.score(answer) for step, answer in zip(steps, answers, strict=True)]

    rows = []
    for pair in sampling.pairs(SAMPLE, 20):
        alone = [scores([step])[0] for step in pair.steps]
        steps = [(step.domain, step.label) for step in pair.steps]
        rows += rows_of(pair.id, steps, alone, scores(pair.steps))
    return gains.of_rows(rows, "FROM switching")


def test_the_planted_costs_come_back_and_no_others_are_found(measured):
    rows = [row for row in measured if row["scope"] == "domains"]
    assert len(rows) == 6
    # It slips at every label of extraction, and at one of planning's two.
    slips = {("planning", "extraction"): 1, ("arithmetic", "planning"): 0.5}
    for row in rows:
        slip = slips.get((row["first_domain"], row["second_domain"]), 0)
        assert row["entropy_low"] <= 1.1 / (1.1 - slip / 2) <= row["entropy_high"]
        assert (row["entropy_low"] > 1) == bool(slip)
    costly = (row for row in measured if row["scope"] == "to_label" and row["entropy"] != 1)
    assert [(row["first_domain"], row["second_label"], row["entropy"]) for row in costly] == [
        ("arithmetic", "scheduling", 1.833),
        ("planning", "reading records", 1.833),
        ("planning", "table lookup", 1.833),
    ]


@pytest.mark.parametrize("kept", [0.625, 1])
def test_the_intervals_hold_the_truth_about_as_often_as_they_claim(kept):
    assert 0.9 <= coverage(kept, pairs=20, switches=200) <= 0.99


def test_the_shortcut_covers_labels_that_never_met_and_only_the_latest_trials_count():
    rows = [
        *rows_of("1", [("a", "a1"), ("b", "b1")], (0, 0), (1, 1), task_hash="old", finished_at="1"),
        *rows_of("2", [("a", "a2"), ("b", "b2")], (1, 1), (1, 0.8)),
        *rows_of("unfinished", [("a", "a1"), ("b", "b2")], (1, 1), (0, 0))[:2],
        *rows_of("fused", [("a", "a1"), ("b", "b2")], (1, 1), (0, 0), level="high"),
        *rows_of("1", [("a", "a1"), ("b", "b1")], (0.9, 0.7), (0.5, 0.5), finished_at="2"),
    ]
    columns = "first_label, second_label, pairs, entropy, shortcut"
    found = gains.of_rows(rows, f"SELECT {columns} FROM switching WHERE scope = 'labels'")
    assert [tuple(row.values()) for row in found] == [
        ("a1", "b1", 1, 1.5, 2.25),
        ("a1", "b2", 0, None, 1.65),
        ("a2", "b1", 0, None, 1.65),
        ("a2", "b2", 1, 1.1, 1.21),
    ]


def test_pairs_cover_each_label_and_domain_both_ways_and_more_only_add():
    few, more = sampling.pairs(SAMPLE, 1), sampling.pairs(SAMPLE[::-1], 3)
    assert more[: len(few)] == few
    wanted = {(one.label, other.domain) for one in SAMPLE for other in SAMPLE}
    wanted -= {(one.label, one.domain) for one in SAMPLE}
    assert {(pair.steps[0].label, pair.steps[1].domain) for pair in few} == wanted
    assert {(pair.steps[1].label, pair.steps[0].domain) for pair in few} == wanted


def test_levels_differ_in_entropy_and_not_in_length(measured):
    scale = scale_of("m", domains_of(SAMPLE), measured)
    drawn = sampling.chains(SAMPLE, scale, 9)
    few = sampling.chains(SAMPLE, scale, 2)
    assert drawn[: len(few)] == few
    low, medium, high = (
        [chain for chain in drawn if chain.level == level] for level in ("low", "medium", "high")
    )
    assert [len(chain.steps) for chain in low] == [*range(2, 11)]
    assert [len(chain.steps) for chain in high] == [*range(2, 11)]
    for lower, higher in itertools.pairwise([low, medium, high]):
        assert max(it.entropy for it in lower) <= min(it.entropy for it in higher)
    shortcuts = {(row["first_label"], row["second_label"]): row["shortcut"] for row in measured}
    for chain in drawn:
        assert max(Counter(step.id for step in chain.steps).values()) == 1
        switches = [shortcuts[a.label, b.label] for a, b in itertools.pairwise(chain.steps)]
        assert chain.entropy == pytest.approx(sum(switches) / len(switches), abs=0.003)


def test_questions_are_read_as_people_save_them(tmp_path):
    careless = {
        "skill": " de\u0301bit ",
        "domain": "a",
        "question": "2 + 2?",
        "answer": 4,
        "id": None,
    }
    lines = [json.dumps(careless | {"source": "ours"}), "", json.dumps(question("b"))]
    (tmp_path / "q").write_text("\r\n".join(lines), "utf-16")
    first, _ = read_questions(tmp_path / "q")
    assert (first.label, first.score("4."), first.score("5"), len(first.id)) == ("débit", 1, 0, 8)


@pytest.mark.parametrize(
    ("second", "message"),
    [
        (question("a", number=2), "at least two domains"),
        (question("a"), "line 2: it repeats an earlier line"),
        (question("b", "a skill", 2), "the label a skill is in both a and b"),
        (question("b", answer=None), "line 2: it has no answer"),
        (question("b", answer=["x"]), "line 2: answer: Input should be a valid string"),
        (question("b", eval_type="programmatic"), "line 2: eval_type: Input should be"),
        ({"question": "Why?"}, "line 2: domain: Field required"),
    ],
)
def test_a_bad_question_is_named(tmp_path, second, message):
    with pytest.raises(UsageError, match=message):
        read_questions(write_lines(tmp_path / "q", [question("a"), second]))
