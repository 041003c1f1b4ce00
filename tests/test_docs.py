import ast
import json
import os
import re
import typing
from pathlib import Path

import pytest

import skillmill
from command_reference import commands_page, options_page
from skillmill.core import config, rubric
from skillmill.models.llm.messages import Cause
from skillmill.rules.license import verdicts
from skillmill.rules.parse import codes
from skillmill.rules.parse.fields import SpecIssue
from skillmill.sources.registry import load_sources
from skillmill.stages.emit.selection import check_condition

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
KINDS = {bool: "true or false", int: "a whole number", float: "a number", str: "text"}


@pytest.mark.parametrize(("name", "write"), [("cli", commands_page), ("options", options_page)])
def test_the_command_reference_is_current(name, write):
    page = ROOT / "docs" / f"{name}.md"
    if os.environ.get("UPDATE_DOCS"):
        page.write_text(write(), "utf-8")
    assert page.read_text("utf-8") == write()


def key_rows():
    for key, one in config.OPTIONS.items():
        takes = ", ".join(f"`{choice}`" for choice in one.choices) or KINDS[one.kind]
        if one.metavar and one.kind is str:
            takes = " or ".join(f"`{form}`" for form in one.metavar.split("|"))
        if one.most is not None:
            takes += f" from {one.least} to {one.most}"
        default = "" if one.default in (None, ()) else f"`{json.dumps(one.default)}`"
        yield f"| `{key}` | {'a list of ' * one.many}{takes} | {default} | {one.help} |\n"


def test_the_table_of_settings_is_current():
    page, heading = ROOT / "docs" / "settings.md", "| Meaning |\n|---|---|---|---|\n"
    expected = page.read_text("utf-8").partition(heading)[0] + heading + "".join(key_rows())
    if os.environ.get("UPDATE_DOCS"):
        page.write_text(expected, "utf-8")
    assert page.read_text("utf-8") == expected


def test_the_example_of_a_settings_file_is_valid(tmp_path):
    page = (ROOT / "docs" / "settings.md").read_text("utf-8")
    (tmp_path / "our-skills").mkdir()
    (tmp_path / "example.toml").write_text(re.search(r"```toml\n(.*?)```", page, re.DOTALL)[1])
    read = config.read_config(tmp_path / "example.toml")
    check_condition(read.settings.where)
    assert [one.first_party for one in load_sources(read.sources, None).sources] == [True, False]


def anchors(page):
    headings = re.findall(r"^#+ (.+)", page.read_text("utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    text = re.sub(r"```.*?```|`[^`]*`", "", page.read_text("utf-8"), flags=re.DOTALL)
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text("utf-8")
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []


def test_every_public_name_exists_and_is_documented():
    page = (ROOT / "docs" / "api.md").read_text("utf-8")
    for name in skillmill.__all__:
        assert getattr(skillmill, name).__doc__
        assert f"`{name}`" in page


def test_the_api_examples_run(tmp_path, monkeypatch):
    page = (ROOT / "docs" / "api.md").read_text("utf-8")
    monkeypatch.chdir(tmp_path)
    for example in re.findall(r"```python\n(.*?)```", page, re.DOTALL):
        exec(example, {"__name__": "__main__"})
    with skillmill.open_warehouse("corpus") as warehouse:
        assert warehouse.release == "0003"
        assert len(warehouse.arrow("FROM ledger WHERE reason = 'aggregator'")) > 0


def spelled_reasons():
    """Find the reason codes in the source: in any `Reason` enum, or written where they are used."""
    for path in (ROOT / "pipeline").rglob("*.py"):
        source = path.read_text("utf-8")
        for node in ast.walk(ast.parse(source)):
            if isinstance(node, ast.ClassDef) and node.name == "Reason":
                yield from (line.value.value for line in node.body if isinstance(line, ast.Assign))
        yield from re.findall(r'(?:refusal ?= ?|Drop|_wrong_size)\(\s*"(\w+)"', source)
        # A stage that drops rows writes its codes as Polars literals.
        if "stages" in path.parts and re.search(r"(?<![.\w])drop\(", source):
            yield from re.findall(r'pl\.lit\("(\w+)"\)', source)


def test_every_code_that_a_build_can_give_is_explained():
    spelled = set(spelled_reasons())
    # One code for each way of spelling them, so that the search cannot go blind unnoticed.
    assert {"test_fixture", "symlink", "same_body", "denied_copy"} <= spelled
    declared = {*codes.Reason, *codes.Repair, *SpecIssue, *verdicts.Reason}
    declared |= {*typing.get_args(rubric.Reason), *typing.get_args(Cause)}
    stages = ("parsing", "dedup", "judging", "llm", "licenses", "publishing", "rulings", "settings")
    stages += ("privacy",)
    text = "".join((ROOT / "docs" / f"{stage}.md").read_text("utf-8") for stage in stages)
    assert {code for code in spelled | declared if f"`{code}`" not in text} == set()


def test_every_warning_is_explained():
    source = "".join(path.read_text("utf-8") for path in (ROOT / "pipeline").rglob("*.py"))
    section = (ROOT / "docs" / "warehouse.md").read_text("utf-8").partition("## Warnings")[2]
    cells = re.findall(r"(?m)^\| (`.*?) \|", section.partition("\n## ")[0])
    explained = set(re.findall(r"\w+", " ".join(cells)))
    assert set(re.findall(r'progress\.warn\(\s*"(\w+)"', source)) == explained


def test_the_flags_in_the_pages_exist():
    known = set(re.findall(r"--[\w-]+", options_page() + " --help"))
    for page in PAGES:
        for command in re.findall(r"(?m)(?:^|`|\$ )skillmill ([^`\n]*)", page.read_text("utf-8")):
            assert set(re.findall(r"--\w[\w-]*", command.partition(" -- ")[0])) <= known, command
