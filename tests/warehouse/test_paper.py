"""The queries of `warehouse/paper/` give the counts that the manifest and plain Python do."""

import datetime
from collections import Counter
from pathlib import Path

import pytest

from skillmill import open_warehouse
from support import query

ROOT = Path(__file__).parents[2]
PAPER = {path.stem: path.read_text() for path in sorted(ROOT.glob("warehouse/paper/*.sql"))}


@pytest.fixture(scope="module")
def sample(sample_warehouse):
    with open_warehouse(sample_warehouse) as warehouse:
        yield lambda name: warehouse.polars(PAPER.get(name, f"FROM {name}"))


def test_the_notebook_shows_every_table():
    notebook = (ROOT / "notebooks/paper.ipynb").read_text()
    assert [name for name in PAPER if f'table(\\"{name}\\")' not in notebook] == []


def test_every_table_can_be_had_from_format_version_1():
    with open_warehouse(ROOT / "tests/formats/version-1") as warehouse:
        tables = {name: warehouse.polars(sql) for name, sql in PAPER.items()}
        assert tables["stages"]["remaining"][-1] == warehouse.manifest["funnel"]["released"]
    assert tables["lengths"]["from_chars"].is_null().all()


def test_the_funnel(sample):
    stages = sample("stages").filter(sample("stages")["removed"] > 0)
    assert stages["stage", "entered", "removed", "remaining"].rows() == [
        ("parse", 44, 3, 41),
        ("filter", 41, 7, 34),
        ("dedup", 34, 5, 29),
        ("judge", 29, 3, 26),
        ("license", 26, 4, 22),
    ]
    assert sample("drops")["skills"].sum() == 22
    assert sample("sources")["mechanism", "found", "released"].rows() == [("folder", 44, 22)]
    assert sample("licences")["skills", "released"].sum().row(0) == (34, 22)


def test_duplicates(sample):
    assert sample("duplicates").row(0) == ("this release", 34, 3, 2, 3 / 34, 2 / 34)
    sizes = Counter(Counter(sample("ledger")["cluster_id"].drop_nulls()).values())
    assert dict(sample("cluster_sizes")["members", "clusters"].rows()) == sizes


def test_a_length_is_in_the_band_that_starts_at_or_under_it(release, rewrite):
    lengths = [None, 0, 1, 1023, 1024, 2047]
    rewrite("ledger", lambda rows: [rows[0] | {"body_chars": length} for length in lengths])
    bands = {row["from_chars"]: row["skills"] for row in query(release, PAPER["lengths"])}
    assert bands == {None: 1, 0: 1, 1: 1, 512: 1, 1024: 2}


def test_a_floor_keeps_the_scores_that_reach_it(release, rewrite):
    scores = [0.0, 0.15, 0.349, 0.35, 0.55, 0.7, 0.95, 1.0]
    rewrite("skills", lambda rows: [rows[0] | {"quality_score": score} for score in scores])
    bands = query(release, PAPER["quality"])
    assert (len(bands), sum(band["skills"] for band in bands)) == (20, len(scores))
    for band in bands:
        assert band["share_kept"] == sum(it >= band["from_score"] for it in scores) / len(scores)


def test_scores_and_flags(sample):
    verdicts, skills = sample("verdicts"), sample("skills")
    safety = sample("facets").filter(facet="safety")
    assert dict(safety["score", "judged"].rows()) == Counter(verdicts["safety"])
    assert +Counter(dict(safety["score", "released"].rows())) == Counter(skills["safety"])
    raised = Counter(flag for flags in verdicts["flags"].drop_nulls() for flag in flags)
    assert dict(sample("flags")["flag", "raised"].rows()) == raised
    assert dict(sample("categories")["category", "skills"].rows()) == Counter(skills["category"])


def test_commits_are_counted_by_month(release, rewrite):
    days = {"commons": datetime.date(2026, 3, 1), "garage": datetime.date(2026, 3, 31)}
    rewrite("repositories", lambda rows: [r | {"commit_date": days.get(r["repo"])} for r in rows])
    found = sum(row["repo"] in days for row in query(release, "FROM ledger"))
    assert [tuple(row.values())[:3] for row in query(release, PAPER["commit_dates"])] == [
        (datetime.date(2026, 3, 1), 2, found),
        (None, 2, 44 - found),
    ]


def test_pairs_are_listed_in_the_order_of_the_methods(release, rewrite):
    counts = [("embedding", 0, 0, 0), ("minhash", 8, 2, 6), ("exact", 3, 3, 0)]
    columns = "method", "nominated", "accepted", "rejected"
    rewrite("dedup_pairs", lambda _: [dict(zip(columns, row, strict=True)) for row in counts])
    assert [tuple(row.values()) for row in query(release, PAPER["pairs"])] == [
        ("exact", 3, 3, 0, 1.0),
        ("minhash", 8, 2, 6, 0.25),
        ("embedding", 0, 0, 0, None),
    ]
