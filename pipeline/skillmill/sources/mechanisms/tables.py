"""A source that is a table of skills."""

import os

from skillmill.core.errors import UsageError
from skillmill.sources import addresses
from skillmill.sources.entries import Source
from skillmill.sources.mechanisms.protocol import Mechanism
from skillmill.sources.tables.columns import choose_columns
from skillmill.sources.tables.parts import is_on_hub
from skillmill.sources.tables.reading import local_files
from skillmill.sources.targets import Target


class Table(Mechanism):
    keys = ("columns",)
    lists_others = False

    def location_problem(self, source: Source, written: str) -> str | None:
        try:
            _check(source, written)
        except UsageError as error:
            return str(error)
        return None

    def own(self, source: Source) -> Target | None:
        return Target("table", source.name, source.location, own=True)


def _check(source: Source, written: str) -> None:
    """Find what is wrong without the network, before a warehouse is made."""
    if is_on_hub(written):
        from skillmill.warehouse.hub import read_place

        read_place(written)
        return
    if addresses.is_url(written):
        raise UsageError("a table's location is a path or an hf:// name: download it first")
    if not (files := local_files(source)):
        if os.path.exists(source.location):
            raise UsageError(f"{written} is no .parquet or .jsonl file, nor a folder that has one")
        raise UsageError(f"the table {written} does not exist")
    for name, file in files.items():
        choose_columns(file, name, source.columns)
