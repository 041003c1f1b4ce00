"""Filters and a judge of the user's own, on rows that are ready to be judged."""

import sys
import threading
import types
from dataclasses import replace

import polars as pl
import pytest

from judge_fixtures import DANGEROUS, SUSPECT
from skillmill import Opinion, Plugin, RunError, Settings, UsageError
from skillmill.stages.filter.plugins import filter_rows
from skillmill.stages.judge.steps import judge_embedded
from skillmill.stages.shared.plugins import packed


def using(run, **settings):
    return replace(run, settings=Settings(**settings))


def test_a_filter_sees_the_whole_folder_and_names_itself_in_the_ledger(run, rows_of):
    rows = rows_of({"a": {"files": {"notes/x.txt": "fern"}, "owner": "ops"}, "b": {}})

    def no_ferns(skill):
        if b"fern" not in skill.files.get("notes/x.txt", b""):
            return None
        return f"{skill.name} of\n{skill.front_matter['owner']} has {sorted(skill.files)}"

    rows = filter_rows(using(run, filters=[no_ferns, lambda skill: "second"]), rows)
    assert rows["stage", "reason", "detail"].rows() == [
        ("filter", "plugin:no_ferns", "a of ops has ['SKILL.md', 'notes/x.txt']"),
        ("filter", "plugin:lambda", "second"),
    ]


def test_a_filter_spares_what_a_ruling_keeps(run, rows_of):
    rows = rows_of({"a": {}, "b": {}}).with_columns(kept=pl.col("name") == "a")
    rows = filter_rows(using(run, filters=lambda skill: "no"), rows)
    assert rows["stage"].to_list() == [None, "filter"]


def test_answers_are_cached_under_the_version_even_when_a_later_one_fails(run, rows_of):
    rows, asked = rows_of({"a": {}, "b": {}}), []

    def counting(skill):
        asked.append(skill.name)
        assert asked != ["a", "b"]

    with pytest.raises(RunError):
        filter_rows(using(run, filters=Plugin(counting, version="1")), rows)
    for version in ("1", "1", "2", None, None):
        filter_rows(using(run, filters=Plugin(counting, version=version)), rows)
    assert "".join(asked) == "ab" + "b" + "" + "ab" * 3


@pytest.mark.parametrize(
    ("function", "kind", "cause"),
    [
        (lambda s: s.files["x"], RunError, r"KeyError in <lambda>, line \d+: 'x'"),
        (lambda s: sys.exit("a\n\x1bb"), RunError, r"SystemExit in .*: a \\x1bb"),
        (lambda: None, RunError, "TypeError: .* takes 0 positional arguments but 1 was given"),
        (lambda s: True, UsageError, "it must return None to keep a skill, .*, not True"),
        (lambda s: "", UsageError, "it must return None to keep a skill, .*, not ''"),
    ],
)
def test_a_failure_is_one_line_with_the_filter_and_the_skill(run, rows_of, function, kind, cause):
    settings = packed(Settings(filters=Plugin(function, name="mine")))
    with pytest.raises(kind, match=f"^the filter mine failed on repo/a/SKILL.md: {cause}$"):
        filter_rows(replace(run, settings=settings), rows_of({"a": {}}))


def test_a_function_that_cannot_travel_is_refused(run, rows_of, monkeypatch):
    lock = threading.Lock()
    with pytest.raises(UsageError, match="the judge lambda cannot be sent to the workers"):
        packed(Settings(judge=lambda skill: lock))

    monkeypatch.setitem(sys.modules, "only_here", module := types.ModuleType("only_here"))
    exec("def check(skill): pass", vars(module))
    settings = packed(Settings(filters=module.check))
    del sys.modules["only_here"]
    with pytest.raises(UsageError, match=r"a worker cannot import it .*'only_here'"):
        filter_rows(replace(run, settings=settings), rows_of({"a": {}}))


def test_a_judge_decides_what_it_states_and_no_more(run, rows_of):
    rows = rows_of({"a": {"tags": "mine"}})
    opinion = Opinion(category="COMMS", utility=10, tags=["House Style"])
    stock = judge_embedded(run, rows).row(0, named=True)
    own = judge_embedded(using(run, judge=lambda skill: opinion), rows).row(0, named=True)
    stated = {"category": "COMMS", "utility": 10, "tags": ["mine", "house-style"]}
    assert own == stock | stated | {"judge": "plugin:lambda"}


def test_a_judge_cannot_lift_a_drop_a_doubt_or_a_cap(run, rows_of):
    rows = rows_of({"a": DANGEROUS, "b": SUSPECT, "c": {"description": "TODO: say what it does"}})

    def generous(skill):
        assert skill.name != "a"
        return Opinion(utility=10, safety=10)

    stock, own = (judge_embedded(each, rows) for each in (run, using(run, judge=generous)))
    safety = ["stage", "reason", "risk", "safety", "flags", "findings"]
    assert own[safety].equals(stock[safety])
    assert own["risk"][:2].to_list() == ["dangerous", "suspect"]
    assert own["utility"][1:].to_list() == [10, 4]


def test_a_judge_can_drop_a_skill_and_the_next_member_stands_in(run, rows_of):
    def wary(skill):
        return Opinion(safety=1 if skill.name == "first" else None)

    rows = judge_embedded(using(run, judge=wary), rows_of({"a/first": {}, "a/second": {}}))
    assert rows["reason", "detail", "judge"].rows() == [
        ("low_safety", "safety 1: plugin:wary at SKILL.md:1", "plugin:wary"),
        (None, None, "plugin:wary"),
    ]


@pytest.mark.parametrize(
    ("function", "cause"),
    [
        (lambda skill: Opinion(category="COOKING"), "category must be one of .*, not 'COOKING'"),
        (lambda skill: {"utility": 7}, "it must return a skillmill.Opinion, not {'utility': 7}"),
    ],
)
def test_an_opinion_outside_the_schema_is_refused(run, rows_of, function, cause):
    with pytest.raises(UsageError, match=f"^the judge lambda failed on repo/a/SKILL.md: {cause}$"):
        judge_embedded(using(run, judge=function), rows_of({"a": {}}))
