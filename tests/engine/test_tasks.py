import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from skillmill import RunError
from skillmill.engine import tasks
from skillmill.engine.parcels import hashed
from skillmill.engine.rows import from_dicts
from skillmill.engine.run import Run, sized
from skillmill.engine.steps import FIRST, Gather, Sent, Shuffle
from skillmill.warehouse.layout import Layout


def send_names(run, *, rows):
    yield Sent("names", rows["skill_id", "name", "home"], hashed("name"))


def count_namesakes(run, *, names):
    yield Sent("names", names.with_columns(copies=pl.len().over("name")), pl.col("home"))
    yield Sent("distinct", names.select(pl.col("name").n_unique()), FIRST)


def add_up(run, *, distinct):
    yield Sent("distinct", distinct.sum(), "all")


def record(run, *, rows, names, distinct):
    counted = rows.update(names["skill_id", "copies"], on="skill_id")
    yield Sent("rows", counted.with_columns(rank=distinct.item()))


STEPS = [
    Shuffle("dedup: send", send_names),
    Shuffle("dedup: count", count_namesakes),
    Gather("dedup: add up", add_up),
    Shuffle("dedup: record", record),
]


def rows_named(names):
    return from_dicts(
        {"skill_id": str(at), "repo": "r", "path": f"{at:03}", "name": name, "home": at // 3}
        for at, name in enumerate(names)
    )


@settings(max_examples=20)
@given(st.lists(st.sampled_from("abcdef"), max_size=20), st.integers(1, 7))
def test_any_number_of_partitions_gives_the_same_rows(names, partitions):
    run = Run(layout=Layout("/nowhere"), partitions=partitions)
    done = tasks.apply(run, STEPS, rows_named(names))
    assert done["copies", "rank"].rows() == [(names.count(n), len(set(names))) for n in names]


def test_what_is_spilled_is_deleted_once_it_is_read(layout, tmp_path):
    run = Run(layout=layout, partitions=3, spill=str(tmp_path / "spill"))
    assert len(tasks.apply(run, STEPS, rows_named("abcabcabcd"))) == 10
    assert list((tmp_path / "spill").iterdir()) == []


def test_a_row_that_arrives_twice_fails_the_run(run):
    with pytest.raises(RunError, match="4 rows with 2 ids"):
        tasks.apply(run, STEPS, pl.concat([rows_named("ab")] * 2))


@pytest.mark.parametrize(
    ("found", "workers", "partitions"),
    [(0, 8, 1), (12_000, 8, 1), (12_001, 8, 8), (821_000, 2, 70)],
)
def test_partitions_follow_the_corpus_and_keep_every_worker_busy(
    layout, found, workers, partitions
):
    assert sized(Run(layout=layout, workers=workers), found).partitions == partitions
