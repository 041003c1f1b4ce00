"""The licence and NOTICE texts that must travel with a released skill."""

import functools
import re
from collections.abc import Iterator
from typing import Any

import polars as pl

from skillmill.rules.license import alignment, catalog, expressions
from skillmill.rules.license.files import MAX_BYTES, decode
from skillmill.rules.license.verdicts import Piece
from skillmill.warehouse import blobs
from skillmill.warehouse.layout import Layout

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
    standard = [
        _row("standard", None, None, license_id, [], text)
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
    text = decode(blobs.get(layout, sha256)) or ""
    return text, copyrights(text)


@functools.lru_cache(maxsize=256)
def _holds(text: str, standard: str) -> bool:
    """Whether a file has a licence's terms in full, and not just its name or a short notice."""
    words = alignment.split(text[:MAX_BYTES])
    return alignment.overlap(words, alignment.reference(None, standard)) >= 0.7
