import json
import shutil

import pytest

from skillmill.warehouse import gains
from skillmill.warehouse.layout import Layout
from support import cli, files_in

CELLS = """task,model,condition,reward,Category,skills,tokens,cost
a,m,no_skills,0,law,,"1,200",$0.25
a,m,no_skills,0,law,,1.900,n/a
a,m,with_skills,1,law,2,800,0.5
b,m,with_skills,,art,pdf and xlsx,,
"""


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def added(*args):
    outcome = cli("eval", "import", *args, "--warehouse", "w", "--format", "json")
    assert outcome.status == 0, outcome.err
    return sum(row["added"] for row in json.loads(outcome.out))


def refusal(*args):
    status, out, err = cli("eval", "import", *args, "--warehouse", "w")
    assert (status, out, err.count("\n")) == (2, "", 1)
    return err


def stored(columns, view="trials"):
    rows = gains.of_stored(Layout("w"), f"SELECT {columns} FROM {view} ORDER BY ALL")
    return [tuple(row.values()) for row in rows]


def result(folder, **record):
    folder.mkdir(parents=True)
    (folder / "result.json").write_text(json.dumps({"task_name": "a"} | record))


def rollout(job, minute, reward, **more):
    """As BenchFlow leaves one. The folders sort against their order in time."""
    name = f"a__{99 - minute}"
    result(
        job / name,
        rollout_name=name,
        started_at=f"2026-07-01 10:{minute:02}:00",
        skill_mode="with-skill",
        skill_source="task_bundled",
        rewards=None if reward is None else {"reward": reward},
        **{"error": "install failed" if reward is None else None} | more,
    )


def test_a_csv_fills_the_columns_that_it_has(tmp_path):
    (tmp_path / "a.csv").write_text(CELLS)
    assert added("a.csv", "--arm", " mine ") == 4
    assert stored("task, arm, reward, failure, domain, skills, tokens, cost") == [
        ("a", "mine", 1, None, "law", 2, 800, 0.5),
        ("a", "none", 0, "unknown", "law", 0, 1200, 0.25),
        ("a", "none", 0, "unknown", "law", 0, 1900, None),
        ("b", "mine", None, "infrastructure", "art", None, None, None),
    ]
    assert stored("scope, gain", "uplift") == [("all", 100), ("domain", 100), ("skills", 100)]


def test_importing_twice_adds_nothing_however_the_file_was_saved_again(tmp_path):
    (tmp_path / "a.csv").write_text(CELLS)
    header, *lines = CELLS.splitlines()
    (tmp_path / "b.csv").write_text("\r\n".join([header, *reversed(lines)]), "utf-16")
    assert added("a.csv") == 4
    before = files_in("w")
    assert added("a.csv") == added("b.csv") == added("a.csv", "b.csv") == 0
    assert files_in("w") == before


def test_a_changed_file_replaces_its_own_trials_only_when_asked(tmp_path):
    (tmp_path / "a.csv").write_text(CELLS)
    (tmp_path / "other.csv").write_text("task,condition,reward\nz,no_skills,1\n")
    added("a.csv", "other.csv")
    assert "--replace" in refusal("a.csv", "--arm", "renamed")
    (tmp_path / "a.csv").write_text("task,condition,reward\nc,no_skills,1\n")
    assert "a.csv was imported before" in refusal("a.csv")
    assert len(stored("task")) == 5
    assert added("a.csv", "--replace") == 1
    assert stored("task") == [("c",), ("z",)]


def test_harbors_errors_are_told_apart_and_a_moved_job_is_known(tmp_path):
    outcomes = {
        "a": (1, None, True),
        "b": (0, "AgentTimeoutError", True),
        "c": (0, "ApiRateLimitError", False),
        "d": (None, "EnvironmentStartTimeoutError", False),
        "e": (0.5, None, True),
    }
    for task, (reward, error, valid) in outcomes.items():
        result(
            tmp_path / "no-skills" / task,
            id=f"id of {task}",
            task_name=task,
            config={"agent": {"name": "bot", "model_name": "m\ud800"}},
            agent_result={"n_input_tokens": 7, "n_cache_tokens": 5, "n_output_tokens": 2},
            verifier_result=None if reward is None else {"rewards": {"reward": reward}},
            exception_info=error and {"exception_type": error},
            reward_valid=valid,
        )
    failed = {"name": "test_total", "status": "failed", "message": "assert 3 == 4"}
    (tmp_path / "no-skills/e/verifier").mkdir()
    (tmp_path / "no-skills/e/verifier/ctrf.json").write_text(
        json.dumps({"results": {"tests": [failed]}})
    )
    assert added("no-skills") == 5
    assert stored("task, reward, failure, tokens") == [
        ("a", 1, None, 9),
        ("b", 0, "timeout", 9),
        ("c", None, "infrastructure", 9),
        ("d", None, "infrastructure", 9),
        ("e", 0.5, "wrong_values", 9),
    ]
    assert added(shutil.move("no-skills", "moved-no-skills")) == 0


def test_benchflows_retries_are_one_trial_even_if_imported_between_them(tmp_path):
    rollout(tmp_path / "jobs/1", 1, None)
    rollout(tmp_path / "jobs/1", 2, None, error="the newest")
    assert added("jobs") == 1
    assert stored("reward, detail") == [(None, "the newest")]
    rollout(tmp_path / "jobs/1", 3, 1)
    rollout(tmp_path / "jobs/2", 4, 0.5, error="too slow", error_category="timeout")
    rollout(tmp_path / "jobs/2", 5, None)
    assert (added("jobs"), added("jobs")) == (2, 0)
    assert stored("arm, reward, failure") == [("bundled", 0.5, "timeout"), ("bundled", 1, None)]

    (tmp_path / "base.csv").write_text("task,condition,reward\na,no_skills,0\n")
    _, out, err = cli("eval", "uplift", "jobs", "base.csv", "--format", "json")
    assert json.loads(out)[0]["with_skills"] == 75
    assert "3 attempts that BenchFlow retried" in err


def test_scored_rollouts_that_were_gathered_in_one_folder_all_count(tmp_path):
    for minute, reward in enumerate([0, 1, 1]):
        rollout(tmp_path / "gathered", minute, reward)
    assert added("gathered") == 3


def test_bad_input_stores_nothing(tmp_path):
    (tmp_path / "good.csv").write_text(CELLS)
    (tmp_path / "bad.csv").write_text(CELLS + "c,m,no_skills,7,,,,\n")
    (tmp_path / "empty.csv").write_text("task,condition,reward\n")
    assert "line 6" in refusal("good.csv", "bad.csv")
    assert "no trials" in refusal("empty.csv")
    assert "--no-skills" in refusal("good.csv", "--arm", "none")
    assert not (tmp_path / "w").exists()
    (tmp_path / "w").write_text("a file")
    assert "cannot write" in refusal("good.csv")
