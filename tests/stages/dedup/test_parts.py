import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from skillmill.core import words
from skillmill.index import vectors
from skillmill.models.llm.messages import prompt_tokens
from skillmill.rules.parse.skill import body_hash
from skillmill.stages.dedup import candidates, clusters, rarity, sketches
from skillmill.stages.dedup.borderline import question
from skillmill.stages.dedup.columns import matrix, width_of
from skillmill.stages.dedup.model import Features, measure, shipped_model
from skillmill.stages.dedup.rarity import Rarity
from skillmill.stages.dedup.texts import assemble
from support import prose


def sketched(*skills):
    keys = [str(n) for n in range(len(skills))]
    table = pl.DataFrame(sketches.sketch_all(keys, [(*skill, None) for skill in skills]))
    nowhere, number = pl.lit([], pl.List(pl.Int64)), pl.int_range(pl.len())
    return table.with_columns(
        text=number,
        body=number,
        at=0,
        homes=nowhere,
        name_homes=nowhere,
        holds=pl.lit(None, pl.Binary),
    )


def texts_of(*skills):
    """Each name's first skill counts toward what is common, as in a build."""
    texts = sketched(*skills)
    counted = texts.unique("name_key", keep="first")
    common = rarity.common_shingles(rarity.uses_of(counted)["use"])
    return assemble(texts, texts[["text"]], Rarity.of(rarity.words_of(counted), common))


@pytest.mark.parametrize(
    ("other", "same"),
    [
        ("if café:\r\n    go()\r\n", True),
        ("\nif café:  \n\n\n    go()", True),
        ("if cafe\u0301:\n    go()", True),
        ("if café:\ngo()", False),
        ("if café:\n\tgo()", False),
        ("if Café:\n    go()", False),
        ("if café:\n    go(1)", False),
    ],
)
def test_the_fingerprint_ignores_only_what_editors_change(other, same):
    assert (body_hash(other) == body_hash("if café:\n    go()")) == same


def test_words_split_at_punctuation_and_at_every_unspaced_character():
    text = "run_it v2, naïve हिन्दी 中文api です 한글"
    expected = ["run", "it", "v2", "naïve", "हिन्दी", "中", "文", "api", "で", "す", "한", "글"]
    found = words.split(text)
    assert found.hashes.tolist() == [words.split(word).hashes.item() for word in expected]
    assert found.starts.tolist() == [text.index(word) for word in expected]
    assert len(set(found.hashes.tolist())) == len(expected)


@pytest.mark.parametrize("jaccard", [0.1, 0.3, 0.5, 0.8])
def test_bands_agree_as_often_as_minhash_predicts(jaccard):
    shared = round(600 * 2 * jaccard / (1 + jaccard))
    bodies = [
        " ".join(f"p{pair}w{n}" for n in range(start, start + 603))
        for pair in range(50)
        for start in (0, 600 - shared)
    ]
    column = sketched(*(("", "", body) for body in bodies))["bands"]
    bands = matrix(column, np.uint32, width_of(column, np.uint32))
    expected = jaccard**3
    assert (bands[::2] == bands[1::2]).mean() == pytest.approx(expected, rel=0.15, abs=0.005)


def test_containment_is_estimated_from_samples_of_long_bodies():
    short, long = (" ".join(f"w{n}" for n in span) for span in (range(2000), range(1000, 6000)))
    found = measure(texts_of(("a", "", short), ("b", "", long)), np.array([[0, 1]]))
    assert np.exp(3 * found.containment[0]) == pytest.approx(0.5, abs=0.1)


def test_text_under_many_names_is_discounted_and_under_one_name_is_not():
    def boilerplate(names):
        skills = ((name, "", prose(n, 48) + prose("footer")) for n, name in enumerate(names))
        return measure(texts_of(*skills), np.array([[0, 1]])).boilerplate[0]

    assert boilerplate(f"name{n}" for n in range(100)) > 0.4
    assert boilerplate(["one-name"] * 100) == pytest.approx(0)


SKILL = st.tuples(*[st.text("ab1 #`\n中\u0301İ") | st.text()] * 3)


@given(SKILL, SKILL)
def test_features_are_finite_and_symmetric(a, b):
    found = np.array(measure(texts_of(a, b), np.array([[0, 1], [1, 0]])))
    assert np.isfinite(found).all()
    assert found[:, 0] == pytest.approx(found[:, 1])


def test_the_shipped_model_weighs_every_feature():
    assert tuple(shipped_model().weights) == Features._fields


def test_a_template_family_nominates_a_linear_number_of_pairs():
    body = prose("template", 240)
    texts = sketched(*((f"s{n}", "One description.", f"s{n} {body} s{n}") for n in range(1000)))
    found = candidates.pairs(pl.concat(candidates.keys(texts)), pl.concat(candidates.probes(texts)))
    assert 999 <= len(candidates.worth_comparing(found)) < 3000


@given(st.sets(st.tuples(st.integers(0, 39), st.integers(0, 39)), max_size=80))
def test_every_member_is_verified_against_a_centre_that_is_its_own(links):
    alike = np.zeros((40, 40))
    for a, b in links:
        alike[a, b] = alike[b, a] = 0.9
    nominated = clusters.distinct(np.array(list(links), np.intp).reshape(-1, 2))
    centre, score = clusters.stars(
        40, nominated, alike[*nominated.T], lambda pairs: alike[*pairs.T], 0.5
    )
    members = np.flatnonzero(centre != np.arange(40))
    assert (centre[centre] == centre).all()
    assert (alike[members, centre[members]] == 0.9).all()
    assert (score[members] == 0.9).all()
    alone = np.bincount(centre, minlength=40) == 1
    assert not alone[nominated].all(axis=1).any()


def test_a_long_chain_costs_a_linear_number_of_comparisons():
    compared = []

    def adjacent(pairs):
        compared.append(len(pairs))
        return (abs(pairs[:, 0] - pairs[:, 1]) == 1).astype(float)

    chain = np.column_stack((np.arange(4999), np.arange(1, 5000)))
    centre, _ = clusters.stars(5000, chain, adjacent(chain), adjacent, 0.5)
    assert abs(centre - np.arange(5000)).max() == 1
    assert len(set(centre)) <= 2500
    assert sum(compared) < 10 * 5000


@pytest.mark.parametrize("filler", ["word ", "漢", "\x1b"])
def test_a_question_fits_the_smallest_context_and_hides_credentials(filler):
    secret = "ghp" + "_" + "aB3dE9fG1hJ7kL5mN2pQ8rS4tU6vW0xYz1Ab"
    a, b = ((name, filler * 900, f"{name} {secret}\n{filler * 9000}{name}") for name in "ab")
    request = question(a, b, 2048)
    assert request == question(b, a, 2048)
    assert prompt_tokens(request) + request.max_tokens <= 2048
    assert secret not in request.messages[1]["content"]


def unit_vectors(count):
    drawn = np.random.default_rng(0).normal(size=(count, 32)).astype(np.float32)
    return drawn / np.linalg.norm(drawn, axis=1, keepdims=True)


@pytest.mark.parametrize("count", [0, 1, 300, 3000])
def test_an_index_is_reproducible_and_survives_serialisation(count, monkeypatch):
    monkeypatch.setattr(vectors, "EXACT_UP_TO", 1000)
    data = vectors.serialize(vectors.build_index(unit_vectors(count), "cpu"))
    assert data == vectors.serialize(vectors.build_index(unit_vectors(count), "auto"))
    found = vectors.deserialize(data).search(unit_vectors(2), 1)[1].ravel()
    assert found.tolist() == {0: [-1, -1], 1: [0, 0]}.get(count, [0, 1])


def test_approximate_neighbours_find_near_copies():
    originals = unit_vectors(vectors.ALL_PAIRS_UP_TO)
    copies = originals[:500] + 0.3 * originals[-500:]
    found = vectors.neighbours(np.vstack([originals, copies]), 2)[1][-500:]
    assert (found == np.arange(500)[:, None]).any(axis=1).mean() > 0.97
