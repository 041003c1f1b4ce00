from pathlib import Path

from hypothesis import given
from hypothesis import strategies as st

from skillmill.warehouse.buckets import Span, open_bucket
from skillmill.warehouse.layout import Layout
from skillmill.warehouse.merging import merge_segments

PATH = st.builds(str.__add__, st.sampled_from(["", "x" * 130]), st.text("abé", max_size=3))


def bucket(layout, *paths):
    return open_bucket(layout, Span.of(("repo", path) for path in paths), "kind", "1")


def segments(layout):
    return sorted(Path(bucket(layout, "").folder).iterdir())


@given(batches=st.lists(st.lists(PATH, min_size=1, max_size=3), max_size=12))
def test_every_result_is_still_found_from_its_own_place(tmp_path_factory, batches):
    layout = Layout(str(tmp_path_factory.mktemp("w")))
    for number, paths in enumerate(batches):
        bucket(layout, *paths).store({f"{number} {path}": path for path in paths})
    merge_segments(layout)
    for number, paths in enumerate(batches):
        for path in paths:
            assert [value for _, value in bucket(layout, path).values([f"{number} {path}"])] == [
                path
            ]


def test_neighbours_are_merged_and_strangers_are_not(layout):
    for day in "12345":
        for first, last in ("ab", "yz"):
            bucket(layout, first, last).store({first + day: day})
    merge_segments(layout)
    assert len(segments(layout)) == 2
    assert bucket(layout, "a").missing(["a1", "a5", "y1"]) == ["y1"]


def test_a_damaged_segment_gets_no_new_checksum(layout):
    bucket(layout, "a").store({"first": "a true value"})
    (damaged,) = segments(layout)
    for day in "1234":
        bucket(layout, "a").store({day: day})
    damaged.write_bytes(damaged.read_bytes().replace(b"true", b"fake"))
    merge_segments(layout)
    assert len(segments(layout)) == 2
    assert bucket(layout, "a").missing(["first", *"1234"]) == ["first"]
