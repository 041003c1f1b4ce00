"""A program written against a release keeps working.

Each folder here is named after a released commit. It holds that release's surface, as `record.py`
recorded it, and the Python examples of its manual. Never edit one: add a folder for each release.
"""

import json
import re
from pathlib import Path

import pytest

from promises import surface
from support import query

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("*/surface.json"))
each_release = pytest.mark.parametrize("released", RELEASES, ids=lambda folder: folder.name)


def breaks(then, now, path=()):
    """Yield what a caller of `then` would trip over in `now`. Optional additions are fine."""
    if not isinstance(then, dict):
        if then != now and (path[-1], now) != ("required", False):
            yield f"{' > '.join(path)} was {then!r} and is {now!r}"
        return
    for key in then:
        if key in now:
            yield from breaks(then[key], now[key], (*path, key))
        else:
            yield f"{' > '.join((*path, key))} is gone"
    for key in now.keys() - then.keys():
        if isinstance(now[key], dict) and now[key].get("required") is True:
            yield f"{' > '.join((*path, key))} is new and required"


def test_a_removal_a_change_and_a_new_demand_are_breaks_and_an_option_is_not():
    demand, option = {"required": True}, {"required": False}
    then = {"f": {"a": {"default": "1"}, "b": {}, "x": demand, "y": option}}
    now = {
        "f": {"a": {"default": "2"}, "c": demand, "d": option, "x": option, "y": demand},
        "g": {},
    }
    assert list(breaks(then, now)) == [
        "f > a > default was '1' and is '2'",
        "f > b is gone",
        "f > y > required was False and is True",
        "f > c is new and required",
    ]


@each_release
def test_its_commands_flags_names_views_and_tools_are_all_there(released, sample_warehouse):
    then = json.loads((released / "surface.json").read_text("utf-8"))
    assert list(breaks(then, surface.describe(sample_warehouse))) == []


@each_release
def test_the_examples_of_its_manual_run(released, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    page = (released / "examples.md").read_text("utf-8")
    for example in re.findall(r"```python\n(.*?)```", page, re.DOTALL):
        exec(example, {"__name__": "__main__"})

    printed = capsys.readouterr().out
    assert re.search(r"^\d+ of 44 released$", printed, re.MULTILINE)
    assert len(re.findall(r"^\S+ [0-9a-f]{16} [\w-]+$", printed, re.MULTILINE)) == 5  # the search
    own_step = query(
        "corpus", "SELECT DISTINCT tier FROM ledger WHERE reason IN ('mirror', 'aggregator')"
    )
    assert own_step == [{"tier": "aggregator"}]
