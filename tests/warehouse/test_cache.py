import random
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from skillmill import RunError
from skillmill.core.records import digest
from skillmill.warehouse import blobs, storage
from skillmill.warehouse.cache import Cache, open_cache
from skillmill.warehouse.replies import Replies


def put(cache, keys):
    cache.put(pa.table({"key": keys, "value": [key.upper() for key in keys]}))


def fetch(cache, keys):
    return sorted(
        (row["key"], row["value"]) for table in cache.get(keys) for row in table.to_pylist()
    )


keys = st.lists(st.text("abc", min_size=1, max_size=2), max_size=6)


@given(st.lists(keys, max_size=4), keys)
def test_a_reader_gets_once_each_key_that_any_writer_put(tmp_path_factory, batches, wanted):
    folder = str(tmp_path_factory.mktemp("cache"))
    reader = Cache(folder)
    assert fetch(reader, wanted) == []
    for batch in batches:
        put(Cache(folder), batch)
    stored = {key for batch in batches for key in batch}
    assert fetch(reader, wanted) == sorted((key, key.upper()) for key in stored & set(wanted))
    assert set(reader.missing(wanted)) == set(wanted) - stored


@pytest.mark.parametrize("damage", [Path.unlink, lambda path: path.write_bytes(b"PAR1")])
def test_a_lost_segment_is_a_miss_and_can_be_written_again(tmp_path, damage):
    put(Cache(str(tmp_path)), ["a"])
    damage(next(tmp_path.iterdir()))
    cache = Cache(str(tmp_path))
    assert cache.missing(["a"]) == ["a"]
    put(cache, ["a"])
    assert fetch(cache, ["a"]) == [("a", "A")]


def test_no_flipped_bit_changes_a_result(tmp_path):
    put(Cache(str(tmp_path)), ["a", "b"])
    (segment,) = tmp_path.iterdir()
    data, chance = segment.read_bytes(), random.Random(0)
    for position in range(len(data)):
        flipped = bytearray(data)
        flipped[position] ^= 1 << chance.randrange(8)
        segment.write_bytes(flipped)
        assert fetch(Cache(str(tmp_path)), ["a", "b"]) == []


def test_a_damaged_segment_gives_way_to_another_with_the_same_key(tmp_path):
    for batch in (["a", "b"], ["a", "c"]):
        put(Cache(str(tmp_path)), batch)
    last = max(tmp_path.iterdir())
    last.write_bytes(b"X" + last.read_bytes()[1:])
    assert fetch(Cache(str(tmp_path)), ["a"]) == [("a", "A")]
    assert not last.exists()


def test_replies_and_notes_of_format_version_1_are_kept(layout):
    folder = Path(open_cache(layout, "llm", "model").folder)
    folder.mkdir(parents=True)
    for key, reply in (("paid", '{"same": true}'), ("broken", '{"same": tque}')):
        pq.write_table(
            pa.table({"key": [key], "value": [reply]}), folder / f"{digest(key)}.parquet"
        )
    storage.write(layout.private("llm-endpoints", "local"), b"model")
    for _ in range(2):
        assert Replies(layout).replies("model", ["paid", "broken"]) == {"paid": '{"same": true}'}
    assert Replies(layout).note("local") == "model"
    Replies(layout).set_note("local", None)
    assert Replies(layout).note("local") is None


def test_a_damaged_blob_is_named_and_never_returned(layout):
    sha256 = blobs.put(layout, b"original")
    assert blobs.get(layout, sha256) == b"original"
    other = blobs.location(layout, blobs.put(layout, b"other"))
    Path(other).replace(blobs.location(layout, sha256))
    with pytest.raises(RunError, match=f"{sha256} is missing or damaged"):
        blobs.get(layout, sha256)


def test_a_digest_knows_where_each_part_ends():
    assert digest("ab", "c") != digest("a", "bc")
