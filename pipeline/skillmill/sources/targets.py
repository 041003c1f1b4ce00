"""What discovery finds: things to fetch, and entries that lead to nothing."""

import re
from dataclasses import dataclass, replace
from typing import Literal

from skillmill.sources import addresses

Kind = Literal["folder", "table", "git", "archive", "file", "files"]
"""`file` is a lone SKILL.md, and `files` a folder on a web site."""


@dataclass(frozen=True)
class Target:
    """A repository, a folder, a table or a download."""

    kind: Kind
    repo: str
    url: str
    """Without credentials; an absolute path for something on this machine."""
    own: bool = False
    """The source that lists it also publishes it, so it has that source's tier."""
    sha256: str | None = None
    version: str | None = None
    """Set if the download never changes, so that fetching it once is enough."""
    files: tuple[str, ...] = ()
    pages: tuple[str, ...] = ()
    """Each a `REF/PATH` of a repository, if only links to pages within it lead to it."""

    @property
    def is_download(self) -> bool:
        return self.kind not in ("folder", "table", "git")

    @property
    def is_local(self) -> bool:
        return not addresses.is_url(self.url) or self.url.startswith("file:")

    @property
    def key(self) -> str:
        """Equal for two spellings of one thing."""
        parts = addresses.split(self.url)
        if self.kind != "git" or self.is_local or not parts:
            # Two entries may name one folder, and each is then a repository.
            return f"{self.repo} {self.url}" if self.kind in ("folder", "table") else self.url
        port = f":{parts.port}" if parts.port and addresses.is_http(self.url) else ""
        return f"{addresses.host(self.url)}{port}{parts.path}".removesuffix(".git").lower()


def joined(target: Target, other: Target) -> Target:
    """Make one target of two links to a repository. A link to all of it takes in any page."""
    pages = {*target.pages, *other.pages} if target.pages and other.pages else ()
    return replace(target, pages=tuple(sorted(pages)))


@dataclass(frozen=True)
class PassedOver:
    what: str
    name: str


Find = Target | PassedOver


def discovered(address: addresses.Address, link: str = "") -> Target:
    """GitHub's names are put in lower case, so that no skill's id hangs on a lister's spelling."""
    pages = tuple(filter(None, [addresses.split_page(link)[1]]))
    if address.url.startswith(f"{addresses.GITHUB}/"):
        return Target("git", address.name.lower(), address.url.lower(), pages=pages)
    url = re.sub(r"^(?:ssh|git)://([^/:]+)(?::\d+)?", r"https://\1", address.url)
    return Target("git", address.name, url, pages=pages)


def repository_in(value: object) -> Target | None:
    address = addresses.repository(value) if isinstance(value, str) else None
    return discovered(address, str(value)) if address else None
