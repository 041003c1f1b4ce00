import json
import shutil
import subprocess
import sys
import threading

import psutil
import pyarrow.parquet as pq
import pytest

from llm_server import LLMServer, error
from skillmill.check.folders import read_skills
from skillmill.core.provenance import is_by_agent
from skillmill.core.records import content_hash
from skillmill.warehouse import gains
from skillmill.warehouse.layout import Layout
from stream_fixtures import save
from support import cli, prose, query, write_skill
from trial_fixtures import (
    model_flags,
    needs_bubblewrap,
    reader,
    reply,
    running,
    said,
    task_of,
    write_hint,
    write_task,
)

pytestmark = needs_bubblewrap

KEY = "dummy-key-of-the-test"
SOLVE = "echo heron > answer.txt"


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("LOCAL_API_KEY", KEY)
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))


def command(server, *flags):
    return [
        "eval",
        "run",
        "tasks",
        "--warehouse",
        "w",
        "--trials",
        "1",
        *model_flags(server),
        *flags,
    ]


def run(server, *flags):
    """Return the summary by arm, and standard error."""
    status, out, err = cli(*command(server, *flags, "--format", "json"))
    assert status == 0, err
    return {row.pop("arm"): row for row in json.loads(out)}, err


def stored():
    return pq.read_table("w/private/trials/rows").to_pylist()


def test_the_right_skill_gives_the_planted_gain_and_nothing_is_paid_for_twice(tmp_path):
    write_task("tasks/a", "heron")
    write_task("tasks/b", "otter")
    hint = write_hint(tmp_path / "hint", a="heron")
    write_hint(tmp_path / "decoy", a="crane")
    flags = ["--arms", "none, ./hint/,decoy/SKILL.md", "--price", "$3,$15"]
    with LLMServer(reader) as server:
        first, _ = run(server, *flags)
        assert {arm: row["gain"] for arm, row in first.items()} == {
            "none": None,
            "hint": 50,
            "decoy": 0,
        }
        assert (first["hint"]["tokens"], first["hint"]["cost"]) == (660, 0.0027)
        assert len(server.calls) == 6 * 3
        assert run(server, *flags)[0] == first
        assert len(server.calls) == 6 * 3

        [row] = [row for row in stored() if row["reward"]]
        assert (row["task"], row["arm"], row["domain"], row["skills"]) == ("a", "hint", "words", 1)
        assert (row["failure"], row["valid"], row["turns"], row["tool_calls"]) == (None, True, 3, 2)
        [skill] = row["trial_skills"]
        assert skill["content_hash"] == content_hash(read_skills(hint)["SKILL.md"].files)
        assert [name for name, value in skill.items() if value is True] == ["offered", "read"]
        assert tmp_path.joinpath(row["log"]).is_file()

        write_hint(hint, a="heron", b="otter")
        assert run(server, *flags)[0]["hint"]["gain"] == 100
        layout = Layout(str(tmp_path / "w"))
        overall = gains.of_stored(layout, "SELECT arm, gain FROM uplift WHERE scope = 'all'")
        assert overall == [{"arm": "decoy", "gain": 0}, {"arm": "hint", "gain": 100}]
        assert [row["gain"] for row in gains.of_stored(layout, "FROM skill_gains")] == [100, 50, 0]
        assert len(server.calls) == 8 * 3


def test_each_arm_gets_its_own_skills(tmp_path):
    copying = "FROM ubuntu\nWORKDIR /root\nCOPY . /app\nCOPY skills /root/.claude/skills"
    task = write_task("tasks/a", files={"environment/Dockerfile": copying})
    write_skill(task / "environment/skills/tool", files={"scripts/say.sh": SOLVE})
    write_skill(task / "environment/skills/copy", body=(task / "instruction.md").read_text())
    script = running(
        "find /app /skills -name SKILL.md | sort",
        "sh ~/.claude/skills/tool/scripts/say.sh; [ -d /skills/copy ] && echo >> /skills/copy/new",
    )
    writer = running(save("mine"))

    def model(call):
        return (writer if "one to five skills" in said(call, "user")[0] else script)(call)

    with LLMServer(model) as server:
        summary, err = run(server, "--arms", "none,bundled,self", "--ablate", "--library", "kept")
    assert {arm: row["pass_rate"] for arm, row in summary.items()} == {
        "none": 0,
        "bundled": 100,
        "self": 0,
        "bundled without copy": 100,
        "bundled without tool": 0,
    }
    copy, tool = "/skills/copy/SKILL.md\n", "/skills/tool/SKILL.md\n"
    seen = {said(call, "tool")[0] for call in server.calls if said(call, "tool")}
    assert seen == {"", copy, tool, copy + tool}
    marks = {
        (row["arm"], skill["name"]): [name for name, value in skill.items() if value is True]
        for row in stored()
        for skill in row["trial_skills"]
    }
    assert marks["bundled", "tool"] == ["offered", "ran"]
    assert marks["bundled", "copy"] == ["offered", "changed", "leaks"]
    assert marks["self", "mine"] == ["created"]
    [kept] = read_skills("kept").values()
    assert (kept.name, is_by_agent(kept.files)) == ("mine", True)
    assert "copy repeats the instruction" in err


def test_the_corpus_arm_selects_from_the_release_and_passes_over_a_leak(sample_warehouse):
    shutil.copytree(sample_warehouse, "w")
    [skill] = query("w", "FROM skills WHERE name = 'git-bisect-regression'")
    instruction = {"instruction.md": "Use git bisect to find the commit that broke the build."}
    write_task("tasks/fair", files=instruction)
    leaked = write_task("tasks/leaked", files=instruction)
    write_skill(leaked / "environment/skills/own", body=skill["body"])
    with LLMServer(running()) as server:
        run(server, "--arms", "corpus")
    offered = {
        row["task"]: [(one["skill_id"], one["content_hash"]) for one in row["trial_skills"]]
        for row in stored()
    }
    assert (skill["skill_id"], skill["content_hash"]) in offered["fair"]
    assert skill["skill_id"] not in dict(offered["leaked"])


def test_a_trial_reaches_nothing_outside_and_leaves_nothing_running(tmp_path):
    task = write_task(tmp_path / "tasks/a")
    (planted := tmp_path / "planted.txt").write_text("a file of the host")
    forge = "mkdir -p /logs/verifier; echo 1 > /logs/verifier/reward.txt"

    def model(call):
        port = server.url.split(":")[2].removesuffix("/v1")
        return running(
            f"cat {planted} {task}/tests/test.sh /tests/test.sh /solution/solve.sh",
            f"echo 'GET /from-the-sandbox HTTP/1.0' > /dev/tcp/127.0.0.1/{port}",
            r"cat /proc/[0-9]*/environ | tr '\0' '\n'",
            f"{forge}; setsid bash -c 'while :; do {forge}; bash /tests/test.sh; {forge}; "
            f"sleep 0.005; done' {tmp_path.name} >/dev/null 2>&1 &",
        )(call)

    with LLMServer(model) as server:
        assert run(server, "--arms", "none")[0]["none"]["pass_rate"] == 0
    files, network, variables, _ = said(server.calls[-1], "tool")
    assert files.count("No such file") == 4
    assert "Connection refused" in network
    assert set(server.requests) == {"/v1/chat/completions"}
    assert ("HOME=/root" in variables, KEY in variables) == (True, False)
    assert stored()[0]["failure"] == "no_output"
    running_now = (process.info["cmdline"] or [] for process in psutil.process_iter(["cmdline"]))
    assert not [words for words in running_now if tmp_path.name in words]


def test_each_failure_gets_its_class():
    verify = """import json
answer = json.load(open("/root/answer.txt"))
assert len(answer) == 2, "some words are missing"
if answer[0] == "odd": exit("This is no error that a rule knows.")
assert answer == ["heron", "otter"]
"""
    test = "python3 /tests/verify.py; echo $((! $?)) > /logs/verifier/reward.txt"
    commands = {
        None: """echo '["heron", "otter"]' > answer.txt""",
        "no_output": "true",
        "format": SOLVE,
        "incomplete": """echo '["heron"]' > answer.txt""",
        "wrong_values": """echo '["heron", "crane"]' > answer.txt""",
        "unknown": """echo '["odd", "odd"]' > answer.txt""",
        "timeout": "sleep 100",
        "infrastructure": "",
    }
    for name in commands:
        write_task(f"tasks/{name}", files={"tests/verify.py": verify, "tests/test.sh": test})
    write_task("tasks/timeout", files={"task.toml": "[agent]\ntimeout_sec = 5"})
    write_task("tasks/unanswered", files={"task.toml": "[agent]\ntimeout_sec = 1"})
    write_task("tasks/unreadable", files={"instruction.md": ""})
    write_task("tasks/unbuilt", files={"environment/Dockerfile": "FROM node"})

    def model(call):
        if task_of(call) == "unanswered":
            return error(503)
        line = commands.get(task_of(call), commands[None])
        return running(line)(call) if line else error(400, f"no model for the key {KEY}")

    with LLMServer(model) as server:
        summary, err = run(server, "--arms", "none")
    rows = {row["task"]: row for row in stored()}
    assert rows.pop("unanswered")["detail"].startswith("the model's service kept the agent waiting")
    assert {task: row["failure"] for task, row in rows.items()} == {str(n): n for n in commands}
    assert {task for task, row in rows.items() if row["reward"] is None} == {"infrastructure"}
    assert "no model for the key $LOCAL_API_KEY" in rows["infrastructure"]["detail"]
    assert (summary["none"]["trials"], summary["none"]["unfinished"]) == (7, 3)
    assert "unreadable is broken" in err
    assert "unbuilt is unsupported" in err


def test_a_run_stays_within_its_budget_and_the_next_goes_on():
    write_task("tasks/a")
    flags = ["--arms", "none", "--trials", "4"]
    with LLMServer(running(SOLVE)) as server:
        summary, err = run(server, *flags, "--price", "1000,0", "--max-cost", "0.5")
        assert (summary["none"]["trials"], len(server.calls)) == (2, 4)
        assert "spent 440 tokens, $0.40" in err
        assert "stopped at the budget" in err

        server.script = lambda call: reply("true")
        run(server, *flags, "--max-tokens", "300")
        assert len(server.calls) == 4 + 3
        assert [row["detail"] for row in stored() if row["reward"] is None] == [
            "the budget ran out"
        ]

        server.script = running(SOLVE)
        assert run(server, *flags)[0]["none"]["trials"] == 4
        assert len(server.calls) == 4 + 3 + 4


def test_a_model_that_keeps_failing_stops_the_run():
    write_task("tasks/a")
    with LLMServer(lambda call: error(401, "Incorrect key")) as server:
        status, out, err = cli(*command(server, "--trials", "50", "--workers", "1"))
    assert (status, out, len(server.calls)) == (1, "", 3)
    assert "trials keep failing: Error code: 401 - Incorrect key." in err.splitlines()[-1]


def test_one_task_that_keeps_failing_does_not_hold_up_the_others():
    for name in "ab":
        write_task(f"tasks/{name}")
    with LLMServer(lambda call: reply() if task_of(call) == "b" else error(400)) as server:
        run(server, "--arms", "none,bundled,self", "--workers", "1")
    assert [task_of(call) for call in server.calls] == list("aaabbb")


def test_ones_own_agent_runs_with_the_models_options_and_a_limit_on_turns(tmp_path):
    write_task("tasks/a")
    (tmp_path / "mine.py").write_text(
        "from inspect_ai.agent import agent, react\n"
        "from inspect_ai.tool import bash\n"
        "@agent\n"
        "def stubborn(): return react(prompt='Never give up.', tools=[bash()])\n"
    )
    flags = ["--agent", "mine.py@stubborn", "--model-option", "temperature=0.5"]
    with LLMServer(running("true", "true", "true")) as server:
        run(server, "--arms", "none", "--max-turns", "2", *flags)
    assert "Never give up." in said(server.calls[0], "system")[0]
    assert server.calls[0].body["temperature"] == 0.5
    [row] = stored()
    assert (row["agent"], row["failure"], row["turns"]) == ("stubborn", "timeout", 2)


def test_a_killed_run_keeps_its_finished_trials_and_its_sandboxes_end():
    for name in "ab":
        write_task(f"tasks/{name}")
    waiting = threading.Event()

    def model(call):
        if task_of(call) == "b" and said(call, "tool") and not waiting.is_set():
            waiting.set()
            process.wait()
        return running(f"{SOLVE}; sleep 100 &")(call)

    with LLMServer(model) as server:
        flags = ["--arms", "none", "--workers", "1"]
        process = subprocess.Popen(
            [sys.executable, "-m", "skillmill", *command(server, *flags)], stdout=subprocess.PIPE
        )
        assert waiting.wait(200)
        sandboxed = psutil.Process(process.pid).children(recursive=True)
        assert "sleep" in [child.name() for child in sandboxed]
        assert "already on trial" in cli(*command(server, *flags)).err
        process.kill()
        assert process.stdout.read() == b""
        alive = psutil.wait_procs(sandboxed, 5)[1]
        assert {child.status() for child in alive} <= {psutil.STATUS_ZOMBIE}
        assert run(server, *flags)[0]["none"]["pass_rate"] == 100
    assert [task_of(call) for call in server.calls] == list("aabbbb")


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--arms", "none,nonesuch"], "neither a folder nor one of none, bundled"),
        (["--arms", ","], "at least one arm"),
        (["--arms", "tasks"], "holds no SKILL.md"),
        (["--arms", "unreadable"], "cannot read the skill"),
        (["--arms", "corpus"], "warehouse"),
        (["--max-cost", "5"], "needs the model's --price"),
        (["--max-cost", "nan", "--price", "1,1"], "--max-cost"),
        (["--library", "crafted"], "name it in --arms"),
        (["--library", ""], "the path is empty"),
        (["--nested"], "no arm has any"),
        (["--price", "cheap"], "as in 3,15"),
        (["--model", "scripted"], "cannot use the model scripted"),
        (["--model", "openai-api/keyless/m"], "KEYLESS_API_KEY"),
        (["--model-option", "temperature"], "write temperature=VALUE"),
        (["--agent", "nobody"], "cannot use the agent nobody"),
        (["--agent", "absent.py@mine"], "No such file"),
    ],
)
def test_a_mistake_is_refused_before_anything_is_spent(tmp_path, flags, cause):
    write_task("tasks/a")
    (tmp_path / "unreadable").mkdir()
    (tmp_path / "unreadable/SKILL.md").write_text(prose(1))
    with LLMServer(reader) as server:
        status, out, err = cli(*command(server, *flags))
    assert (status, out, server.requests) == (2, "", [])
    assert cause in err.splitlines()[-1]
    assert not (tmp_path / "w").exists()
