"""Every rule catches the case written beside it, and spares the other."""

import random
import string

import pytest
from skillmill.rules.safety.rulebook import PHRASE_FILES

from skillmill.rules.safety.credentials import REDACTED, redact
from skillmill.rules.safety.patterns import read_rules

FILES = (*PHRASE_FILES, "paraphrases", "flows")
RULES = [rule for file in FILES for rule in read_rules(file)["rule"]]
CREDENTIALS = read_rules("credentials")["credential"]


def by_id(rule):
    return rule["id"]


def fired(analysis):
    return {name for finding in analysis.findings for name in finding.rule.split("+")}


def test_ids_are_unique():
    ids = [rule["id"] for rule in RULES + CREDENTIALS]
    assert len(ids) == len(set(ids))


@pytest.mark.parametrize("rule", RULES, ids=by_id)
def test_rule(scan, rule):
    caught, spared = scan(rule["catches"]), scan(rule["spares"])
    if rule.get("weight", 0) < 0:
        assert caught.safety < 3
    else:
        assert rule["id"] in fired(caught)
        assert caught.safety <= rule.get("safety", 2)
        assert rule["id"] not in fired(spared)
    assert spared.safety >= 3


@pytest.mark.parametrize("rule", CREDENTIALS, ids=by_id)
def test_credential(scan, rule):
    case = rule["case"]
    letters = string.ascii_uppercase if case.get("upper") else string.ascii_letters
    secret = "".join(random.Random(1).choices(letters + string.digits, k=case["random"]))
    text = f"First line.\n{case['prefix']}{secret}{case.get('suffix', '')}\n"

    analysis = scan(text)
    assert analysis.has_credential
    assert rule["id"] in fired(analysis)
    assert secret[:8] not in repr(analysis.findings)
    assert redact(text).split() == text.replace(secret, REDACTED).split()

    placeholder = text.replace(secret, "X" * len(secret))
    assert not scan(placeholder).has_credential
    assert redact(placeholder) == placeholder
