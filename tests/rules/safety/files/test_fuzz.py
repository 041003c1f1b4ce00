"""Damaged archives, documents and notebooks give texts or a refusal, and touch no file."""

import bz2
import gzip
import lzma
import os
import random
import tarfile
import zipfile

import pytest

from packed import PIPED, PNG, notebook, office, opened, tarred, zipped

ROUNDS = int(os.environ.get("FUZZ_ROUNDS", "600"))
MEMBERS = {"a/run.sh": PIPED, "é" * 60: PNG, "b.gz": gzip.compress(b"a,b\n", mtime=0)}
XML = b'<w:p><w:r><w:t>A &amp; b</w:t><w:tab/></w:r><a descr="c"/><!-- d --></w:p>'
CELLS = ("%%bash\nls", "a = !ls\n%time b()", "%%html\n<script>c()</script>", "%%file d.py\ne")
SPLICES = (
    *(b"\xff\xff\xff\xff", b"\0\0\0\0", b"PK\1\2", b"PK\5\6", b"PK\6\6", b"-1", b"\xff\xfe"),
    *(b"<", b">", b"&#", b"&#xd800;", b"<script>", b"\\ud800", b"\\r", b"%%", b"[", b"null"),
)


def damaged(data, chance):
    data = bytearray(data)
    for _ in range(chance.randint(1, 3)):
        at = chance.randrange(len(data) + 1)
        new = chance.choice([chance.randbytes(1), chance.choice(SPLICES), data[at // 2 :][:40]])
        data[at : at + chance.choice([len(new), len(new), 0, chance.randrange(50)])] = new
    return bytes(data)


def damaged_tar(chance):
    """Mend each header's checksum, so that the damage gets past it."""
    data = tarred(MEMBERS, chance.choice([tarfile.GNU_FORMAT, tarfile.PAX_FORMAT]))[:4608]
    blocks = [data[at : at + 512] for at in range(0, len(data), 512)]
    for index in chance.sample(range(len(blocks)), 3):
        block = bytearray(damaged(blocks[index], chance)[:512].ljust(512, b"\0"))
        if b"ustar" in block:
            block[148:156] = b" " * 8
            block[148:156] = b"%06o\0 " % sum(block)
        blocks[index] = block
    return b"".join(blocks)


def odd_value(chance):
    return chance.choice([None, 1, "code", [], [1, None, ["a"]], {"cells": 1}, *CELLS])


def odd_notebook(chance):
    cell = {key: odd_value(chance) for key in ("cell_type", "source", "input")}
    return notebook(cell, *CELLS, metadata={"kernelspec": odd_value(chance)})


STREAMS = (gzip.compress(tarred(MEMBERS), mtime=0), bz2.compress(XML), lzma.compress(XML, preset=0))
MAKERS = {
    "a.zip": lambda chance: damaged(zipped(MEMBERS, chance.choice([0, 8])), chance),
    "a.png": lambda chance: PNG + damaged(zipped(MEMBERS, zipfile.ZIP_STORED), chance),
    "a.tar": damaged_tar,
    "a.gz": lambda chance: damaged(chance.choice(STREAMS), chance),
    "a.docx": lambda chance: office({"word/document.xml": damaged(XML, chance)}),
    "a.xlsx": lambda chance: damaged(office({"xl/a.xml": XML}), chance),
    "a.ipynb": lambda chance: damaged(notebook(*CELLS), chance),
    "b.ipynb": odd_notebook,
    "a.svg": lambda chance: damaged(b"<script>a &amp; b</script>" + XML, chance),
}


@pytest.mark.parametrize("name", MAKERS)
def test_damage(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    for seed in range(ROUNDS):
        bundle = opened({name: MAKERS[name](random.Random(seed))})
        assert set(bundle.unread_executables) <= set(bundle.unread) <= {name}, seed
        assert len({text.name for text in bundle.texts}) == len(bundle.texts), seed
        for text in bundle.texts[1:]:
            assert text.file == name, seed
            assert b"\r" not in text.text.encode(), seed
    assert not list(tmp_path.iterdir())
