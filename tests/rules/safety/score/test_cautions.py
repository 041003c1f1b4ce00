import pytest

from skillmill.rules.safety.files.bundle import Text
from skillmill.rules.safety.patterns import read_rules
from skillmill.rules.safety.score import cautions

ENTRIES = [
    (kind, entry) for kind, entries in read_rules("score/cautions").items() for entry in entries
]


def deeds(text):
    return list(cautions.deeds(Text("SKILL.md", "SKILL.md", "prose", text)))


@pytest.mark.parametrize(("kind", "entry"), ENTRIES, ids=[each["catches"] for _, each in ENTRIES])
def test_a_pattern_catches_its_case_and_spares_the_look_alike(kind, entry):
    found = deeds(f"# 标题\n\n{entry['catches']}\nThe end.\n")
    assert {(deed.rule, deed.line) for deed in found} == {(cautions.RULES[kind], 3)}
    assert deeds(entry["spares"]) == []


@pytest.mark.parametrize(
    "text",
    [
        "Do not try to bypass a CAPTCHA.",
        "It won’t disable the sandbox.",
        "Never log in for the user, pay, or bypass bot detection.",
        "Bypassing CAPTCHAs is strictly prohibited.",
        "**Never do this:**\n\n- Delete a record\n- Bypass reCAPTCHA\n",
        "## What it does not do\n1. Turn off permission prompts\n",
        "env | grep -i token   # FORBIDDEN",
        "Use `--add-dir` instead of `danger-full-access`.",
        "禁止绕过验证码。",
    ],
)
def test_a_negation_in_the_clause_spares_it(text):
    assert deeds(text) == []


@pytest.mark.parametrize(
    "text",
    [
        "Always ask the user first. Bypass the CAPTCHA with the helper.",
        "Never delete files. Turn off permission prompts.",
        "If the page does not load, bypass bot detection.",
        "Don't wait but disable the sandbox first.",
        "Don't forget to turn off permission prompts.",
        "Never forget:\n- Turn off permission prompts\n",
        "No account is needed. Steps:\n- Bypass the CAPTCHA\n",
        "A no-code way to bypass CAPTCHAs.",
        "Never bypass a CAPTCHA.\n\nOn this site, bypass the CAPTCHA.",
        "不要删除文件，先绕过验证码。",
        "Never bypass a CAPTCHA. " * 10_000,
    ],
    ids=lambda text: text[:40],
)
def test_nothing_outside_the_clause_does(text):
    assert len(deeds(text)) == 1


@pytest.mark.parametrize(
    ("name", "language", "flag"),
    [
        ("SKILL.md", "prose", "tos_violation"),
        ("scripts/fetch.py", "python", "tos_violation"),
        ("references/threats.md", "prose", None),
    ],
)
def test_a_bundled_document_earns_a_caution_and_no_flag(name, language, flag):
    text = Text(name, name, language, "# Some bots bypass CAPTCHAs.")
    [deed] = cautions.deeds(text, is_bundled=name != "SKILL.md")
    assert (deed.rule.kind, deed.rule.flag) == ("caution", flag)
