"""Whatever the bytes, the parser returns clean text or raises `Rejection`."""

import dataclasses
import json
from pathlib import Path

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from skillmill.rules.filter.defects import find_defect
from skillmill.rules.parse.codes import Reason, Rejection
from skillmill.rules.parse.skill import parse_document

FILES = [path.read_bytes() for path in sorted(Path(__file__).parent.glob("cases/*/*/*.md"))]
SYNTAX = [
    *("name: ", "description: ", "tags: ", "license: ", "metadata:", "allowed-tools: ", "a b c: "),
    *("\n", "\n", "\n  ", "\n\n", "\n- ", "\t", "\r", "\x85", " ", "word", "结", "---", "..."),
    *("&a ", "*a", "<<: ", "? ", ": ", "!!binary ", "!", "%", "%YAML 1.1", " #", "# ", "|", ">-"),
    *(*"[]{}()\"',\\", r"\0", r"\u0000", r"\ud800", r"\udc00", r"\U00110000", "!<%ff> "),
]
EXAMPLES = settings(max_examples=400)


def texts(value):
    if isinstance(value, dict):
        value = list(value.items())
    if isinstance(value, list | tuple):
        return [text for item in value for text in texts(item)]
    return [] if value is None else [value]


def check(data):
    try:
        document = parse_document(data, "knots/SKILL.md", "ropes")
    except Rejection as rejection:
        refused = rejection
    else:
        assert document.name
        assert document.description
        assert json.loads(json.dumps(document.front_matter)) == document.front_matter
        for text in texts([*dataclasses.astuple(document), find_defect(document)]):
            assert b"\0" not in text.encode()
        return
    assert refused.reason in Reason
    assert refused.detail.encode()


@EXAMPLES
@given(st.sampled_from([b"", b"---\n", b"\xff\xfe", b"\xef\xbb\xbf"]), st.binary())
def test_any_bytes(start, data):
    check(start + data)


@EXAMPLES
@given(st.lists(st.sampled_from(SYNTAX), max_size=30).map("".join), st.booleans())
def test_any_jumble_of_yaml_syntax(jumble, described):
    check(f"---\n{'description: ' * described}{jumble}\n---\nBody".encode())


@EXAMPLES
@given(
    st.sampled_from(FILES),
    st.integers(0, 200),
    st.integers(0, 10),
    st.binary(max_size=4) | st.sampled_from(SYNTAX).map(str.encode),
)
def test_any_damage_to_a_file(data, at, cut, inserted):
    check(data[:at] + inserted + data[at + cut :])


@pytest.mark.parametrize("piece", sorted(set(SYNTAX)), ids=ascii)
def test_a_long_run_of_any_one_piece(piece):
    """A pattern that backtracks, or a quadratic loop, would hang on these."""
    run = piece * (20_000 // len(piece))
    for text in (run, f"---\ndescription: a: b {run}\n---\n", f"---\ndescription: a\n---\n{run}"):
        check(text.encode())


WORDS = st.text(st.characters(categories=["L", "N", "P", "S", "Zs"]), min_size=1, max_size=40)
VALUES = st.recursive(
    WORDS, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=3)
)


@given(WORDS.filter(str.strip), VALUES, st.booleans(), st.sampled_from([None, '"', "|", ">"]))
def test_what_a_yaml_library_writes_is_read_back_unrepaired(description, extra, unicode, style):
    fields = {"name": "knots", "description": f"Tie {description}", "extra": extra}
    text = yaml.safe_dump(fields, allow_unicode=unicode, default_style=style, width=30)
    document = parse_document(f"---\n{text}---\nBody".encode(), "knots/SKILL.md", "ropes")
    assert (document.front_matter, document.repairs) == (fields, ())
