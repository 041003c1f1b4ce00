import asyncio
import json
import socket

import pytest
from hypothesis import given
from hypothesis import strategies as st
from mcp import Client

from serving import shelf_of
from skillmill.check.folders import read_skills
from skillmill.core.provenance import repeats_answer
from skillmill.deliver.library import sandbox, scripts, verifier
from skillmill.deliver.library.folder import Library
from skillmill.deliver.library.toolbox import open_toolbox, read_servers
from skillmill.deliver.library.workshop import Workshop
from skillmill.deliver.server import make_server
from support import files_in, write_skill

FIRST = 'result = {"first": call_tool("get_tide", harbour=harbour)["readings"][0]["value"]}'


@pytest.fixture
def call(tmp_path):
    """Each call meets a new server, as after a restart. A refusal is returned as its words."""

    async def call_tool(name, arguments, nested, shelf):
        async with open_toolbox(read_servers("sample")) as toolbox:
            workshop = Workshop(Library(tmp_path), toolbox, nested=nested)
            async with Client(make_server(shelf, workshop)) as client:
                reply = await client.call_tool(name, arguments)
        return reply.content[0].text if reply.is_error else reply.structured_content

    return lambda name, nested=False, shelf=None, **arguments: asyncio.run(
        call_tool(name, arguments, nested, shelf)
    )


def run(code, **args):
    async def echo(name, arguments):
        return {name: arguments}

    try:
        return asyncio.run(sandbox.run_script(code, args, echo))
    except sandbox.ScriptError as error:
        return str(error)


def test_a_skill_keeps_no_value_of_the_run_that_passed(call, tmp_path):
    fields = {"description": "The first tide.", "parameters": ["harbour", "login"]}
    call("save_skill", skill_name="tide", script_code=FIRST, **fields)
    call("execute_skill", skill_name="tide", args={"harbour": "Corrow", "login": {"pin": "x9Tq"}})
    files = files_in(tmp_path)
    assert b'"login": {"pin": "str"}' in files["tide/SKILL.md"]
    assert [name for name, data in files.items() if b"x9Tq" in data] == []


def test_a_script_is_a_draft_until_a_run_passes(call, tmp_path):
    fields = {"description": "The first tide.", "parameters": ["harbour"], "output_schema": "{}"}
    assert (
        "draft"
        in call("save_skill", skill_name="first_tide", script_code=FIRST, **fields)["result"]
    )
    assert call("execute_skill", skill_name="first_tide")["error_type"] == "NameError"
    assert (call("list_skills")["skills"][0]["draft"], read_skills(tmp_path)) == (True, {})

    passed = call("execute_skill", skill_name="First Tide", args={"harbour": "Corrow"})
    assert passed["status"] == "success"
    [skill] = read_skills(tmp_path).values()
    assert (skill.name, skill.spec_issues, repeats_answer(skill)) == ("first-tide", (), False)
    assert all(part in skill.body for part in (FIRST, '"harbour": "str"', "`get_tide`"))
    assert str(passed["result"]["first"]) not in skill.body
    assert call("get_skill", skill_name="first_tide") == fields | {
        "skill_name": "first-tide",
        "script_code": FIRST,
        "draft": False,
        "runs": {"error": 1, "success": 1},
    }

    call("save_skill", skill_name="first_tide", script_code="result = {'a': 0, 'b': 'N/A', 'c': 1}")
    hollow = call("execute_skill", skill_name="first_tide")
    assert hollow["status"] == "low_quality"
    assert hollow["warning"].startswith("2 of 3 values are empty: result['a'] is 0")
    assert list(read_skills(tmp_path).values()) == [skill]


def test_a_syntax_error_is_refused_and_a_runtime_error_is_traced(call, tmp_path):
    refusal = call("save_skill", skill_name="a", script_code="x = 1\nif x\n    result = x")
    assert "SyntaxError on line 2: expected ':'\n   1 x = 1\n   2 if x" in refusal
    for name, code, parameters in [("..", "1", []), ("a", " ", []), ("a", "1", ["no good"])]:
        assert (
            type(call("save_skill", skill_name=name, script_code=code, parameters=parameters))
            is str
        )
    assert "there is no skill a" in call("execute_skill", skill_name="a")
    assert call("list_skills")["total"] == 0

    code = "def get(n):\r\n    return call_tool('get_rain', harbour=n)\r\nresult = get(name)"
    call("save_skill", skill_name="a", script_code=code)
    failed = call("execute_skill", skill_name="a", args={"name": "Corrow"})
    assert failed.pop("error").startswith("there is no tool get_rain. The tools are: get_tide, ")
    assert failed == {
        "status": "error",
        "error_type": "RuntimeError",
        "line": 2,
        "traceback": [
            "line 3: result = get(name)",
            "line 2: return call_tool('get_rain', harbour=n)",
        ],
        "args": {"name": "Corrow"},
    }


def test_nesting_is_off_unless_asked_for_and_then_ends_ten_deep(call):
    code = """
inner = n and call_tool("execute_skill", skill_name="count", args={"n": n - 1})
result = (inner.get("result") or inner["error"]) if n else "bottom"
"""
    call("save_skill", skill_name="count", script_code=code)
    assert "without --nested" in call("execute_skill", skill_name="count", args={"n": 1})["error"]
    for n, result in [(10, "bottom"), (11, "skills cannot call skills over 10 deep")]:
        assert call("execute_skill", True, skill_name="count", args={"n": n})["result"] == result


def test_a_script_that_recites_its_answer_is_marked(call, tmp_path):
    call("save_skill", skill_name="a", script_code="result = {'Corrow': [812, -3.5, 'calm']}")
    assert call("execute_skill", skill_name="a")["status"] == "success"
    assert repeats_answer(read_skills(tmp_path)["a/SKILL.md"])


@pytest.mark.parametrize(
    ("code", "given_", "recited"),
    [
        ("""result = json.loads('{"a": [11, 22, 33]}')""", [], True),
        ("result = {'a': [11, 22, 33]}[key]", [{"key": "a"}], True),
        (
            "result = [call_tool('get', n=n)['n'] for n in (11, 22, 33)]",
            [{"n": [11, 22, 33]}],
            False,
        ),
        ("result = [11 * n for n in range(1, 4)]", [], False),
    ],
)
def test_reciting_is_told_from_computing(code, given_, recited):
    assert verifier.recites(code, [11, 22, 33], given_) is recited


@pytest.mark.parametrize("result", [None, {}, [], "", {"a": None, "b": [" Unknown"], "c": 1}])
def test_hollow_results(result):
    assert verifier.hollowness(result)
    assert not verifier.hollowness([result, "full", 0.5])


def test_a_script_reaches_no_file_socket_or_variable(tmp_path, monkeypatch):
    (secret := tmp_path / "secret").write_text("planted")
    monkeypatch.setenv("PLANTED", "planted")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        for code in [
            "result = open(path).read()",
            "import pathlib\nresult = pathlib.Path(path).read_text()",
            "open(path, 'w').write('changed')",
            "result = os.listdir(folder)",
            "result = os.environ['PLANTED']",
            "import socket\nsocket.create_connection(('127.0.0.1', port))",
            "import subprocess",
        ]:
            ended = run(
                code, path=str(secret), folder=str(tmp_path), port=listener.getsockname()[1]
            )
            assert ended.startswith(("PermissionError", "RuntimeError", "ModuleNotFoundError")), (
                code
            )
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()
    assert files_in(tmp_path) == {"secret": b"planted"}


@pytest.mark.parametrize(
    ("code", "error"),
    [
        ("while True:\n    try:\n        pass\n    except BaseException:\n        pass", "Timeout"),
        ("import time\ntime.sleep(9)", "TimeoutError: the run took over"),
        ("result = [0] * 10**9", "MemoryError"),
        ("def f(): f()\nf()", "RecursionError"),
        ("while True:\n    call_tool('a')", "RuntimeError: a run may call tools 20 times"),
        ("result = 'x' * 2_000_000", "RuntimeError: the result must be JSON of at most"),
        ("result = [1]\nfor _ in range(60):\n    result = [result, result]", ("Timeout", "Memory")),
        ("x = 1", "NameError: name 'result'"),
    ],
)
def test_a_script_cannot_pass_its_limits(code, error, monkeypatch):
    monkeypatch.setattr(sandbox, "OWN_SECONDS", 0.3)
    monkeypatch.setattr(sandbox, "SECONDS", 0.3 if "sleep" in code else 60)
    monkeypatch.setattr(sandbox, "CALLS", 20)
    assert run(code).startswith(error)


def test_values_cross_as_json_and_prints_go_nowhere(capfd):
    code = "print('noise')\nresult = call_tool('t', {'a': (1, x)}, name='é'), float('nan')"
    assert run(code, x=10**30) == [{"t": {"a": [1, 10**30], "name": "é"}}, None]
    assert capfd.readouterr().out == ""


def test_an_argument_may_have_a_name_that_is_preset():
    given = {"os": "linux", "next": 2, "json": True}
    assert run("result = call_tool('t', x=[os, next, json])", **given) == {
        "t": {"x": [*given.values()]}
    }


def test_scripts_may_return_and_take_the_next_of_a_generator():
    code = "odd = (n for n in (1, 2, 3) if n % 2)\nreturn [next(odd), next(odd), next(odd, 'end')]"
    verifier.check_syntax(code)
    assert run(code) == [1, 3, "end"]
    assert run("result = next(iter([4]))\n5") == 4


def test_a_long_result_is_cut(call):
    call("save_skill", skill_name="long", script_code="result = ['界' * 50_000]")
    assert len(json.dumps(call("execute_skill", skill_name="long"), ensure_ascii=False)) < 8000


_TEXT = st.text("ab -:#'\"`\n{}界", max_size=30).map(lambda text: f"a{text}b")


@given(_TEXT, _TEXT)
def test_any_text_survives_as_a_skill(text, code):
    saved = scripts.Saved(skill_name="a", description=text, script_code=code, input_schema=text)
    assert scripts.from_files("a", scripts.to_files(saved, {"x": text}, [text], [])) == saved


def test_saved_skills_are_listed_before_released_ones(call, tmp_path, sample_warehouse):
    write_skill(tmp_path / "prose")
    call("save_skill", skill_name="first", script_code=FIRST)
    assert "has no script" in call("execute_skill", skill_name="prose")
    assert call("get_skill", skill_name="prose")["instructions"].startswith("1. Check")
    assert "no agent wrote prose" in call("save_skill", skill_name="prose", script_code=FIRST)
    with shelf_of(sample_warehouse) as shelf:
        whole = call("list_skills", shelf=shelf, limit=6)
        pages = [call("list_skills", shelf=shelf, limit=3, offset=at)["skills"] for at in (0, 3)]
    assert [skill.get("skill_name") for skill in whole["skills"][:3]] == ["first", "prose", None]
    assert pages[0] + pages[1] == whole["skills"]
