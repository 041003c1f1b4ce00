import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from skillmill.core.deny_list import parse_entry, read_deny_file
from skillmill.core.errors import UsageError

SHA256 = "0123456789abcdef" * 4


@pytest.mark.parametrize(
    "line",
    [
        "path: acme\\kit\\skills\\café",
        '"acme/kit/skills/café"',
        "- acme/kit/skills/café  # asked on Monday",
        "2. `./Acme/kit//skills/CAFÉ/`,",
        "- path:\xa0“acme/kit/skills/café” # it's theirs",
        "'path: acme/kit/skills/café'",
        unicodedata.normalize("NFD", "acme/kit/skills/café\u200b"),
        "https://github.com/acme/kit/tree/main/skills/caf%C3%A9?tab=readme#usage",
        "* [café](https://www.github.com/Acme/kit/blob/v1/skills/café)",
        "<https://raw.githubusercontent.com/acme/kit/refs/heads/main/skills/café>",
    ],
)
def test_a_path_is_read_as_people_type_it(line):
    assert parse_entry(line).readings == ("acme/kit/skills/café",)


@pytest.mark.parametrize(
    ("line", "readings"),
    [
        ("https://github.com/Acme/kit.git", ["acme/kit"]),
        ("git@github.com:acme/kit.git", ["acme/kit"]),
        ("repo https://git.example.org/acme/kit.git", ["git.example.org/acme/kit"]),
        ("content-tools/kit", ["content-tools/kit"]),
        ("kit/c#/lint", ["kit/c#/lint"]),
        ('"kit/top # 10" # a list', ["kit/top # 10"]),
        ("kit/notes #2", ["kit/notes #2", "kit/notes"]),
        (f"{SHA256.upper()}  skills/x/SKILL.md", [SHA256]),
        (f'- content: "sha256:{SHA256}" #NOTICE', [SHA256]),
    ],
)
def test_other_entries(line, readings):
    entry = parse_entry(line)
    assert list(entry.readings) == readings
    assert parse_entry(entry.text) == entry


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("newline", ["\r\n", "\r"])
def test_a_file_from_any_editor(tmp_path, encoding, newline):
    (tmp_path / "deny").write_text("# Monday\nkit/café\n\nkit/b\n", encoding, newline=newline)
    assert read_deny_file(tmp_path / "deny") == ("kit/café", "kit/b")


@given(st.lists(st.sampled_from([*"a/\\ #\"'-:.", "path", "http://", "github.com/"])).map("".join))
def test_no_line_is_read_as_denying_everything(line):
    try:
        readings = parse_entry(line).readings
    except UsageError:
        return
    assert readings
    assert all(readings)


def test_a_file_copied_from_a_page_or_a_terminal(tmp_path):
    (tmp_path / "deny").write_text("```text\n\x1b[32mkit/a\x1b[0m  # Monday\n```\n")
    assert read_deny_file(tmp_path / "deny") == ("kit/a",)


def test_an_empty_file_is_warned_of(tmp_path, capsys):
    (tmp_path / "deny").touch()
    assert read_deny_file(tmp_path / "deny") == ()
    assert "has no entries" in capsys.readouterr().err
