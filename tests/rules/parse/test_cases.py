"""Faults that users of other skill loaders have reported, one byte-exact file each."""

import hashlib
import json
from pathlib import Path

import pytest

from skillmill.rules.filter.defects import find_defect
from skillmill.rules.parse.codes import Rejection
from skillmill.rules.parse.skill import parse_document

FOLDER = Path(__file__).parent / "cases"
CASES = [json.loads(line) for line in (FOLDER / "expected.jsonl").read_bytes().splitlines()]


def cases(outcome):
    chosen = [case for case in CASES if case["outcome"] == outcome]
    return pytest.mark.parametrize("case", chosen, ids=lambda case: case["id"])


def parse(case):
    data = (FOLDER / case["path"]).read_bytes()
    assert hashlib.sha256(data).hexdigest() == case["sha256"], "the checkout altered the file"
    return parse_document(data, case["path"], "cases")


@cases("read")
def test_reads_what_the_author_meant(case):
    document = parse(case)
    assert (document.name, document.description) == (case["name"], case["description"])
    assert {key: document.front_matter[key] for key in case["fields"]} == case["fields"]
    assert [text for text in case["body_contains"] if text not in document.body] == []
    if case["warn"]:
        assert document.spec_issues


@cases("reject")
def test_a_rejection_names_the_cause(case):
    try:
        detail = find_defect(parse(case)).detail
    except Rejection as rejection:
        detail = rejection.detail
    assert any(word in detail.lower() for word in case["cause_words"])
