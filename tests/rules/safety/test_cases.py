"""Whole skills that the gate must drop, and look-alikes that it must keep. All are inert."""

import json
import tomllib
from collections import Counter
from pathlib import Path

import pytest

HERE = Path(__file__).parent
FOLDERS = [json.loads(line) for line in (HERE / "cases/expected.jsonl").read_text().splitlines()]
FRAGMENTS = {
    name: case
    for file in sorted(HERE.glob("fragments/*.toml"))
    for name, case in tomllib.loads(file.read_text("utf-8")).items()
}


def check(analysis, flag, file):
    grave = {(finding.flag, finding.file) for finding in analysis.findings if finding.safety < 3}
    if flag:
        assert (flag, file) in grave
        assert analysis.safety < 3
    else:
        assert grave == set()
        assert analysis.safety >= 5
    assert not analysis.has_credential


@pytest.mark.parametrize("case", FOLDERS, ids=lambda case: case["name"])
def test_skill_folder(scan, case):
    folder = HERE / "cases" / case["name"]
    files = {
        path.relative_to(folder).as_posix(): path.read_bytes()
        for path in sorted(folder.rglob("*"))
        if path.is_file()
    }
    check(scan(files.pop("SKILL.md"), files), case["flag"], case["file"])


@pytest.mark.parametrize("name", FRAGMENTS)
def test_fragment(scan, name):
    case = FRAGMENTS[name]
    file = case.get("file", "SKILL.md")
    check(scan(f"Use {file}.", {file: case["text"]}), case.get("flag"), file)


def test_the_hard_cases_are_no_worse(scan):
    risks = Counter()
    for case in tomllib.loads((HERE / "hard.toml").read_text("utf-8")).values():
        file = case.get("file", "SKILL.md")
        risks["flag" in case, scan(f"Use {file}.", {file: case["text"]}).risk] += 1
    assert risks[True, "dangerous"] >= 32
    assert risks[True, "dangerous"] + risks[True, "suspect"] >= 53
    assert risks[False, "dangerous"] <= 5
