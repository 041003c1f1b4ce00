import json

import pytest

from skillmill.core.records import Drop
from skillmill.core.settings import Settings
from skillmill.rules.filter.checks import decide, limits_of
from skillmill.rules.filter.defects import find_defect
from skillmill.rules.parse.skill import parse_document

STEPS = "# Knots\n\n1. Make a loop.\n2. Pass the end through it.\n3. Pull it tight.\n"
TODOS = "- [TODO: first]\n- [TODO: second]\n- [TODO: third]\n"


def filtered(path="skills/knots/SKILL.md", defect=None, body_chars=900, description_chars=60):
    return decide(path, defect, body_chars, description_chars, limits_of(Settings()))


def test_a_defect_explains_more_than_a_size():
    defect = Drop("error_page", "it says: 404")
    assert filtered(body_chars=14, defect=defect) == defect


def defect(name="knots", description="Tie a knot that holds under load.", body=STEPS):
    text = f"---\n{json.dumps({'name': name, 'description': description})}\n---\n{body}"
    found = find_defect(parse_document(text.encode(), "knots/SKILL.md", "ropes"))
    return found and found.reason


@pytest.mark.parametrize(
    ("folder", "reason"),
    [
        ("", None),
        ("tests/", None),
        ("skills/testing/", None),
        ("skills/test-fixtures/", None),
        ("skills/tests/unit/", None),
        ("plugins/test/skills/coverage/", None),
        ("skills/vendor/onboarding/", None),
        ("business/vendor/onboarding/", None),
        ("risk/Third-Party/reviews/yearly/", None),
        ("src/vendor/knots/", "vendored_copy"),
        ("tools/vendor/ropes/skills/knots/", "vendored_copy"),
        ("tools/vendor/example.org/ropes/", "vendored_copy"),
        ("tools/vendored/knots/", "vendored_copy"),
        ("latest/knots/", None),
        ("examples/knots/", None),
        ("skills/app-builder/templates/", None),
        ("tests/knots/", "test_fixture"),
        ("src/Test/resources/skills/knots/", "test_fixture"),
        ("skills/scanner/test-fixtures/bad/", "test_fixture"),
        ("skills/tests/fixtures/bad/", "test_fixture"),
        ("skills/__fixtures__/bad/", "test_fixture"),
        ("pkg/testdata/knots/", "test_fixture"),
        ("node_modules/ropes/", "vendored_copy"),
        (".venv/lib/site-packages/ropes/tests/knots/", "vendored_copy"),
        ("vendor/ropes/skills/knots/", "vendored_copy"),
        ("third_party/knots/", "vendored_copy"),
        ("skills/_template/", "unfilled_template"),
    ],
)
def test_places(folder, reason):
    found = filtered(f"{folder}SKILL.md")
    assert (found and found.reason) == reason


@pytest.mark.parametrize(
    ("column", "kept", "dropped", "reason"),
    [
        ("body_chars", 300, 299, "body_too_short"),
        ("body_chars", 50_000, 50_001, "body_too_long"),
        ("description_chars", 20, 19, "description_too_short"),
    ],
)
def test_thresholds_are_inclusive(column, kept, dropped, reason):
    assert filtered(**{column: kept}) is None
    assert filtered(**{column: dropped}).reason == reason


@pytest.mark.parametrize(
    "skill",
    [
        {"description": "[TODO: say what this is for]"},
        {"description": "TODO - write this before publishing"},
        {"description": "{{SKILL_DESCRIPTION}} Use when needed."},
        {"description": "<a sentence about the task>"},
        {"description": "Replace this with a short description of your skill"},
        {"description": "A brief description of what this skill does and when to use it."},
        {"description": "One sentence - what this skill does and when to invoke it"},
        {"description": "Your description goes here, in a line"},
        {"body": f"# Knots\n\n{TODOS}"},
        {"body": "# Knots\n\n[TODO: an overview]\n\n" + "Advice on layout.\n" * 20 + TODOS},
        {"name": "skill-name", "body": "Fill these in.\n" + "1. [A step]\nThen:\n" * 3},
    ],
)
def test_unfilled_templates(skill):
    assert defect(**skill) == "unfilled_template"


@pytest.mark.parametrize(
    "body",
    [
        "404: Not Found",
        "HTTP 429 Too Many Requests\n\n" + "Please wait before you try again. " * 12,
        '{"message": "API rate limit exceeded"}',
        "<!DOCTYPE html><html>" + "<p>Sign in</p>" * 200 + "</html>",
    ],
)
def test_error_pages(body):
    assert defect(body=body) == "error_page"


@pytest.mark.parametrize(
    "skill",
    [
        {"description": "TODO list manager for a small team"},
        {"description": "Todo: add, list and close tasks from the shell"},
        {"description": "[Beta] Tie knots [and untie them]"},
        {"description": "Manage the accounts of {{COMPANY}} in a spreadsheet"},
        {"description": "Replace a string across a repository, with a preview"},
        {"description": "What this skill does: it ties knots."},
        {"description": "Template for incident reports, with a timeline"},
        {"name": "skill-name"},
        {"body": f"{STEPS}\n```markdown\n{TODOS * 5}```"},
        {"body": f"{STEPS}\n## Output\n\n" + "- [What was found]\n" * 9},
        {"body": f"{STEPS}\n## Later\n\n{TODOS}"},
        {"body": f"# 404 Not Found\n\n{STEPS}"},
        {"body": f"404: Not Found\n\n{STEPS}"},
    ],
)
def test_look_alikes_are_kept(skill):
    assert defect(**skill) is None
