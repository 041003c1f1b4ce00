from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from skillmill.core.errors import UsageError
from skillmill.core.ruling_yaml import parse_rulings, revise
from skillmill.core.rulings import Ruling, by_content, pardons
from skillmill.core.text import one_line

HASH = "0" * 31 + "7"
KEEP = Ruling(repo="a/b", path="x/SKILL.md", kind="keep", value=HASH, reason="r", risk="suspect")
DROP = replace(KEEP, path="y/SKILL.md", kind="drop", risk=None)

BY_HAND = """\
# Ours.
  - repo: a/b   # the first
    path: one
    category: data
    reason: >
      Folded over
      two lines.

  # About the second.
  - {repo: a/b, path: two, drop: yes, reason: no}
  # The end."""


def written(*rulings):
    return revise("", "f", bool, rulings)


@settings(max_examples=60)
@given(st.text(min_size=1).map(one_line).filter(bool), st.text(min_size=1))
def test_any_reason_and_path_read_back_and_can_be_removed(reason, path):
    odd = replace(KEEP, reason=reason, path=f"{path}/SKILL.md", repo="1e3")
    text = written(odd, DROP)
    assert parse_rulings(text, "f") == (odd, DROP)
    assert revise(text, "f", odd.__eq__, ()) == written(DROP)


def test_a_change_leaves_the_rest_of_a_persons_file_alone():
    one, two = parse_rulings(BY_HAND, "f")
    assert (one.value, one.reason, two.reason) == ("DATA", "Folded over two lines.", "no")
    longer = revise(BY_HAND, "f", lambda _: False, [KEEP])
    assert longer.startswith(BY_HAND)
    assert parse_rulings(longer, "f") == (one, two, KEEP)
    assert revise(longer, "f", bool, ()) == "# Ours.\n  # About the second.\n  # The end.\n"


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ("keep: true", "line 2: keep must be the skill's content_hash"),
        ("drop: false", "line 2: drop must be true"),
        ("category: DTA", "line 2: category must be one of DEV"),
        ("distinct-from: x", r"unknown key 'distinct-from' \(is it distinct_from"),
        ("distinct_from: x", "must be the other skill's id"),
        ("drop: true, license: MIT", "exactly one of"),
        (f"keep: {HASH}, risk: high", "risk must be one of"),
        ("drop: [true]", "drop must be given, as text"),
        (f"keep: {HASH}", "lines 1 and 2: a/p has two rulings on whether it is released"),
    ],
)
def test_a_mistake_is_named_by_its_line(entry, message):
    text = "- {repo: a, path: p, reason: r, drop: true}\n- {repo: a, path: p, reason: r, %s}"
    with pytest.raises(UsageError, match=message):
        parse_rulings(text % entry, "f")


def test_an_entry_that_a_merge_repeated_counts_once():
    assert parse_rulings(written(KEEP, KEEP), "f") == (KEEP,)


def test_a_pardon_covers_the_files_and_the_risk_that_were_seen():
    assert pardons(KEEP, HASH, "suspect")
    assert not pardons(KEEP, HASH, "dangerous")
    assert not pardons(KEEP, "f" * 32, "suspect")
    assert not pardons(replace(KEEP, risk=None), HASH, "clear")


def test_of_two_rulings_on_the_same_files_the_drop_wins():
    assert by_content([KEEP, DROP]) == by_content([DROP, KEEP]) == {HASH: DROP}
