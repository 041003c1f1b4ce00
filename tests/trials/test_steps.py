import asyncio
import json
import random

import pytest
from inspect_ai.model import ModelOutput

from skillmill.core.errors import UsageError
from skillmill.trials.streams.answers import mark_answer
from skillmill.trials.streams.grader import grade
from skillmill.trials.streams.steps import SPEC, Step
from skillmill.trials.tasks import read_task
from stream_fixtures import write_stream


def verdict(scorer, gold, output, **fields):
    return mark_answer(Step(task_id=1, eval_type=scorer, answer=gold, **fields), output).verdict


@pytest.mark.parametrize(
    ("scorer", "gold", "given", "reward"),
    [
        ("exact_match", "Yes", " yes. ", 1),
        ("exact_match", "12 | 14", "14 | 12", 0),
        ("exact_match", "$1,500", "$1 500", 1),
        ("exact_match", "$1,500", "$1500", 0),
        ("exact_match", True, "true", 1),
        ("numeric", "1,000.0", "$1000.09", 1),
        ("numeric", "1000", 1000.11, 0),
        ("numeric", "-12%", -12, 1),
        ("numeric", 0, "0.0", 1),
        ("numeric", "0", "1e-9", 0),
        ("numeric", "7", "nan", 0),
        ("numeric", "no change", "No change.", 1),
        ("f1", "The red, red fox", "a red fox!", 0.8),
        ("f1", "one two three", "four", 0),
        ("f1", "well-known", "wellknown", 1),
    ],
)
def test_short_answers(scorer, gold, given, reward):
    found = verdict(scorer, gold, json.dumps({"answer": given}))
    assert (found.reward, found.failure) == (reward, None if reward == 1 else "wrong_values")


def test_a_step_may_set_its_tolerance_and_an_agent_may_use_another_key():
    output = '{"answer": " ", "response": 101}'
    rewards = (verdict("numeric", 100, output, numeric_tolerance=it) for it in (0.01, 0, None))
    assert [it.reward for it in rewards] == [1, 0, 0]


@pytest.mark.parametrize("output", ["", "12", '["12"]', '{"answer": null}', "[" * 100_000])
def test_an_output_with_no_answer_is_not_told_the_right_one(output):
    mark = mark_answer(Step(task_id=1, eval_type="numeric", answer="12"), output)
    assert (mark.verdict[:2], "12" in mark.feedback) == ((0, "format"), False)


def test_the_right_answer_scores_1_and_no_other_more():
    rng = random.Random(0)
    for _ in range(500):
        gold, other = ("x" + "".join(rng.choices("a 1.,$%é-the", k=8)) for _ in "ab")
        for scorer in ("exact_match", "numeric", "f1"):
            assert verdict(scorer, gold, json.dumps({"answer": gold})).reward == 1
            assert 0 <= verdict(scorer, gold, json.dumps({"answer": other})).reward <= 1


@pytest.mark.parametrize(
    ("met", "reward"), [((1, 1, 0), 1), ((1, 0.5, 0), 0.8), ((1, 1, 1), 0.5), ((0, 1, 1), 0)]
)
def test_rubrics_add_up_less_their_penalties(met, reward):
    class Grader:
        async def generate(self, messages):
            grades = [{"number": number, "met": it} for number, it in enumerate(met, 1)]
            return ModelOutput.from_content("grader", json.dumps({"rubrics": grades[::-1]}))

    step = Step(task_id=1, rubrics=[{"rubric_detail": "x", "rubric_weight": w} for w in (6, 4, -5)])
    assert asyncio.run(grade(Grader(), step, {"file": "text"})).verdict.reward == reward


def test_a_stream_is_read_however_it_was_saved(tmp_path):
    entries = [
        {"task_id": 2, "eval_type": "numeric", "answer": 0, "numeric_tolerance": None},
        {"task_id": "1", "eval_type": " f1", "answer": "é", "rubrics": None, "source": "ours"},
    ]
    text = "First.\r\n\r\n ---TASK_BREAK--- \r\nWrite /app/task_002_output.json\r\n---TASK_BREAK---"
    files = {
        "instruction.md": text.encode("utf-16"),
        SPEC: f"```json\n{json.dumps(entries)}\n```".encode("utf-8-sig"),
    }
    first, second = read_task(write_stream(tmp_path, 0, files)).steps
    assert (first.scorer, first.answer, second.answer, second.fault) == ("f1", "é", "0", None)
    assert first.instruction.startswith(
        "First.\n\nWrite your answer to `/app/task_001_output.json`"
    )
    assert second.instruction == "Write /app/task_002_output.json"


def test_a_step_that_is_shipped_alone_finds_its_entry(tmp_path):
    files = {"instruction.md": "Write `/app/task_003_output.json`." + " Long." * 30_000}
    [step] = read_task(write_stream(tmp_path, 5, files)).steps
    assert step.answer == "heron3"


@pytest.mark.parametrize(
    ("entry", "fault"),
    [
        ({"eval_type": "exact"}, "its eval_type is 'exact', not one of exact_match"),
        ({"eval_type": "numeric", "answer": " "}, "no answer"),
        ({"eval_type": "programmatic"}, "has no test_task001_output_exists"),
        ({"rubrics": [{"rubric_detail": "x", "rubric_weight": -1}]}, "no rubric of positive"),
    ],
)
def test_a_step_that_cannot_score_says_why(tmp_path, entry, fault):
    assert fault in read_task(write_stream(tmp_path, [entry])).steps[0].fault


@pytest.mark.parametrize(
    ("spec", "cause"),
    [
        (None, "several steps, but it has no environment/tasks_spec.json"),
        ("[{", "is not JSON"),
        ("{}", "should be a valid list"),
        ('[{"task_id": 1}]', "has 2 steps, and environment/tasks_spec.json 1"),
        ('[{"task_id": 1}, {"task_id": 1}]', "the task_id 1 twice"),
        ('[{"task_id": 1}, {"task_id": 2, "rubrics": [{}]}]', "item 2: rubrics: item 1: rubric_d"),
    ],
)
def test_a_malformed_stream_is_refused(tmp_path, spec, cause):
    with pytest.raises(UsageError, match=cause):
        read_task(write_stream(tmp_path, 2, {SPEC: spec}))
