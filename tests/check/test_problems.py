from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import skillmill
from check.samples import write
from skillmill.check.problems import of_skill
from skillmill.core.records import File, Folder
from skillmill.core.skill import Skill
from skillmill.rules.parse.skill import parse_skill
from support import cli, prose, write_skill

GOOD = "---\nname: knots\ndescription: Ties a bowline, when a boat must be moored.\n---\n"


def problems(text):
    Path("knots").mkdir()
    Path("knots/SKILL.md").write_bytes(text if isinstance(text, bytes) else text.encode())
    [skill] = skillmill.check("knots")
    return [(problem.code, problem.line) for problem in skill.problems]


def with_line(line):
    return GOOD.replace("\n---", f"\n{line}\n---")


@pytest.mark.parametrize(
    ("text", "code", "line"),
    [
        (GOOD.replace("when", "when: "), "invalid_yaml", 3),
        (GOOD.replace("Ties", '"Ties'), "invalid_yaml", 3),
        (GOOD.replace("Ties", "*Ties"), "invalid_yaml", 3),
        (GOOD.replace("Ties a", "Ties #1"), "hash_in_value", 3),
        (GOOD.replace("Ties", "[Ties").replace(".", "]"), "value_as_text", 3),
        (with_line("Use when: at sea."), "wrapped_value", 4),
        (with_line("metadata:\n\tauthor: crew"), "tabs", 5),
        (with_line("metadata:\n  name: a\nname: knots"), "duplicate_key", 6),
        (with_line("allowed_tools: Read"), "key_spelling", 4),
        (with_line("license: MIT\x07"), "control_characters", 4),
        (with_line("model: small\nversion: 2"), "unknown_field", 5),
        (with_line("compatibility: [linux]"), "field_type", 4),
        (with_line(f"compatibility: {'x' * 501}"), "compatibility_too_long", 4),
        (GOOD.replace("Ties", "T" * 1024), "description_too_long", 3),
        (GOOD.replace("knots", "Knots"), "name_format", 2),
        (GOOD.replace("knots", "ropes"), "name_not_folder", 2),
        (GOOD.replace("name: knots\n", ""), "name_missing", 1),
        (GOOD.replace("description", "summary"), "missing_description", 1),
        (GOOD[:-4] + "...\n", "fence", 4),
        (GOOD[:-4], "unclosed_front_matter", 1),
        (f"\n{GOOD}", "leading_blanks", 1),
        (f"# Knots\n{GOOD}", "leading_text", 1),
        (f"\ufeff{GOOD}", "byte_order_mark", 1),
        (GOOD.encode("utf-16"), "encoding", 1),
        (f"{GOOD}\nSee [more](references/the%20rest.md).\n", "missing_file", 6),
    ],
)
def test_each_problem_has_its_line(text, code, line):
    assert problems(text) == [(code, line)]


@pytest.mark.parametrize(
    "text",
    [
        GOOD.replace("\n", "\r\n"),
        with_line("argument-hint: [file]\nuser-invocable: false\nallowed-tools:\n  - Read"),
        f"{GOOD}See [ropes](../ropes/SKILL.md), and `scripts/shared.py`.\n",
        f"{GOOD}See the `ropes` skill's `references/fibres.md`.\n",
        f"{GOOD}Write the result to `references/result.md`.\n",
    ],
)
def test_what_hosts_accept_is_no_problem(text):
    write_skill("ropes", files={"references/fibres.md": "Hemp.\n"})
    write("scripts/shared.py", "")
    assert problems(text) == []


def test_a_problem_has_its_mend_and_fails_only_a_strict_check():
    write_skill("sea-knots", name="Sea Knots", body=prose(1))
    lax, strict = cli("check"), cli("check", "--strict")
    assert (lax.status, strict.status) == (0, 1)
    assert "sea-knots/SKILL.md:2: problem name_format" in lax.out
    assert "Write `name: sea-knots`." in lax.out


PIECES = [
    "name: a",
    "description: b c",
    "a: b: c",
    "\tx: y",
    "- z",
    "  k: [",
    "'",
    "#",
    "? ",
    "---",
]


@settings(max_examples=100)
@given(st.lists(st.sampled_from(PIECES) | st.text('a:#\t "*{', max_size=8), max_size=5))
def test_a_problems_line_is_in_the_file(lines):
    data = with_line("\n".join(lines)).encode()
    skill = parse_skill(Folder("SKILL.md", (File("SKILL.md", "0", 0, 0),)), "knots", lambda _: data)
    for problem in of_skill(skill, "knots") if isinstance(skill, Skill) else ():
        assert 1 <= problem.line <= len(data.splitlines())
