import json
import shutil
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from llm_server import LLMServer, Response, error
from skillmill.trials.sandbox.provider import Bubblewrap
from skillmill.warehouse import gains
from skillmill.warehouse.layout import Layout
from stream_fixtures import (
    answer,
    has_skills,
    is_reflecting,
    planted,
    playing,
    save,
    step_of,
    write_stream,
)
from support import cli
from trial_fixtures import model_flags, needs_bubblewrap, reply, said, write_task

pytestmark = needs_bubblewrap

RUN = ["eval", "run", "--warehouse", "w", "--trials", "1", "--format", "json"]
RUBRIC = {"rubrics": [{"rubric_detail": "It is kind.", "rubric_weight": 2}]}
TESTS = """\
def test_task_001_output_exists():
    assert open("/app/made").read() == "yes", "it must say yes"
"""
OWN_AGENT = """\
from inspect_ai.agent import agent, react

@agent
def brief():
    return react(prompt="Be brief.", submit=False)
"""


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("LOCAL_API_KEY", "dummy-key-of-the-test")
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))


def run(server, *flags):
    """Return the summary by arm, and standard error."""
    status, out, err = cli(*RUN, "s", *model_flags(server), *flags)
    assert status == 0, err
    return {row.pop("arm"): row for row in json.loads(out)}, err


def sql(query):
    return [tuple(row.values()) for row in gains.of_stored(Layout(str(Path("w").resolve())), query)]


def test_the_sample_is_played_with_no_key_and_its_skills_keep_their_provenance():
    flags = ["--model", "scripted/stream", "--sandbox", "bubblewrap", "--library", "learned"]
    status, out, err = cli(*RUN, "sample:stream", *flags)
    assert status == 0, err
    assert [(it["arm"], it["pass_rate"], it["against"], it["gain"]) for it in json.loads(out)] == [
        ("none", 7.8, None, None),
        ("history", 36.5, "none", 28.8),
        ("learn", 71.4, "history", 34.9),
    ]
    scores = "SELECT scorer, min(reward), max(reward) FROM trials GROUP BY 1 ORDER BY 1"
    assert sql(scores) == [
        ("exact_match", 0, 1),
        ("f1", 0.2, 1),
        ("numeric", 0, 1),
        ("programmatic", 0, 1),
        ("rubric_judge", 0.2, 1),
    ]
    measures = "size, reuse, use_rate, clusters, fragmentation, repeat_answers, quality > 0.3"
    assert sql(f"SELECT {measures} FROM library") == [(10, 50, 40, 5, 50, 2, True)]
    assert sql("FROM uplift") == sql("FROM skill_gains") == []
    origins = {
        file.parent.name: json.loads(file.read_text())
        for file in Path("learned").glob("*/agent-provenance.json")
    }
    assert len(origins) == 10
    assert [name for name in sorted(origins) if origins[name]["repeats_answer"]] == [
        "parcel-label-5",
        "parcel-label-6",
    ]
    assert origins["van-loading-7"] == {
        "agent": "react",
        "model": "scripted/stream",
        "task": "post-room, step 7",
        "repeats_answer": False,
    }
    again = cli(*RUN, "sample:stream", *flags)
    assert (again.out, "48 steps in bubblewrap, 48 already done" in again.err) == (out, True)


def test_a_planted_curve_is_found_and_history_cannot_write():
    write_stream("s", 4)
    with LLMServer(planted(lambda step, skilled: step == 1 or (skilled and step > 2))) as server:
        summary, _ = run(server)
    assert {arm: row["gain"] for arm, row in summary.items()} == {
        "none": None,
        "history": 0,
        "learn": 50,
    }
    curve = "SELECT gain FROM learning WHERE against = 'history' AND scope = 'quarter'"
    assert sql(curve) == [(0,), (0,), (100,), (100,)]

    starts = [call for call in server.calls if call.body["messages"][-1]["role"] == "user"]
    last = (call for call in starts if step_of(call) == 4 and not is_reflecting(call))
    none, history, learn = sorted(last, key=lambda call: (has_skills(call), len(str(call.body))))
    assert len(said(none, "user", "assistant", "tool")) == 1
    assert "Permission denied" in said(history, "tool")[-1]
    assert "Permission denied" not in said(learn, "tool")[-1]
    assert "".join(said(learn, "user")).count("<available_skills>") == 1
    for call in history, learn:
        assert "scored 0 of 1.\n\nYour answer: crane\nExpected: heron2" in said(call, "user")[3]


def test_nothing_but_the_conversation_carries_over_under_history():
    write_stream("s", 2)
    stash = f"chmod u+w /skills; {save()}; echo note > /root/note"
    with LLMServer(playing(lambda call: "ls -A /root/note /skills/", lambda call: stash)) as server:
        run(server, "--arms", "history")
    first, stashed, second, _ = said(server.calls[-1], "tool")
    assert (stashed, second) == ("", first)
    assert sql("SELECT DISTINCT skills, failure, valid FROM trials") == [(0, "no_output", False)]


def test_a_killed_stream_goes_on_with_its_library_and_history_as_they_were():
    write_stream("s", 3)
    waiting = threading.Event()
    script = playing(
        lambda call: f"cat /skills/*/SKILL.md; {answer(step_of(call))}",
        lambda call: save(body=f"Version {step_of(call)}."),
    )

    def model(call):
        has_edited = is_reflecting(call) and call.body["messages"][-1]["role"] == "tool"
        if step_of(call) == 2 and has_edited and not waiting.is_set():
            waiting.set()
            process.wait()
        return script(call)

    with LLMServer(model) as server:
        command = [*RUN, "s", *model_flags(server), "--arms", "learn"]
        with subprocess.Popen([sys.executable, "-m", "skillmill", *command]) as process:
            assert waiting.wait(200)
            process.kill()
        assert run(server, "--arms", "learn", "--library", "kept")[0]["learn"]["pass_rate"] == 100
    assert list(map(step_of, server.calls)) == [1] * 4 + [2] * 8 + [3] * 4
    cut, again = ([call.body["messages"] for call in server.calls[at : at + 4]] for at in (4, 8))
    assert cut == again
    assert "Version 1." in said(server.calls[9], "tool")[-1]
    assert "Version 3." in Path("kept/words/SKILL.md").read_text()
    assert sql("SELECT size, written, edits, reuse FROM library") == [(1, 1, 2, 100)]


@pytest.mark.parametrize("fault", ["model", "sandbox", "budget"])
def test_a_step_that_is_not_scored_holds_back_those_after_it(fault, monkeypatch):
    write_stream("s", 3)
    script = playing(lambda call: answer(step_of(call)))

    def failing(call):
        if fault == "sandbox":
            patch.setattr(Bubblewrap, "sample_init", None)
        return error(400) if fault == "model" and step_of(call) == 2 else script(call)

    flags = ["--max-tokens", "500"] if fault == "budget" else []
    with LLMServer(failing) as server:
        with monkeypatch.context() as patch:
            first = run(server, "--arms", "history", *flags)[0]["history"]
        assert (first["steps"], first["unfinished"]) == (1, 2)
        assert 3 not in map(step_of, server.calls)
        server.script, server.calls = script, []
        assert run(server, "--arms", "history")[0]["history"]["unfinished"] == 0
    assert list(map(step_of, server.calls)) == [2, 2, 2, 3, 3, 3]


def test_a_full_context_forgets_the_oldest_steps_and_a_stopped_turn_leaves_no_open_call():
    write_stream("s", 4)
    script = playing(lambda call: answer(step_of(call)))

    def model(call):
        messages = call.body["messages"]
        if sum(len(it.get("tool_calls", [])) for it in messages) != len(said(call, "tool")):
            return error(400, "a call has no result")
        if len(said(call, "user")) > 6:
            return Response(400, {"error": {"code": "context_length_exceeded", "message": "long"}})
        return reply("true") if step_of(call) == 1 else script(call)

    with LLMServer(model) as server:
        run(server, "--arms", "history", "--max-turns", "2")
    assert sql("SELECT failure FROM trials ORDER BY step") == [("timeout",), *[(None,)] * 3]
    assert [text[:11] for text in said(server.calls[-1], "user")[::2]] == [
        "Step 3 of 4",
        "Step 4 of 4",
    ]


def test_an_agents_own_prompt_is_not_kept_as_history():
    write_stream("s", 2)
    Path("own.py").write_text(OWN_AGENT)
    with LLMServer(playing(lambda call: None)) as server:
        run(server, "--arms", "history", "--agent", "own.py@brief")
    assert str(server.calls[-1].body).count("Be brief.") == 1
    assert sql("SELECT DISTINCT turns FROM trials") == [(2,)]


def test_the_agent_sees_neither_answers_nor_tests():
    files = {
        "environment/Dockerfile": "FROM ubuntu\nCOPY tasks_spec.json /root/",
        "tests/test_outputs.py": TESTS,
    }
    write_stream("s", [{"eval_type": "programmatic", "answer": "secret"}], files)
    look = "cat /root/tasks_spec.json /tests/* /verifier/* 2>/dev/null; echo no > /app/made"
    with LLMServer(playing(lambda call: look, lambda call: look)) as server:
        run(server, "--arms", "history")
    assert said(server.calls[-1], "tool") == ["[]", "[]"]
    assert "The test failed: AssertionError: it must say yes" in said(server.calls[-1], "user")[1]


def test_a_grader_reads_the_start_of_each_file_and_one_that_fails_scores_nothing(monkeypatch):
    write_stream("s", [RUBRIC])
    write = "cd /app; printf 'x%.0s' $(seq 3000) > task_001.md; echo other > task_0011.md"
    grades = ['{"rubrics": []}'] * 3 + ['```json\n{"rubrics": [{"number": 1, "met": 0.5}]}\n```']

    def grading(call):
        response = reply()
        response.body["choices"][0]["message"]["content"] = grades.pop(0)
        return response

    with LLMServer(playing(lambda call: write)) as server, LLMServer(grading) as grader:
        monkeypatch.setenv("JUDGE_BASE_URL", grader.url)
        monkeypatch.setenv("JUDGE_API_KEY", "dummy")
        flags = ["--arms", "none", "--grader", "openai-api/judge/m"]
        status, _, err = cli(*RUN, "s", *model_flags(server), *flags)
        assert (status, "the grader gave no grade for each rubric" in err) == (1, True)
        assert run(server, *flags)[0]["none"]["pass_rate"] == 50
    assert f"/app/task_001.md:\n{'x' * 2000}\nEND UNTRUSTED" in grader.calls[-1].text


def test_what_is_no_skill_is_left_out_of_the_library():
    write_stream("s", 3)
    reflections = {
        1: f"{save()}; cp /skills/words/SKILL.md /skills; mkdir /skills/x; : > /skills/x/SKILL.md",
        2: f"{save('large')}; head -c 6000000 /dev/zero > /skills/large/data",
        3: "rm -r /skills",
    }
    with LLMServer(playing(lambda call: None, lambda call: reflections[step_of(call)])) as server:
        _, err = run(server, "--arms", "learn")
    assert "s, step 1: its skill x/SKILL.md is left out" in err
    assert "s, step 2: the library stays as it was: it would be larger than 5 MB" in err
    assert sql("SELECT library_skills FROM trials ORDER BY step") == [(1,), (1,), (0,)]


def test_a_check_tries_the_answers_the_oracle_and_an_empty_agent():
    programmatic = [{"eval_type": "programmatic"}]
    write_stream("all/words", 2)
    write_stream("all/essays", [RUBRIC])
    write_stream("all/unanswered", [{"eval_type": "f1", "answer": "x"}, {"eval_type": "f1"}])
    unsolved = write_stream("all/unsolved", programmatic, {"tests/test_outputs.py": TESTS})
    shutil.copytree(unsolved, "all/wrong")
    write_stream("all/wrong", programmatic, {"solution/solve.sh": "printf no > /app/made"})
    status, out, _ = cli("eval", "check", "all", "sample:stream", "--format", "json")
    assert status == 0
    assert {row["task"]: row["detail"] or row["status"] for row in json.loads(out)} == {
        "essays": "ok",
        "post-room": "ok",
        "unanswered": "the oracle fails: step 2: This step cannot be scored: it has no answer.",
        "unsolved": "it has no solution/solve.sh or oracle/solve.sh",
        "words": "ok",
        "wrong": "the oracle fails: step 1: AssertionError: it must say yes",
    }


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        (["s", "t"], "s is a stream and t is a single task: run them apart"),
        (["t", "--arms", "none,learn"], "the arm learn is not for a single task, such as t"),
        (["s", "--arms", "self"], "the arm self is not for a stream, such as s"),
        (["s", "--grader", "nonesuch/m"], "cannot use the model nonesuch/m"),
    ],
)
def test_a_mistake_gets_one_line(given, cause):
    write_stream("s", 2)
    write_task("t")
    status, _, err = cli(*RUN, *given, "--model", "scripted/stream")
    assert (status, cause in err.splitlines()[-1]) == (2, True)
