"""Sources that are one repository: a folder, or a git repository by its URL or its path."""

import os
from dataclasses import replace

from skillmill.sources import addresses, archives
from skillmill.sources.entries import Source
from skillmill.sources.mechanisms.protocol import Mechanism
from skillmill.sources.targets import Target

_SCHEMES = ("https", "http", "ssh", "git", "file")


class Folder(Mechanism):
    """A folder or an archive on this machine, which counts as one repository."""

    lists_others = False

    def location_problem(self, source: Source, written: str) -> str | None:
        if addresses.is_url(written):
            return "a folder's location is a path; for a URL, use the mechanism git"
        if not written or not os.path.exists(source.location):
            return f"the folder {written} does not exist"
        if os.path.isfile(source.location) and archives.is_archive(source.location):
            return None if os.access(source.location, os.R_OK) else f"{written} cannot be read"
        if not os.path.isdir(source.location):
            hints = "a table is .parquet or .jsonl, and a registry goes after --registry"
            return f"{written} is a file, not a folder ({hints})"
        is_readable = os.access(source.location, os.R_OK | os.X_OK)
        return None if is_readable else f"the folder {written} cannot be read"

    def own(self, source: Source) -> Target | None:
        return Target("folder", source.name, source.location, own=True)


class Repository(Mechanism):
    keys = ("ref",)
    lists_others = False

    def location_problem(self, source: Source, written: str) -> str | None:
        if not addresses.is_url(written):
            return Folder().location_problem(source, written)
        parts, shown = addresses.split(written), addresses.shown(written)
        if not parts or parts.scheme not in _SCHEMES:
            return f"{shown} is not a git URL: it must start with one of {', '.join(_SCHEMES)}"
        if parts.scheme == "file":
            return None
        if not (address := addresses.repository(written)):
            return f"{shown} does not name a repository"
        page = addresses.split_page(written)[1]
        if page and source.ref:
            return f"{shown} names a ref already: leave out ref, or give {address.url}"
        is_deep = addresses.host(written) == "github.com" and parts.path.strip("/").count("/") > 1
        if is_deep and (self.lists_others or not page):
            advice = f"give {address.url} (a registry can set ref)"
            return f"{shown} is a page within a repository: {advice}"
        return None

    def own(self, source: Source) -> Target | None:
        local = Target("git", source.name, source.location, own=True)
        address = None if local.is_local else addresses.repository(source.location)
        if not address:
            return local
        page = "" if self.lists_others else addresses.split_page(source.location)[1]
        return replace(local, repo=address.name, url=address.url, pages=(page,) if page else ())
