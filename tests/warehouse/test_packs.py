"""Small files lie in packs, which are read by range, checked, and swept."""

import hashlib
import json
import random
from pathlib import Path

import pytest

from skillmill.core.errors import RunError
from skillmill.core.records import File, Folder
from skillmill.warehouse import blobs, packs, storage, sweeping
from skillmill.warehouse.layout import Layout
from sources.samples import stored


def store(layout, contents):
    """Return the place of each of these contents."""
    writer = blobs.Writer(layout)
    files = tuple(File(str(n), writer.put(data), len(data), 0) for n, data in enumerate(contents))
    ((part, _),) = writer.put_folders([Folder("SKILL.md", files)]).parts
    return list(blobs.places(blobs.get_folders(layout, part)[0].files))


def noise(count, size):
    chance = random.Random(count)
    return [chance.randbytes(size) for _ in range(count)]


@pytest.fixture
def ranges(monkeypatch):
    """The length of each range that is read."""
    lengths, read_range = [], storage.read_range

    def counted(*args):
        lengths.append(len(data := read_range(*args)))
        return data

    monkeypatch.setattr(storage, "read_range", counted)
    return lengths


@pytest.mark.parametrize("seed", range(4))
def test_any_choice_of_files_is_read_back_before_and_after_a_sweep(layout, seed, monkeypatch):
    chance = random.Random(seed)
    monkeypatch.setattr(blobs, "_HELD_BYTES", 1 << 20)
    sizes = chance.choices([0, 1, 900, 40_000, 250_000, 300_000], [1, 1, 90, 8, 2, 1], k=700)
    contents = list(map(chance.randbytes, sizes))
    placed = dict(zip(store(layout, contents), contents, strict=True))
    assert set(stored(layout).values()) == {1}
    assert all(bool(pack) == (len(data) < 300_000) for (_, pack), data in placed.items())

    kept = chance.sample(sorted(placed), chance.randrange(1, len(placed)))
    expected = {sha256: placed[sha256, pack] for sha256, pack in kept}
    assert blobs.get_all(layout, kept) == expected
    sweeping.keep_only(layout, kept)
    assert set(stored(layout)) == set(expected.values())
    assert list(map(blobs.Loader(layout, kept), expected)) == list(expected.values())


def test_neighbours_take_one_range_and_a_lone_file_is_not_its_whole_pack(layout, ranges):
    placed = store(layout, noise(400, 4_000))
    blobs.get_all(layout, placed[100:300:2])
    assert len(ranges) == 2
    ranges.clear()
    load = blobs.Loader(layout, [placed[50], placed[350]])
    assert not ranges
    load(placed[50][0]), load(placed[350][0])
    assert len(ranges) == 3
    assert sum(ranges) < 21_000


def test_a_small_pack_takes_one_range(layout, ranges):
    assert blobs.get(layout, *store(layout, [b"one", b"two"])[1]) == b"two"
    assert len(ranges) == 1


def test_damage_is_never_returned_and_spares_the_rest_of_its_pack(layout):
    contents, chance = noise(8, 40), random.Random(0)
    placed = store(layout, contents)
    file = Path(blobs.location(layout, *placed[0]))
    whole = file.read_bytes()
    for at in range(0, len(whole), 5):
        flipped = whole[:at] + bytes([whole[at] ^ 1 << chance.randrange(8)]) + whole[at + 1 :]
        file.write_bytes(flipped if at % 4 else whole[:at])
        found = [blobs.find(layout, *place) for place in placed]
        assert all(data in (None, right) for data, right in zip(found, contents, strict=True))
        sweeping.remove_damaged(layout)
        assert [sweeping.are_stored(layout, [place]) for place in placed] == list(map(bool, found))

    file.unlink()
    with pytest.raises(RunError, match=f"{file} is missing or damaged"):
        blobs.get_all(layout, placed)
    assert blobs.damage_was_seen(layout)


def test_a_listing_of_format_version_1_names_loose_files_and_has_the_same_digest(layout):
    sha256 = blobs.put(layout, b"text")
    rows = [["a/SKILL.md", [["SKILL.md", sha256, 4, 0o100644, None]], [], None]]
    part = blobs.put(layout, json.dumps(rows, separators=(",", ":")).encode())
    (folder,) = blobs.get_folders(layout, part)
    assert blobs.get_all(layout, blobs.places(folder.files)) == {sha256: b"text"}

    resumed = blobs.Writer(layout, blobs.listed_in(layout, [part]))
    for writer, expected in ((resumed, 0), (blobs.Writer(layout), 1)):
        writer.put(b"text")
        assert writer.put_folders([folder]).digests == (part,)
        assert len(packs.names(layout)) == expected


def test_an_object_store_gives_what_is_left_of_a_pack(bucket):
    layout, contents = Layout(f"{bucket}/packs"), noise(30, 4_000)
    placed = store(layout, contents)
    assert list(blobs.get_all(layout, placed).values()) == contents
    location = blobs.location(layout, *placed[0])
    whole = storage.read(location)
    for length, first in ((20_000, contents[0]), (5_000, contents[0]), (100, None), (0, None)):
        storage.write(location, whole[:length])
        assert [blobs.find(layout, *placed[n]) for n in (0, -1)] == [first, None]
    storage.delete([location])
    assert blobs.find(layout, hashlib.sha256(contents[0]).hexdigest(), placed[0][1]) is None
