import json
from pathlib import Path

import pytest
from inspect_ai.tool import ToolCall

from skillmill.trials.arms import Offer
from skillmill.trials.episodes import reads, runs
from skillmill.trials.verdicts import judge


def report(**failed):
    """As pytest-json-ctrf writes it: the trace quotes the test's source too."""
    source = '    assert path.exists(), "output file not found"\n>   assert it\n'
    tests = [
        {"name": f"t.py::T::{name}", "status": "failed", "trace": f"{source}E   {raised}"}
        for name, raised in failed.items()
    ]
    return json.dumps({"results": {"tests": [{"name": "test_format", "status": "passed"}, *tests]}})


@pytest.mark.parametrize(
    ("failed", "failure"),
    [
        ({"test_mass": "assert 3.0 == 3.5"}, "wrong_values"),
        ({"test_mass": "AssertionError: Missing output: /root/mass.json"}, "no_output"),
        ({"test_mass": "assert 3 == 4", "test_x": "Failed: plan.csv was not created"}, "no_output"),
        ({"test_mass": "json.decoder.JSONDecodeError: Expecting value"}, "format"),
        ({"test_mass": "AssertionError: Missing required key 'mass'"}, "format"),
        ({"test_schema": "assert False", "test_mass": "assert 3 == 4"}, "format"),
        ({"test_rows": "AssertionError: 3 invoices are missing"}, "incomplete"),
        ({"test_mass": "ZeroDivisionError: division by zero"}, "unknown"),
    ],
)
def test_a_failure_takes_the_first_class_that_its_tests_show(failed, failure):
    assert judge("0.25\n", report(**failed), "")[:2] == (0.25, failure)


@pytest.mark.parametrize(
    ("written", "reward"),
    [
        ("1\r\n", 1),
        ('{"reward": 0.5, "style": 1}', 0.5),
        ('{"accuracy": 0.5}', 0.5),
        ('{"a": 1, "b": 1}', None),
        ("85", None),
        ("nan", None),
        ("", None),
        (None, 0),
    ],
)
def test_a_reward_is_a_number_from_0_to_1(written, reward):
    verdict = judge(written, report(test_mass="assert 3 == 4"), "")
    assert (verdict.reward, verdict.failure == "infrastructure") == (reward, reward is None)


@pytest.mark.parametrize(
    ("command", "read", "ran"),
    [
        ("cat /skills/pdf/SKILL.md", True, False),
        ("cd ~/.claude/skills/pdf && head SKILL.md scripts/fill.py", True, False),
        ("cat /skills/*/SKILL.md", True, False),
        ("cat /skills/pdf-forms/SKILL.md; ls /skills", False, False),
        ("cd /skills/pdf; python3 scripts/fill.py a.pdf", False, True),
        ("PYTHONPATH=/skills/pdf/scripts python -c 'from fill import main'", False, True),
        ("python3 fill.py", False, False),
    ],
)
def test_reading_and_running_a_skill_are_told_from_the_agents_commands(command, read, ran):
    paths = ("SKILL.md", "scripts/fill.py")
    skill = Offer(
        name="pdf", description="", folder="pdf", files=Path(), paths=paths, content_hash=""
    )
    call = ToolCall("1", "bash", {"command": command})
    assert (reads(call, skill), runs(call, skill)) == (read, ran)
