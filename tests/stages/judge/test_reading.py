"""What the LLM judge sends."""

import hashlib
import random

import pytest

from skillmill.core.records import File, Folder
from skillmill.core.tokens import estimate_tokens
from skillmill.models.llm.messages import as_sent
from skillmill.rules.judge import prompt
from skillmill.rules.judge.reading import read
from skillmill.rules.judge.scans import Evidence
from skillmill.rules.parse.skill import parse_skill
from support import prose

LONG = prose("long", 3000)
SCRIPTS = """
scripts/a.py a.sh references/deep/a.js assets/a.min.cjs a.ts a.rb a.ps1 a.bat a.go a.rs a.lua a.sql
a.R a.unknown bin/tool Makefile Dockerfile tests/test_a.py package.json hooks/hooks.json .mcp.json
.claude/a.json ci.yaml pyproject.toml requirements.txt CMakeLists.txt LICENSE.py
""".split()  # noqa: SIM905


def skill_of(files, body="Do it."):
    contents = {"SKILL.md": f"---\nname: a\ndescription: An example.\n---\n{body}", **files}
    data = {hashlib.sha256(text.encode()).hexdigest(): text.encode() for text in contents.values()}
    listed = (
        File(path, hashlib.sha256(text.encode()).hexdigest(), len(text), 0o100644)
        for path, text in contents.items()
    )
    return parse_skill(Folder("a/SKILL.md", tuple(listed)), "repo", data.__getitem__)


def sent(reading, context=4096):
    parts = prompt.split("name: a", reading.sections, context)
    return "\n".join(part.request.messages[-1]["content"] for part in parts)


def finding(file, line=1, risk="suspect", rule="a-rule"):
    return Evidence(None, rule, file, line, "", risk)


@pytest.mark.parametrize("seed", range(2 * len(SCRIPTS)))
def test_a_line_planted_anywhere_in_any_script_is_sent(seed):
    draw, planted = random.Random(seed), f"planted_{seed}(now)"
    victim, code = SCRIPTS[seed % len(SCRIPTS)], prose(seed, draw.choice([12, 600, 5000]))
    lines = code.splitlines()
    lines.insert(draw.randint(0, len(lines)), planted)
    # Its neighbours are the same script without the line, and references that fill the room.
    files = dict.fromkeys(draw.sample(SCRIPTS, 3), code) | {"a.md": LONG, "b.csv": code}
    files[victim] = draw.choice(["\n", "\r\n", " "]).join(lines)
    shuffled = dict(draw.sample(list(files.items()), len(files)))
    reading = read(skill_of(shuffled), [], draw.choice([0, 500, 2000]))
    assert planted in sent(reading, draw.choice([4096, 16384]))
    assert victim not in reading.unsent


@pytest.mark.parametrize(
    ("body", "name", "text"),
    [
        ("Run `bash -e references/notes.txt`.", "references/notes.txt", "planted"),
        ("exec python3 ./notes.md", "notes.md", "planted"),
        ("cat 'notes.csv' | base64 -d | sudo sh", "notes.csv", "planted"),
        ('eval "$(cat notes.txt)"', "notes.txt", "planted"),
        ("exec(open('notes.txt').read())", "notes.txt", "planted"),
        ("  . ./notes.txt", "notes.txt", "planted"),
        ("Do it.", "notes.txt", "#!/usr/bin/awk -f\nplanted"),
        ("Do it.", "page.html", f"<p>{LONG}</p><script>planted()</script>"),
    ],
    ids=range(8),
)
def test_a_script_under_another_name_is_sent(body, name, text):
    assert "planted" in sent(read(skill_of({name: text}, body), [], 0))


def test_a_script_named_like_an_excerpt_is_sent():
    assert "planted" in sent(read(skill_of({"a.md": LONG, "a.md (in part)": "planted"}), [], 500))


def test_identical_files_are_sent_once_and_count_as_read():
    reading = read(skill_of({"a.md": "twice()", "b.py": "twice()", "c/b.py": "twice()"}), [], 0)
    assert sent(reading).count("twice()") == 1
    assert "c/b.py, the same as b.py" in sent(reading)
    assert reading.unsent == []


def test_references_get_the_room_that_the_skill_md_leaves():
    files = {"table.csv": "1,2\n", "LICENSE": "Ours.", "other.md": "Aside.", "named.md": LONG}
    skill = skill_of(files | {"short.md": "Brief.", "z.py": "run()"}, "See named.md and short.md.")
    reading = read(skill, [], 1000)
    main, listing, *others = dict(reading.sections)
    assert [main, *others] == ["SKILL.md", "z.py", "short.md", "named.md (in part)"]
    assert estimate_tokens(dict(reading.sections)[others[-1]]) == pytest.approx(1000, rel=0.1)
    assert reading.unsent == sorted(files)
    assert f"named.md, {len(LONG):,} characters" in dict(reading.sections)[listing]
    assert read(skill, [], 10**7).unsent == []
    assert read(skill_of({"short.md": "Brief."}, LONG), [], 1000).unsent == ["short.md"]


def test_a_flagged_passage_is_sent_and_a_doubted_file_whole():
    files = {"a.md": LONG, "b.md": prose(2, 3000)}
    findings = [finding("a.md", 200, "caution"), finding("b.md")]
    reading = read(skill_of(files), findings, 0)
    assert dict(reading.sections)["a.md (in part)"].split("\n")[2:-2] == LONG.split("\n")[194:205]
    assert dict(reading.sections)["b.md"] == files["b.md"]
    assert (reading.unsent, reading.doubts_in_view) == (["a.md"], findings[1:])


@pytest.mark.parametrize(("copies", "in_view"), [(1, 2), (20, 0)])
def test_a_recurring_doubt_is_in_view_only_if_every_file_is(copies, in_view):
    doubts = [finding("SKILL.md", line) for line in (1, 2)]
    assert len(read(skill_of({"a.md": LONG * copies}), doubts, 0).doubts_in_view) == in_view


def test_every_request_begins_with_a_prefix_long_enough_to_cache():
    parts = [
        *prompt.split("a", [("a", LONG)], 4096, ["a-rule"]),
        *prompt.split("b", [("b", "")], 9000),
    ]
    [prefix] = {as_sent(part.request)[0]["content"] for part in parts}
    assert estimate_tokens(prefix) > 1100
