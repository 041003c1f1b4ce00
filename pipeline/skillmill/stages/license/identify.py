"""Identifies each distinct licence text once. No policy is involved, so none rescans."""

import json
from collections.abc import Iterable
from contextlib import closing
from dataclasses import astuple

from skillmill.core import progress
from skillmill.core.versions import code_version
from skillmill.rules.license import files, scan_server
from skillmill.rules.license.fields import Reading
from skillmill.rules.license.files import read_file
from skillmill.rules.license.scanner import InterruptedScanError, Scanner, TooSlowError
from skillmill.warehouse import blobs, journal
from skillmill.warehouse.cache import Cache, open_cache
from skillmill.warehouse.layout import Layout

_LABEL = "license: scan new texts"
_SEGMENT = 500


def identify(layout: Layout, sha256s: Iterable[str]) -> dict[str, Reading]:
    """Read the licence files stored under these digests."""
    wanted = sorted(set(sha256s))
    cache = open_cache(layout, "licenses", code_version(files, scan_server))
    with closing(Scanner()) as scanner:
        readings = {sha256: _decode(reading) for sha256, reading in cache.values(wanted)}
        missing = [sha256 for sha256 in wanted if sha256 not in readings]
        if missing:
            progress.expect(_LABEL, len(missing))
        for start in range(0, len(missing), _SEGMENT):
            readings |= _read_and_cache(layout, cache, missing[start : start + _SEGMENT], scanner)
    return readings


def _read_and_cache(
    layout: Layout, cache: Cache, sha256s: list[str], scanner: Scanner
) -> dict[str, Reading]:
    lasting, passing = {}, {}
    for sha256 in sha256s:
        try:
            lasting[sha256] = read_file(blobs.get(layout, sha256), scanner.scan)
        except TooSlowError as error:
            lasting[sha256] = Reading(doubt=str(error))
        except InterruptedScanError as error:
            # A busy machine may be to blame, so the next build tries again.
            passing[sha256] = Reading(doubt=str(error))
        progress.advance(_LABEL)
    cache.store({sha256: json.dumps(astuple(reading)) for sha256, reading in lasting.items()})
    if passing:
        journal.mark_unsettled(layout)
    return lasting | passing


def _decode(encoded: str) -> Reading:
    license, doubt, restriction, pointers = json.loads(encoded)
    return Reading(license, doubt, restriction, tuple(pointers))
