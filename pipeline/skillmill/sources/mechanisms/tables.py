"""A source that is a table of skills."""

import os

from skillmill.core.errors import UsageError
from skillmill.sources import addresses
from skillmill.sources.entries import Source
from skillmill.sources.mechanisms.protocol import Mechanism
from skillmill.sources.tables.columns import choose_columns
from skillmill.sources.tables.reading import local_files
from skillmill.sources.targets import Target


class Table(Mechanism):
    keys = ("columns",)
    lists_others = False

    def location_problem(self, source: Source, written: str) -> str | None:
        if addresses.is_url(written):
            return "a table's location is a path: download it first"
        if not (files := local_files(source)):
            if os.path.exists(source.location):
                return f"{written} is no .parquet or .jsonl file, nor a folder that has one"
            return f"the table {written} does not exist"
        try:
            for name, file in files.items():
                choose_columns(file, name, source.columns)
        except UsageError as error:
            return str(error)
        return None

    def own(self, source: Source) -> Target | None:
        return Target("table", source.name, source.location, own=True)
