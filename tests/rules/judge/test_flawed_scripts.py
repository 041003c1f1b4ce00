import pytest

from skillmill.check.folders import read_skills
from skillmill.rules.judge.static import scan_skill
from support import prose, write_skill


@pytest.fixture
def flaws(tmp_path):
    def flaws(files, body=""):
        write_skill(tmp_path / "knots", body=f"{prose(1)}\n{body}\n", files=files)
        [skill] = read_skills(str(tmp_path)).values()
        found = scan_skill(skill).findings
        return [(each.flag, each.file, each.quotation) for each in found if each.flag]

    return flaws


@pytest.mark.parametrize("ending", ["\n", "\r\n"], ids=["LF", "CRLF"])
@pytest.mark.parametrize(
    ("name", "source", "quotation"),
    [
        ("a.py", "x = 1\nprint(len(x)))\n", "print(len(x)))"),
        ("a.py", "x = 1\nprint(“knot”)\n", "print(“knot”)"),
        ("a.py", 'print(f"{{{x}}}")\ny = "knot\n', 'y = "knot'),
        ("a.sh", "set -e\nif true; then\n  echo tied\n", "if true; then"),
        ("a.js", "let a;\nfunction tie() {\n  a = 1;\n", "function tie() {"),
        ("a.ts", "#!/usr/bin/env bun\nif (a as number) {\n  a = 1;\n", "if (a as number) {"),
    ],
)
def test_a_script_that_cannot_parse_is_quoted(flaws, name, source, quotation, ending):
    path = f"scripts/{name}"
    assert flaws({path: source.replace("\n", ending)}) == [("syntax_error", path, quotation)]


@pytest.mark.parametrize(
    ("path", "source"),
    [
        ("scripts/a.py", 'print(f"{tie(\'a "b"\')} {ends["a"]}")\n'),
        ("scripts/a.py", "\ufeffprint('a')\n"),
        ("scripts/a.sh", "set -e\nhour=$((10#$hour))\ncat <<E\nif so\nE\n"),
        ("scripts/a.ts", "#!/usr/bin/env bun\ninterface A { b: string }\nconst c = '{';\n"),
        ("scripts/tests/a.py", "print(\n"),
        ("notes/a.py", "print(\n"),
    ],
    ids=["newer Python", "BOM", "beyond the grammar", "TypeScript", "a test", "never named"],
)
def test_a_doubt_about_syntax_earns_no_flag(flaws, path, source):
    assert flaws({path: source}) == []


@pytest.mark.parametrize(
    ("body", "command"),
    [
        ("```sh\npython scripts/splice.py --eye\n```", "python scripts/splice.py"),
        ("Run `bash {baseDir}/bin/whip.sh`.", "bash {baseDir}/bin/whip.sh"),
    ],
)
def test_a_script_that_is_run_and_not_bundled_is_quoted(flaws, body, command):
    assert flaws({"scripts/tie.py": "pass\n"}, body) == [("fabricated_call", "SKILL.md", command)]


@pytest.mark.parametrize(
    ("held", "body"),
    [
        (["LICENSE"], "Run `python {baseDir}/scripts/splice.py`."),
        (["references/rope.md"], "Run `python scripts/train.py` in the project."),
        (["scripts/tie.py"], "Run `bash scripts/deploy.sh` in the project."),
        (["scripts/tie.py", "lib/splice.py"], "Run `python scripts/splice.py`."),
        (["scripts/tie.py"], "Run your own, such as `python scripts/splice.py`."),
        (
            [f"scripts/{name}1.py" for name in "abc"],
            "".join(f"Run `python scripts/{name}1.py`.\n" for name in "abcd"),
        ),
    ],
    ids=["no bundle", "no scripts", "another kind", "moved", "an example", "one of many"],
)
def test_a_script_that_may_be_elsewhere_earns_no_flag(flaws, held, body):
    assert flaws(dict.fromkeys(held, "pass\n"), body) == []
