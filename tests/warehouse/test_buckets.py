from pathlib import Path

from hypothesis import given
from hypothesis import strategies as st

from skillmill.warehouse import storage
from skillmill.warehouse.buckets import Span, open_bucket, within_step

PART = st.builds(
    str.__add__, st.sampled_from(["", "x" * 60, "中" * 70]), st.text("ab/é", max_size=3)
)
PLACES = st.lists(st.tuples(PART, PART), max_size=4)


def bucket(layout, *paths):
    return open_bucket(layout, Span.of(("repo", path) for path in paths), "kind", "1")


@given(st.tuples(PART, PART), PLACES, PLACES)
def test_a_skill_finds_its_segment_whatever_its_neighbours_have_become(place, before, after):
    name = Span.of([place, *before]).name
    assert Span.from_name(name).reaches(Span.of([place, *after]))
    assert len(f"{name}.{'0' * 64}.parquet.{'0' * 12}.partial") <= 255


def test_a_task_reads_only_the_segments_near_its_skills(layout, monkeypatch):
    for first, last in ("ab", "cd", "ef"):
        bucket(layout, first, last).store({first: "1", last: "2"})
    read, original = [], storage.read
    monkeypatch.setattr(storage, "read", lambda file: read.append(file) or original(file))
    assert dict(bucket(layout, "d").values("abcdef")) == {"c": "1", "d": "2"}
    assert len(read) == 1


def test_a_damaged_segment_is_missing(layout):
    bucket(layout, "a").store({"a": "1"})
    (segment,) = Path(bucket(layout, "a").folder).iterdir()
    segment.write_bytes(segment.read_bytes()[:-1])
    assert bucket(layout, "a").missing(["a"]) == ["a"]
    assert not segment.exists()


def test_a_step_lists_a_folder_once(layout, monkeypatch):
    listed, original = [], storage.names
    monkeypatch.setattr(storage, "names", lambda folder: listed.append(folder) or original(folder))
    for step in ("filter", "sign", "filter", "sign"):
        with within_step(layout.root, step):
            bucket(layout, "a")
    assert len(listed) == 2
