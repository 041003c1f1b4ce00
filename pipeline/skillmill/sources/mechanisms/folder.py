"""A folder on this machine, which counts as one repository."""

import os

from skillmill.sources import addresses
from skillmill.sources.entries import Source
from skillmill.sources.mechanisms.protocol import Mechanism
from skillmill.sources.targets import Target


class Folder(Mechanism):
    lists_others = False

    def location_problem(self, source: Source, written: str) -> str | None:
        if addresses.is_url(written):
            return "a folder's location is a path; for a URL, use the mechanism git"
        if not written or not os.path.exists(source.location):
            return f"the folder {written} does not exist"
        if not os.path.isdir(source.location):
            return f"{written} is a file, not a folder (a registry goes after --registry)"
        is_readable = os.access(source.location, os.R_OK | os.X_OK)
        return None if is_readable else f"the folder {written} cannot be read"

    def own(self, source: Source) -> Target | None:
        return Target("folder", source.name, source.location, own=True)
