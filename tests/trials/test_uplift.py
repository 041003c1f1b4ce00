import json
import random
import statistics

import pytest

from support import cli

HEADER = "task,agent,model,condition,trials,mean_reward\n"
CELLS = HEADER + (
    "a,bot,m,no_skills,5,0.2\na,bot,m,with_skills,5,1\n"
    "b,bot,m,no_skills,5,0.6\nb,bot,m,with_skills,5,0.4\n"
)


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    text = json.dumps(content) if isinstance(content, dict) else content
    path.write_bytes(text.encode() if isinstance(text, str) else text)
    return path


def harbor(task, reward, error=None):
    return {
        "task_name": task,
        "config": {"agent": {"name": "bot", "model_name": "m"}},
        "verifier_result": None if reward is None else {"rewards": {"reward": reward}},
        "exception_info": error and {"exception_type": error},
    }


def benchflow(task, mode, reward, **more):
    rewards = None if reward is None else {"reward": reward}
    fields = {"task_name": task, "agent": "bot", "model": "m", "rewards": rewards, "error": None}
    return fields | {"skill_mode": mode} | more


def uplift(*args):
    outcome = cli("eval", "uplift", *args, "--format", "json")
    assert outcome.status == 0, outcome.err
    return json.loads(outcome.out), outcome.err


def refusal(*args):
    outcome = cli("eval", "uplift", *args)
    assert (outcome.status, outcome.out, outcome.err.count("\n")) == (2, "", 1)
    return outcome.err


def test_a_csv_of_cells(tmp_path):
    rows, warnings = uplift(write(tmp_path / "cells.csv", CELLS))
    assert warnings == ""
    assert rows == [
        {"agent": "bot", "model": "m", "no_skills": 40.0, "with_skills": 70.0, "delta": 30.0}
        | {"delta_low": -100.0, "delta_high": 100.0, "normalized_gain": 50.0, "tasks": 2}
        | {"trials": 20, "failed_no_skills": 0, "failed_with_skills": 0}
        | {"tasks_worse": ["b"], "tasks_unpaired": []}
    ]


def test_the_table_names_the_tasks_made_worse(tmp_path):
    out = cli("eval", "uplift", write(tmp_path / "cells.csv", CELLS)).out
    assert "-100.0 to 100.0" in out
    assert out.endswith("Made worse for bot / m: b\n")


@pytest.mark.parametrize(
    "content",
    [
        CELLS.replace(",", ";").replace(".", ",").replace("\n", "\r\n").encode("utf-8-sig"),
        CELLS.replace(",", "\t").encode("utf-16"),
        "Results of May\n\n" + CELLS.replace(HEADER, HEADER.title()) + ",,,,,\n",
        CELLS.replace("0.2", "20%").replace("no_skills", "Without skills"),
    ],
)
def test_a_csv_as_a_spreadsheet_saves_it(tmp_path, content):
    assert uplift(write(tmp_path / "a.csv", content)) == uplift(write(tmp_path / "b.csv", CELLS))


def test_trials_weigh_within_a_task_and_tasks_weigh_the_same(tmp_path):
    more = "a,bot,m,no_skills,15,1\n"
    (row,), _ = uplift(write(tmp_path / "cells.csv", CELLS + more))
    assert row["no_skills"] == 100 * (0.8 + 0.6) / 2


def test_harbor_jobs_take_their_condition_from_the_folder(tmp_path):
    trials = {
        "opus-noskills/a__1": harbor("a", 0),
        "opus-noskills/a__2": harbor("a", 1, "AgentTimeoutError"),
        "opus-noskills/with-skills-doc__1": harbor("with-skills-doc", 0),
        "opus-with-skills/a__1": harbor("a", 1),
        "opus-with-skills/a__2": harbor("a", None, "EnvironmentStartTimeoutError"),
        "opus-with-skills/with-skills-doc__1": harbor("with-skills-doc", 1),
    }
    for folder, record in trials.items():
        write(tmp_path / folder / "result.json", record)
    summary = write(tmp_path / "opus-noskills/result.json", {"n_total_trials": 3})
    write(tmp_path / "opus-noskills/a__1/artifacts/result.json", "the agent's own file")
    write(tmp_path / "opus-noskills/a__3/config.json", {})
    write(tmp_path / "opus-noskills/a__3/agent/log.txt", "")

    (row,), warnings = uplift(tmp_path, summary)
    assert (row["no_skills"], row["with_skills"], row["trials"]) == (25, 75, 6)
    assert (row["failed_no_skills"], row["failed_with_skills"]) == (1, 1)
    assert "2 of 6 trials failed" in warnings
    assert "a__3 is a trial that never finished" in warnings


def test_options_state_a_condition_that_no_name_gives(tmp_path):
    before = write(tmp_path / "monday/result.json", {"trial_results": [harbor("a", 1)]})
    after = write(tmp_path / "tuesday/a/result.json", harbor("a", 0.5))
    assert "--no-skills or --with-skills" in refusal(before, after)
    assert "given twice" in refusal("--no-skills", after, "--with-skills", after)
    (row,), _ = uplift("--no-skills", before, "--with-skills", after)
    assert (row["delta"], row["delta_low"], row["normalized_gain"]) == (-50, None, None)


def test_benchflow_results_and_all_that_is_left_out_of_them(tmp_path):
    records = [
        benchflow("a", "no-skill", None, verifier_error="crashed"),
        benchflow("a", "with-skill", 1, skill_source="task_bundled"),
        benchflow("a", "with-skill", 0, skill_source="custom_runtime"),
        benchflow("a", "self-gen", 1),
        benchflow("lone", "with-skill", 1),
        benchflow("a", "no-skill", 1, model="other"),
    ]
    files = [write(tmp_path / f"{n}/result.json", record) for n, record in enumerate(records)]
    (row,), warnings = uplift(*files)
    assert (row["no_skills"], row["with_skills"], row["failed_no_skills"]) == (0, 50, 1)
    assert row["tasks_unpaired"] == ["lone"]
    assert "bot / other: there are no with_skills results" in warnings
    assert "self-generated" in warnings
    assert "custom_runtime, task_bundled" in warnings


def test_the_interval_is_paired_and_ignores_the_order_of_rows(tmp_path):
    rng = random.Random(0)
    bases = [rng.uniform(0, 0.8) for _ in range(200)]
    gains = [rng.uniform(0, 0.2) for _ in bases]
    lines = [
        f"t{n},bot,m,no_skills,1,{base}\nt{n},bot,m,with_skills,1,{base + gain}\n"
        for n, (base, gain) in enumerate(zip(bases, gains, strict=True))
    ]
    (row,), _ = uplift(write(tmp_path / "a.csv", HEADER + "".join(lines)))
    width = 100 * 2 * 1.96 * statistics.stdev(gains) / len(gains) ** 0.5
    assert row["delta_high"] - row["delta_low"] == pytest.approx(width, abs=0.15)
    assert uplift(write(tmp_path / "b.csv", HEADER + "".join(reversed(lines))))[0] == [row]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", HEADER + "a,bot,m,with_skills,5,1\n", "there are no no_skills results"),
        ("a.csv", HEADER + "a,b,m,no_skills,5,1\nb,b,m,with_skills,5,1\n", "no task was run both"),
        ("a.csv", "task,condition\n", "no column for reward"),
        ("a.csv", CELLS.replace("0.6", "60"), "line 4: a reward must be a number from 0 to 1"),
        ("a.csv", CELLS.replace("5,0.6", "0,0.6"), "line 4: trials must be a whole number"),
        ("a.csv", CELLS.replace("no_skills", "control"), "line 2: the condition must be"),
        ("a.csv", CELLS + "c,bot\n", "line 6: 2 cells, but the header has 6"),
        ("a.csv", b"\xff\xd8\xff\xe0\0\x10JFIF\0", "is not text"),
        ("result.json", '{"task_name": "a"', "is not valid JSON"),
        ("result.json", {"total": 3}, "it has no task_name"),
        ("result.json", benchflow("a", "no-skill", "high"), "a reward must be a number"),
        ("result.json", benchflow("a", "some", 1), "unknown skill_mode"),
    ],
)
def test_bad_input_gets_one_line(tmp_path, name, content, message):
    assert message in refusal(write(tmp_path / name, content))


def test_nothing_to_read(tmp_path):
    assert "holds no trial's result.json" in refusal(tmp_path)
    assert "does not exist" in refusal(tmp_path / "absent.csv")
    assert "give the result files" in refusal()
