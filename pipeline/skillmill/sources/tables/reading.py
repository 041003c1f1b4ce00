"""Bringing a table up to date in the warehouse. One that has not changed is not read."""

import os
from collections.abc import Iterable, Sequence

from skillmill.core.records import digest
from skillmill.core.text import printable
from skillmill.core.versions import code_version
from skillmill.sources import state
from skillmill.sources.entries import Source
from skillmill.sources.stamps import Stamps
from skillmill.sources.state import Fetch
from skillmill.sources.tables import parts, storing
from skillmill.warehouse import blobs
from skillmill.warehouse.layout import Layout


def read_table(
    layout: Layout, source: Source, last: Fetch | None, pin: str | None, timeout: float
) -> Fetch:
    """Raise UsageError for a column that is wrong, or a file that cannot be read to its end.

    The commit of a table on the Hub is the Hub's, and that of any other a digest of its rows.
    """
    rules = digest(code_version(storing), state.rules(), repr(source.columns))
    if last and (last.rules, last.commit) == (rules, pin) and parts.is_on_hub(source.location):
        return last
    files, commit, version = _find(source, pin, timeout)
    if last and version and (last.rules, last.version) == (rules, version):
        return last
    stored = blobs.listed_in(layout, (part for part, _ in last.contents.parts)) if last else ()
    contents = storing.store_table(layout, source.name, files, source.columns, stored)
    assert contents.digest
    return Fetch(commit or contents.digest, contents, rules, version)


def local_files(source: Source) -> dict[str, str]:
    return _by_name(source.parts or parts.on_disk(source.location))


def _find(
    source: Source, pin: str | None, timeout: float
) -> tuple[Iterable[tuple[str, str]], str | None, str | None]:
    """Return the parts by name, their commit, and a version that changes whenever they do."""
    if not parts.is_on_hub(source.location):
        files = local_files(source)
        return files.items(), None, _stamp(list(files.values()))
    from skillmill.sources.tables import published

    found = published.find(source.location, pin, timeout)
    return found.files(), found.commit, found.commit


def _by_name(files: Sequence[str]) -> dict[str, str]:
    """Name each part within the table. The ledger may show that, and must not show its folder."""
    top = os.path.commonpath(map(os.path.dirname, files)) if files else ""
    return {printable(os.path.relpath(file, top or ".")): file for file in files}


def _stamp(files: Sequence[str]) -> str | None:
    stamps = [Stamps().of(file, os.stat(file)) for file in files]
    return digest(repr(stamps)) if all(stamps) else None
