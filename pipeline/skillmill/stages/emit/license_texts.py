"""The licence and NOTICE texts that must travel with a released skill."""

import functools
import re
from collections.abc import Iterator, Sequence
from typing import Any

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from skillmill.rules.license import alignment, catalog, expressions
from skillmill.rules.license.files import MAX_BYTES, decode
from skillmill.rules.license.passages import passages
from skillmill.rules.license.verdicts import Piece
from skillmill.warehouse import blobs
from skillmill.warehouse.layout import Layout
from skillmill.warehouse.tables import arrow_schema

_COPYRIGHT = re.compile(
    r"(?:Copyright|COPYRIGHT)\b:? *(?:©|\([cC]\)|\d{4})|©|^\([cC]\) *\d{4}|^版[权權]所有"
    r"|^Copyright (?!(?i:notice|licen[cs]e|holder|owner|and\b|law))[A-Z]"
)
_BLANK_FORM = re.compile(r"[\[<{](?:yyyy|year)[\]>}]", re.I)
_FILE_KINDS = {"file": "license", "bundled": "license", "notice": "notice"}


def license_texts(layout: Layout, rows: pl.DataFrame) -> list[dict[str, Any]]:
    """Return the rows of the `license_texts` table for some released skills."""
    return [
        {"skill_id": skill_id, **text}
        for skill_id, license, evidence in rows["skill_id", "license", "license_evidence"].rows()
        for text in _texts(layout, license, tuple(Piece(**piece) for piece in evidence or ()))
    ]


def encode(texts: Sequence[dict[str, Any]]) -> bytes:
    """Return rows of `license_texts` as Parquet, with each text held once, here and in the file."""
    keys = [text["sha256"] or (text["license"], *text["copyrights"]) for text in texts]
    shared = dict(zip(keys, texts, strict=True))
    places = {key: place for place, key in enumerate(shared)}
    distinct = pa.Table.from_pylist(list(shared.values()), arrow_schema("license_texts"))
    lines = distinct["copyrights"].combine_chunks()
    chosen = pa.array([places[key] for key in keys])
    columns = {
        name: pa.array([text[name] for text in texts], pa.string())
        for name in distinct.column_names
        if name not in ("copyrights", "text")
    }
    listed = pa.ListArray.from_arrays(lines.offsets, lines.values.dictionary_encode())
    columns["copyrights"] = listed.take(chosen)
    columns["text"] = distinct["text"].combine_chunks().dictionary_encode().take(chosen)
    sink = pa.BufferOutputStream()
    # Without Arrow's schema, readers take a dictionary for the plain strings that it stands for.
    pq.write_table(
        pa.table(columns),
        sink,
        compression="zstd",
        store_schema=False,
        dictionary_pagesize_limit=1 << 30,
        write_statistics=["skill_id"],
    )
    return bytes(sink.getvalue())


def copyrights(text: str) -> list[str]:
    lines = (" ".join(line.split()).strip("#*>-_ ") for line in text.splitlines())
    found = (line for line in lines if _COPYRIGHT.search(line) and not _BLANK_FORM.search(line))
    return list(dict.fromkeys(line[:300] for line in found))


@functools.lru_cache(maxsize=256)
def _texts(
    layout: Layout, license: str | None, pieces: tuple[Piece, ...]
) -> tuple[dict[str, Any], ...]:
    files = list(_files(layout, pieces))
    held = [file["text"] for file in files if file["kind"] == "license"]
    granting = (one for one in pieces if one.kind == "readme" and one.status == "allowed")
    holders = [line for one in granting for line in _holders(layout, one.sha256)]
    standard = [
        _row("standard", None, None, license_id, list(dict.fromkeys(holders)), text)
        for license_id in sorted(expressions.ids(license))
        if (text := catalog.standard_text(license_id))
        and not any(_holds(file, text) for file in held)
    ]
    return (*files, *standard)


def _files(layout: Layout, pieces: tuple[Piece, ...]) -> Iterator[dict[str, Any]]:
    for piece in pieces:
        if piece.kind in _FILE_KINDS and piece.sha256:
            text, lines = _read(layout, piece.sha256)
            kind = _FILE_KINDS[piece.kind]
            yield _row(kind, piece.path, piece.sha256, piece.license, lines, text)


def _row(
    kind: str,
    path: str | None,
    sha256: str | None,
    license: str | None,
    lines: list[str],
    text: str,
) -> dict[str, Any]:
    return {
        "kind": kind,
        "path": path,
        "sha256": sha256,
        "license": license,
        "copyrights": lines,
        "text": text,
    }


@functools.lru_cache(maxsize=256)
def _read(layout: Layout, sha256: str) -> tuple[str, list[str]]:
    data = blobs.get(layout, sha256)
    # The code page is not guessed. Escapes lose nothing, and `blobs` has the bytes.
    text = decode(data) or data.decode("utf-8", "backslashreplace").replace("\0", "\\x00")
    return text, copyrights(text)


@functools.lru_cache(maxsize=256)
def _holders(layout: Layout, readme: str) -> list[str]:
    """The copyright lines of a README's licence section, which a standard text lacks."""
    section = (one.text for one in passages(_read(layout, readme)[0]) if one.section)
    return copyrights("\n".join(section))


@functools.lru_cache(maxsize=256)
def _holds(text: str, standard: str) -> bool:
    """Whether a file has a licence's terms in full, and not just its name or a short notice."""
    words = alignment.split(text[:MAX_BYTES])
    return alignment.overlap(words, alignment.reference(None, standard)) >= 0.7
