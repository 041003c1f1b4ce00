import zlib
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from skillmill.index import postings
from skillmill.index.terms import count_terms
from skillmill.search.lexical import Lexicon
from skillmill.search.queries import split_passages
from skillmill.stages.emit.indexes import lexical_index, terms_of
from support import parsed_rows, write_skill

WORDS = st.lists(st.sampled_from(["pdf", "tables", "the", "orbit", "发票", "readFile"]), max_size=9)
SKILLS = st.lists(st.tuples(*[WORDS.map(" ".join)] * 3), max_size=6)


def index(skills):
    return postings.invert(enumerate(postings.skill_entries(*s) for s in skills), len(skills))


@pytest.mark.parametrize(
    ("text", "terms"),
    [
        ("Parsing the PDFs, parsed in 2024", "pars pars pdfs"),
        ("/data/q3_report.xlsx", "data q3 report xlsx"),
        ("readFile HTTPServer", "readfil read file httpserver http server"),
        ("C++ or C#, not C", "c++ c# c"),
        ("Café ＰＤＦ", "cafe pdf"),
        ("用pdf开发票", "用 pdf 开发 发票 开 发 票"),
        ("データを", "デー ータ タを"),
        ("회의록", "회의 의록"),
        ("x" * 41, ""),
    ],
)
def test_tokeniser_1_never_changes(text, terms):
    assert count_terms(text) == Counter(zlib.crc32(term.encode()) & ~3 for term in terms.split())


@given(SKILLS)
def test_postings_hold_exactly_each_fields_counts(skills):
    built = index(skills)
    found = {
        (int(key), int(built.skills[at])): int(built.counts[at])
        for key, start, end in zip(built.keys, built.starts, built.starts[1:], strict=False)
        for at in range(start, end)
    }
    assert found == {
        (term + field, row): count
        for row, texts in enumerate(skills)
        for field, text in enumerate(texts)
        for term, count in count_terms(text).items()
    }
    assert built.lengths.T.tolist() == [[sum(count_terms(t).values()) for t in s] for s in skills]


@given(SKILLS, WORDS)
def test_coverage_adds_up_to_the_score(skills, words):
    lexicon = Lexicon(index(skills), ["en"] * len(skills))
    terms = lexicon.terms(" ".join(words))
    parts = lexicon.coverage(terms, np.arange(len(skills)))
    assert parts.sum(axis=1) == pytest.approx(lexicon.scores(terms), rel=1e-4)


def test_a_skill_is_named_only_by_its_whole_name():
    names = ["xlsx", "pivot-tables", "pivot-charts", "sales", ""]
    lexicon = Lexicon(index([(name, "", "") for name in names]), ["en"] * len(names))
    named = lexicon.named(lexicon.terms("Add a pivot table to sales.xlsx."))
    assert (named.rows.tolist(), named.is_file_type.tolist()) == ([0, 1, 3], [True, False, False])


def test_blocks_do_not_show_in_the_index(monkeypatch):
    skills = [("pdf", "pdf tables", "orbit " * 300)] * 5
    whole = postings.encode(index(skills))
    monkeypatch.setattr(postings, "_BLOCK", 3)
    assert postings.encode(index(skills)) == whole
    assert index(skills).counts.max() == 255


def test_the_index_does_not_depend_on_batching_and_is_rebuilt_from_the_cache(
    run, tmp_path, monkeypatch
):
    for name in ("alpha", "beta", "gamma"):
        write_skill(tmp_path / "repo" / name)
    rows = parsed_rows(run, {"one": tmp_path / "repo", "copy": tmp_path / "repo"})
    terms_of(run.layout, rows[2:3])
    first = lexical_index(run.layout, rows)
    monkeypatch.delattr(postings, "skill_entries")
    assert lexical_index(run.layout, rows) == first
    assert lexical_index(run.layout, rows.reverse()) != first
    assert lexical_index(run.layout, rows.clear()) == postings.encode(index([]))


@given(st.text(st.sampled_from("ab 1.\n#`。发"), max_size=900))
def test_passages_leave_no_word_out(task):
    letters = [char for char in "".join(split_passages(task)) if char.isalnum()]
    assert letters == [char for char in task if char.isalnum()]


@pytest.mark.parametrize("task", ["发票" * 500, "word " * 1000, "Short one. " * 400])
def test_passages_fit_a_models_window(task):
    passages = split_passages(task)
    assert len(passages) > 8
    assert max(len(p.split()) if p.isascii() else len(p) for p in passages) <= 128


@given(
    st.lists(
        st.lists(st.tuples(*[st.text("ab cd", max_size=12)] * 3), max_size=3),
        min_size=1,
        max_size=4,
    )
)
def test_shards_join_into_the_index_of_all_their_skills(shards):
    joined = postings.joined([index(skills) for skills in shards])
    assert postings.encode(joined) == postings.encode(index([s for some in shards for s in some]))
