import subprocess
import sys

import pytest

from skillmill.core.errors import UsageError
from skillmill.core.overrides import LicenseOverride, read_overrides
from skillmill.core.rulings import from_overrides, locate
from skillmill.core.settings import Settings
from skillmill.rules.license.policy import check_policy, policy_of

PERMISSIVE = [
    "MIT",
    "MIT-0",
    "Apache-2.0",
    "BSD-2-Clause",
    "BSD-3-Clause",
    "0BSD",
    "ISC",
    "Unlicense",
    "MulanPSL-2.0",
]
COPYLEFT = ["GPL-3.0-only", "AGPL-3.0-or-later", "MPL-2.0", "LGPL-2.1-only"]
NOT_OSI = ["CC0-1.0", "CC-BY-4.0", "WTFPL", "BUSL-1.1", "BSD-4-Clause"]


def override(license="MIT", reason="the author agreed"):
    return LicenseOverride(repo="a/b", path="x/SKILL.md", license=license, reason=reason)


@pytest.mark.parametrize(
    ("name", "allowed"),
    [("permissive", PERMISSIVE), ("any", PERMISSIVE), ("osi", PERMISSIVE + COPYLEFT)],
)
def test_policies(name, allowed):
    policy = policy_of(Settings(license_policy=name))
    assert list(filter(policy.allows, PERMISSIVE + COPYLEFT + NOT_OSI)) == allowed


@pytest.mark.parametrize(
    ("expression", "allowed"),
    [
        ("CC0-1.0", True),
        ("MIT", False),
        ("MIT OR ISC", True),
        ("MIT AND ISC", False),
        ("MIT OR GPL-3.0-only", False),
        ("Apache-2.0 WITH LLVM-exception", True),
        ("Apache-2.0 WITH LicenseRef-scancode-commons-clause", False),
    ],
)
def test_allowed_and_denied_ids(expression, allowed):
    policy = policy_of(Settings(allow_licenses=("cc0-1.0",), deny_licenses=("MIT",)))
    assert policy.allows(expression) == allowed


def test_an_override_may_coin_an_id():
    coined = "LicenseRef-example-permission"
    settings = Settings(allow_licenses=(coined,), license_overrides=(override(coined),))
    assert policy_of(settings).allows(coined)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"allow_licenses": ("Apache-2",)}, "'Apache-2' is not a known .* did you mean Apache-2.0"),
        ({"deny_licenses": ("LicenseRef-typo",)}, "'LicenseRef-typo' is not a known"),
        ({"allow_licenses": ("GPL-3.0",), "deny_licenses": ("GPL-3.0-only",)}, "both allowed and"),
        ({"license_overrides": (override("MTI"),)}, "a/b/x/SKILL.md: 'MTI' is not a known"),
        ({"license_overrides": (override("MIT AND"),)}, "not an SPDX expression"),
        ({"license_overrides": (override("MIT ISC"),)}, "not an SPDX expression"),
        ({"license_overrides": (override(""),)}, "not an SPDX expression"),
        ({"license_overrides": (override(reason=" "),)}, "needs a reason"),
        ({"license_overrides": (override(), override("ISC"))}, "has 2 licence overrides"),
    ],
)
def test_bad_policies_are_refused(settings, message):
    with pytest.raises(UsageError, match=message):
        check_policy(Settings(**settings))


def test_checking_a_policy_does_not_import_scancode():
    code = (
        "import sys; from skillmill.core.settings import Settings;"
        "from skillmill.rules.license.policy import check_policy;"
        "check_policy(Settings(allow_licenses=('CC0-1.0',))); print('licensedcode' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"


def test_reading_overrides(tmp_path):
    file = tmp_path / "overrides.yaml"
    file.write_text("- {repo: a/b, path: x/SKILL.md, license: MIT, reason: 2026-01-05}\n")
    assert read_overrides(file) == (override(reason="2026-01-05"),)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (None, "cannot read"),
        ("- [", "line 1: expected the node content"),
        ("- repo: a\n  repo: b", "line 2: repo is given twice"),
        ('- path: "skills\\charts"', "write a path with /"),
        ("- reason: He wrote: yes", "quote a value"),
        ("- reason: a\x1a", "control character U.001A"),
        ("repo: a/b", "must be a list"),
        ("- MIT", "line 1: expected a mapping"),
        ("- {repo: a/b, path: p, license: MIT}", "line 1: reason must be given"),
        ("- {repo: a/b, path: p, licence: MIT, reason: r}", "unknown key 'licence'"),
    ],
)
def test_bad_override_files(tmp_path, text, message):
    file = tmp_path / "overrides.yaml"
    if text:
        file.write_text(text)
    with pytest.raises(UsageError, match=message):
        read_overrides(file)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_overrides_from_a_web_page_or_windows(tmp_path, encoding):
    text = "- repo: a/b\n  path: x/SKILL.md\n  license: MIT\n  reason: René\xa0agreed\n"
    (tmp_path / "o.yaml").write_text(text.replace(" ", "\xa0"), encoding, newline="\r\n")
    assert read_overrides(tmp_path / "o.yaml") == (override(reason="René\xa0agreed"),)


SKILLS = [("a/b", f"{folder}SKILL.md") for folder in ("", "s/x/", "s/x/in/", "s/Y/", "s/y/")]


@pytest.mark.parametrize(
    ("repo", "path", "expected"),
    [
        ("a/b", "s/x", 1),
        ("A/B", ".\\s\\X\\skill.md", 1),
        ("https://github.com/a/b.git", "s/x/", 1),
        ("a/b", "https://github.com/a/b/blob/main/s/x/SKILL.md", 1),
        ("a/b", ".", 0),
        ("a/b", "s/y/SKILL.md", 4),
        ("a/b", "s/y", "fits 2 skills: spell it as a/b/s/Y/SKILL.md is"),
        ("a/b", "s/x/inn", "matches no skill; the nearest path is a/b/s/x/in/SKILL.md"),
        ("a/c", "s/x", "matches no skill; the nearest path is a/b/s/x/SKILL.md"),
    ],
)
def test_an_override_finds_one_skill_or_says_why_not(repo, path, expected):
    given = from_overrides([LicenseOverride(repo=repo, path=path, license="MIT", reason="r")])
    assert list(locate(given, SKILLS)) == [(given[0], expected)]
