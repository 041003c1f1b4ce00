import math
from collections import Counter
from itertools import combinations

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from skillmill.deliver.split.families import find_families, name_key
from skillmill.deliver.split.sides import LARGEST_HELD_OUT, Plan, assign

EVEN = {"validation": 0.3, "test": 0.3}
# A skill is its name, its body, its repository, and its meaning as an angle in degrees.
SKILL = st.tuples(st.integers(0, 30), st.integers(0, 60), st.integers(0, 5), st.integers(0, 359))
CORPUS = st.lists(SKILL, max_size=20, unique=True)
NEAR = math.cos(math.radians(4.5))


def split(skills, plan, leaking=()):
    rows = [(repr(skill), *map(str, skill[:3])) for skill in skills]
    columns = dict.fromkeys(("skill_id", "name", "body_hash", "repo"), pl.String)
    frame = pl.DataFrame(rows, columns, orient="row")
    angles = np.radians([skill[3] for skill in skills])
    vectors = np.column_stack((np.cos(angles), np.sin(angles))).astype(np.float32)
    frame = frame.with_columns(find_families(frame, vectors, plan.cosine))
    return dict(zip(skills, assign(frame, plan, leaking).to_dicts(), strict=True))


def related(one, other):
    degrees = abs(one[3] - other[3])
    return one[0] == other[0] or one[1] == other[1] or min(degrees, 360 - degrees) < 4.5


def family_of(skill, skills):
    family = {skill}
    while more := {it for it in skills if any(related(it, own) for own in family)} - family:
        family |= more
    return family


@settings(max_examples=40)
@given(CORPUS, st.booleans())
def test_no_family_and_if_asked_no_repository_is_on_two_sides(skills, by_repo):
    rows = split(skills, Plan(**EVEN, cosine=NEAR, by_repo=by_repo))
    for one, other in combinations(skills, 2):
        together = other in family_of(one, skills)
        assert (rows[one]["family"] == rows[other]["family"]) == together
        if together or (by_repo and one[2] == other[2]):
            assert len({rows[one]["split"], rows[other]["split"]} - {"withheld"}) <= 1
    assert by_repo or not any(row["reason"] for row in rows.values())


@settings(max_examples=40)
@given(CORPUS, st.booleans(), st.randoms(use_true_random=False))
def test_a_skill_keeps_its_side_unless_its_family_changed(skills, by_repo, chance):
    plan = Plan(**EVEN, cosine=NEAR, by_repo=by_repo)
    old, new = (chance.sample(skills, len(skills) * 4 // 5) for _ in range(2))
    before, after = split(old, plan), split(new, plan)
    for skill in set(old) & set(new):
        if family_of(skill, old) == family_of(skill, new):
            assert before[skill] == after[skill]


@pytest.mark.parametrize("name", ["Code Review", "code_review", "CodeReview", "ｃｏｄｅ－review"])
def test_a_namesake_may_be_spelt_otherwise(name):
    assert name_key(name) == name_key("code-review") != name_key("code-reviewer")
    assert name_key("周报") != name_key("月报")


def test_a_chain_of_thousands_is_one_family():
    count = 3000
    angles = np.random.default_rng(0).permutation(np.linspace(0, 3, count))
    vectors = np.column_stack((np.cos(angles), np.sin(angles))).astype(np.float32)
    keys = list(map(str, range(count)))
    skills = pl.DataFrame({"name": keys, "body_hash": keys})
    assert find_families(skills, vectors, 0.9999).n_unique() == 1


def test_the_shares_are_met_and_each_set_is_resized_alone():
    def sides(plan):
        return [plan.draw(str(key)) for key in range(10_000)]

    def members(side, plan):
        return {key for key, drawn in enumerate(sides(plan)) if drawn == side}

    counts = Counter(sides(Plan(validation=0.05, test=0.2)))
    assert counts == pytest.approx({"train": 7500, "validation": 500, "test": 2000}, abs=120)
    assert members("test", Plan()) == members("test", Plan(validation=0))
    assert members("validation", Plan()) == members("validation", Plan(test=0.3))
    assert members("test", Plan()) < members("test", Plan(test=0.2))
    assert members("test", Plan()) != members("test", Plan(seed=1))


def test_sides_are_the_same_in_every_version():
    rows = split(
        [("pdf", 0, "a/b", 0), ("xlsx", 1, "a/b", 90), ("docx", 2, "a/b", 180)], Plan(**EVEN)
    )
    assert [(row["family"], row["split"]) for row in rows.values()] == [
        ("2a7a07d52a8b1204", "validation"),
        ("fccfda23b0cda979", "test"),
        ("9e9f17582fcdec96", "train"),
    ]


@pytest.mark.parametrize(
    ("size", "side"), [(LARGEST_HELD_OUT, "test"), (LARGEST_HELD_OUT + 1, "train")]
)
def test_a_large_family_is_never_held_out(size, side):
    rows = split([("one", body, 0, 0) for body in range(size)], Plan(validation=0, test=0.999))
    assert {row["split"] for row in rows.values()} == {side}


def test_a_family_in_several_repositories_stays_on_the_first_side():
    plan = Plan(**EVEN, by_repo=True)
    repo = {plan.draw(str(number)): number for number in range(50)}
    skills = [
        ("everywhere", 0, repo["train"], 0),
        ("everywhere", 1, repo["validation"], 0),
        ("everywhere", 2, repo["test"], 0),
        ("held out", 3, repo["validation"], 90),
        ("held out", 4, repo["test"], 90),
        ("alone", 5, repo["test"], 180),
    ]
    gone = "withheld", "family_elsewhere"
    assert [(row["split"], row["reason"]) for row in split(skills, plan).values()] == [
        *(("train", None), gone, gone),
        *(("validation", None), gone),
        ("test", None),
    ]
