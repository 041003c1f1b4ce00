import re
from pathlib import Path

import pytest

from skillmill.rules.safety import languages
from skillmill.rules.safety.deeds import Code, Deed
from skillmill.rules.safety.programs import flow

CASES = re.findall(
    r"(?ms)^== ([\w-]+): (.*?)\n(.*?)(?=^== |\Z)", Path(__file__).with_name("cases.txt").read_text()
)


def examine(bundle):
    files = re.findall(r"(?ms)^-- (\S+)\n(.*?)(?=^-- |\Z)", bundle)
    codes = [Code(name, 1, languages.of_file(name, text), text, "script") for name, text in files]
    return list(flow.examine(codes))


def gravest(found):
    rules = [each.rule for each in found if isinstance(each, Deed)]
    return min(rules, key=lambda rule: rule.safety).id if rules else "nothing"


@pytest.mark.parametrize(("rule", "title", "bundle"), CASES, ids=[case[1] for case in CASES])
def test_the_gravest_deed(rule, title, bundle):
    assert gravest(examine(bundle)) == rule
