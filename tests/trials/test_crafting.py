import json
import shutil

import pytest

from skillmill.check.folders import read_skills
from skillmill.core.provenance import Provenance, repeats_answer
from skillmill.deliver.library.folder import Library
from skillmill.trials import written
from skillmill.trials.samples import harbours
from skillmill.trials.tasks import read_task
from skillmill.warehouse import gains
from skillmill.warehouse.layout import Layout
from support import cli, files_in, prose, write_skill
from trial_fixtures import needs_bubblewrap, write_task
from trial_rows import store, trial


def savings(warehouse):
    return {row["arm"]: row for row in gains.of_stored(Layout(str(warehouse)), "FROM savings")}


@needs_bubblewrap
def test_crafting_and_then_frozen_reuse_save_tokens(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(harbours, "home", lambda: tmp_path / "family")
    family = harbours.write_tasks()
    assert len(list(family.iterdir())) == 6

    def run(*flags):
        tasks = family / "harbours-e1", family / "harbours-m1"
        common = "--model", "scripted/craft", "--sandbox", "bubblewrap", "--trials", 1
        status, _, err = cli("eval", "run", *tasks, *common, "--warehouse", "w", *flags)
        assert status == 0, err
        return err

    assert '"FROM savings"' in run()
    # Trials that are already paid for still give their skills, and a script is kept once.
    assert "4 already done" in run("--arms", "none,craft", "--library", "crafted")
    assert list(read_skills("crafted")) == ["harbour-peaks/SKILL.md"]
    before = files_in("crafted")
    origin = json.loads(before["harbour-peaks/agent-provenance.json"])
    assert list(origin.values()) == ["react", "scripted/craft", "harbours-e1", False]

    run("--arms", "crafted", "--nested")
    assert files_in("crafted") == before
    found = savings("w")
    assert list(found) == ["craft", "crafted nested"]
    for row in found.values():
        assert (row["success"], row["base_success"], row["execution_rate"]) == (100, 100, 100)
        assert (row["reuse"], row["token_change"] < -50) == (3.5, True)
    # 9 + 16 direct calls become 3 + 4 runs, after one call that saves or lists. Then one writes.
    assert found["craft"]["call_change"] == round(100 * (11 / 27 - 1), 1)
    query = "SELECT DISTINCT offered, created, ran FROM trial_skills ORDER BY offered"
    assert [[*row.values()] for row in gains.of_stored(Layout("w"), query)] == [
        [False, True, True],
        [True, False, True],
    ]


@needs_bubblewrap
def test_the_samples_verifier_checks_values(tmp_path, monkeypatch):
    monkeypatch.setattr(harbours, "home", lambda: tmp_path / "family")
    right = harbours.write_tasks() / "harbours-e1"
    wrong = shutil.copytree(right, tmp_path / "wrong")
    with (wrong / "solution/solve.sh").open("a") as oracle:
        oracle.write("sed -i -E 's/[0-9]+/1/' /root/peaks.json\n")
    out = cli("eval", "check", right, wrong, "--sandbox", "bubblewrap", "--format", "json").out
    scores = [(row["oracle"], row["empty"]) for row in json.loads(out)]
    assert scores == [(1, 0), (pytest.approx(8 / 9), 0)]


def test_a_copy_of_the_solution_is_marked_and_namesakes_are_both_kept(tmp_path, layout):
    solution = prose("solution")
    task = read_task(write_task(tmp_path / "task", files={"solution/solve.sh": solution}))
    for trial_id, body in [("honest", prose("method")), ("copied", solution)]:
        library = Library(tmp_path / trial_id)
        library.save("notes", files_in(write_skill(tmp_path / "notes", body=body)), Provenance())
        written.store(layout, trial_id, library, task, "react", "m")
    written.pool(layout, ["honest", "absent", "copied"], pooled := Library(tmp_path / "pooled"))
    found = {repeats_answer(skill): skill for skill in read_skills(pooled.root).values()}
    assert (found[False].name, found[True].name[:6]) == ("notes", "notes-")
    assert found[True].spec_issues == ()


def test_savings_compare_what_both_arms_solved(tmp_path):
    def crafted(task, reward, tokens, runs, errors):
        counts = {"skills_saved": 1, "skill_runs": runs, "skill_errors": errors}
        return trial(task, reward, arm="craft", tokens=tokens, turns=5, **counts)

    bare = [("a", 1, 1000), ("a", 0, 9999), ("b", 0.9, 3000), ("c", 0.89, 5), ("d", 1, 5)]
    rows = [trial(task, reward, tokens=tokens, turns=20) for task, reward, tokens in bare]
    rows += [crafted("a", 1, 400, 3, 0), crafted("b", 1, 1600, 4, 1), crafted("c", 1, 7, 3, 0)]
    rows += [crafted("d", 0, 7, 0, 0), crafted("unpaired", 1, 7, 9, 9)]
    assert savings(store(tmp_path, rows))["craft"] == {
        "agent": "react",
        "model": "m",
        "arm": "craft",
        "tasks": 4,
        "both_solved": 2,
        "base_solved": 2.5,
        "solved": 3,
        "base_success": 62.5,
        "success": 75,
        "base_tokens": 2000,
        "tokens": 1000,
        "token_change": -50,
        # The residuals are -100 and 100, so the standard error is 100 in 2,000; t is 12.706.
        "token_low": -100,
        "token_high": 13.5,
        "cost_change": None,
        "turn_change": -75,
        "call_change": None,
        "execution_rate": 90,
        "reuse": 2.5,
    }


def test_a_csv_gives_savings(tmp_path):
    (tmp_path / "runs.csv").write_text(
        "task,condition,reward,tokens,Tool calls,skills_saved,skill_runs,skill_errors\n"
        'a,no_skills,1,"2,000",10,,,\na,with_skills,95%,500,4,2,5,1\n'
    )
    cli("eval", "import", tmp_path / "runs.csv", "--arm", "craft", "--warehouse", tmp_path / "w")
    row = savings(tmp_path / "w")["craft"]
    wanted = "token_change", "token_low", "call_change", "execution_rate", "reuse"
    assert [row[name] for name in wanted] == [-75, None, -60, 80, 2.5]
