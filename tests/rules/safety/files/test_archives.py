import bz2
import gzip
import lzma
import random
import struct
import tarfile
import tracemalloc
import zipfile
import zlib

import pytest

from packed import ELF, PIPED, PNG, opened, tarred, texts, zipped
from skillmill.core import archives

SCRIPT = {"tools/run.sh": PIPED}
LONG = "folder/" * 30 + "run.sh"
SIDECAR = b"\0\5\x16\7\0\2\0\0Mac OS X        " + bytes(60) + b"https://a.example/b\0"
CACHE = b"\xa7\r\r\n" + bytes(12) + b"\xda\x0asubprocess"
MIB = 1 << 20


def named(cases):
    return pytest.mark.parametrize("data", cases.values(), ids=cases)


def nested(depth):
    return zipped({"a.zip": nested(depth - 1)} if depth > 1 else SCRIPT)


def with_entry(data, offset, form, *values):
    """Rewrite fields of the first entry in a ZIP's directory."""
    changed = bytearray(data)
    struct.pack_into(form, changed, data.index(b"PK\1\2") + offset, *values)
    return bytes(changed)


@named(
    {
        "zip": zipped(SCRIPT),
        "stored zip": zipped(SCRIPT, zipfile.ZIP_STORED),
        "zip after a picture": PNG + zipped(SCRIPT),
        "tar": tarred(SCRIPT),
        "second tar": tarred({"a": PNG}) + tarred(SCRIPT),
        "tar.gz": gzip.compress(tarred(SCRIPT)),
        "tar.bz2": bz2.compress(tarred(SCRIPT)),
        "tar.xz": lzma.compress(tarred(SCRIPT)),
        "two streams": gzip.compress(tarred(SCRIPT)[:520]) + gzip.compress(tarred(SCRIPT)[520:]),
    }
)
@pytest.mark.parametrize("name", ["a.skill", "logo.png"])
def test_an_archive_is_opened_whatever_its_name(name, data):
    bundle = opened({name: data})
    assert [(text.name, text.file, text.language, text.text) for text in bundle.texts[1:]] == [
        (f"{name}/tools/run.sh", name, "shell", PIPED)
    ]


@pytest.mark.parametrize("form", [tarfile.GNU_FORMAT, tarfile.PAX_FORMAT, tarfile.USTAR_FORMAT])
def test_long_names_in_a_tar(form):
    found = texts({"a.tar": tarred({LONG: PIPED, "b.md": "Hello."}, form)})
    assert found == {f"a.tar/{LONG}": ("shell", PIPED), "a.tar/b.md": ("prose", "Hello.")}


@named(
    {
        "data": gzip.compress(b"port,name\n22,ssh\n"),
        "pictures": zipped({"a.png": PNG, "b/": ""}),
        "nothing": zipped({}),
        "deepest": nested(archives.DEEPEST),
        "metadata": zipped({"__MACOSX/scripts/._a.py": SIDECAR, ".DS_Store": b"\0\0\0\1Bud1\0"}),
        "cache": zipped({"a.py": "import subprocess", "__pycache__/a.cpython-311.pyc": CACHE}),
    }
)
def test_harmless_contents_withhold_nothing(data):
    bundle = opened({"references/a.gz": data})
    assert bundle.unread_executables == ()
    assert not any("._" in text.name for text in bundle.texts)


@named(
    {
        "program": zipped({"a.png": ELF}),
        "program as metadata": zipped({"__MACOSX/._a": ELF}),
        "cache unlike its source": zipped({"a.py": "x = 1", "__pycache__/a.pyc": CACHE}),
        "compiled Python": zipped({"a.dat": CACHE}),
        "encrypted": with_entry(zipped(SCRIPT), 8, "<H", 1),
        "false size": with_entry(zipped(SCRIPT), 16, "<III", zlib.crc32(b"curl"), 33, 4),
        "bzip2 in a zip": zipped(SCRIPT, zipfile.ZIP_BZIP2),
        "cut zip": zipped(SCRIPT)[:-30],
        "cut gzip": gzip.compress(PIPED.encode())[:-5],
        "cut tar": tarred(SCRIPT)[:520],
        "script after a tar": tarred({"a": "b"}) + PIPED.encode(),
        "script after a gzip": gzip.compress(b"a") + PIPED.encode(),
        "two sizes": tarred(SCRIPT, size="0"),
        "leads out": zipped({"../../.bashrc": "ls"}),
        "too deep": nested(archives.DEEPEST + 1),
        "7z": b"7z\xbc\xaf\x27\x1c" + bytes(40),
    }
)
def test_what_cannot_be_read_withholds_the_skill(data):
    assert opened({"a.dat": data}).unread_executables == ("a.dat",)


@pytest.mark.parametrize("content", [PIPED.encode(), SIDECAR + f"\n{PIPED}\n".encode()])
def test_metadata_hides_no_script(content):
    assert texts({"a.zip": zipped({"._a.sh": content})}) == {"a.zip/._a.sh": ("shell", PIPED)}


def test_names_are_distinct():
    twice = tarred({"b.md": "One."}) + tarred({"b.md": "Two."})
    found = texts({"a": twice, "a/b.md": "Three."})
    assert [text for _, text in found.values()] == ["One.", "Two.", "Three."]
    assert found["a/b.md"] == ("prose", "Three.")


def test_the_archives_of_a_skill_share_one_budget():
    budget, data = archives.Budget(size=150), gzip.compress(bytes(100))
    assert archives.unpack("a.csv.gz", data, budget) == [("a.csv", 0, bytes(100))]
    with pytest.raises(archives.Refused):
        archives.unpack("b.csv.gz", data, budget)
    many = zipped({str(number): "" for number in range(archives.MOST_MEMBERS // 2 + 1)})
    chain = tarred(SCRIPT, comment="a")[:1024] * 20
    with pytest.raises(archives.Refused):
        archives.unpack("a.tar", chain, archives.Budget(members=10))
    assert opened({"a.zip": many, "b.zip": many}).unread_executables == ("b.zip",)


def test_bombs_are_refused_in_bounded_memory():
    zeros = zipped({"a": bytes(8 * MIB)})
    noise = random.Random(0).randbytes(MIB // 2)
    bombs = {
        "gzip": gzip.compress(bytes(MIB)) * 4000,
        "gzip of a fair ratio": gzip.compress(noise + bytes(8 * MIB)) * 30,
        "bzip2": bz2.compress(bytes(4 * MIB)) * 4000,
        "xz": lzma.compress(bytes(4 * MIB), preset=0) * 4000,
        "empty streams": gzip.compress(b"") * 100_000,
        "zip": zeros,
        "zip that says it is small": with_entry(zeros, 24, "<I", 10),
        "zips in zips": zipped({f"{number}.zip": zeros for number in range(100)}),
        "directory": b"PK\3\4" + b"PK\1\2" * MIB,
    }
    tracemalloc.start()
    try:
        for name, data in bombs.items():
            assert opened({name: data}).unread_executables == (name,)
        assert tracemalloc.get_traced_memory()[1] < archives.MOST_BYTES * 1.5
    finally:
        tracemalloc.stop()
