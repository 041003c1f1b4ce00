"""The many ways of writing a repository's address, reduced to one name and one URL."""

import re
from dataclasses import dataclass
from urllib.parse import SplitResult, quote, unquote, urlsplit

GITHUB = "https://github.com"

_SCP = re.compile(r"(\w[\w.-]*@)(\w[\w.-]*):(?!//)/?(.+)")
_OWNER = re.compile(r"[A-Za-z0-9][\w-]{0,38}", re.ASCII)
_NAME = re.compile(r"(?!\.+$)[\w.-]{1,100}", re.ASCII)
_CONTENT_PAGES = frozenset({"tree", "blob", "raw", "blame", "archive"})
_FILE_ROUTES = {
    "github.com": "blob",
    "gitlab.com": "-/blob",
    "codeberg.org": "src/commit",
    "bitbucket.org": "src",
    "gitee.com": "blob",
}
_OTHER_FORGES = _FILE_ROUTES.keys() - {"github.com"}
_PAGE = re.compile(
    r"(\w+://[^/]+/(?:[^?#]+?(?=/-/)|[^/]+/[^/]+))(?:/-)?"
    r"/(?:tree|blob|raw|src/(?:branch|tag|commit))/(?:refs/(?:heads|tags)/)?([^?#]+).*"
)
_SITE_PAGES = re.compile(
    "about|account|advisories|apps|codespaces|collections|contact|customer-stories|dashboard"
    "|enterprise|events|explore|features|groups|issues|join|login|marketplace|new|notifications"
    "|organizations|orgs|pricing|pulls|readme|resources|search|security|settings|site|solutions"
    "|sponsors|stars|topics|trending|user-attachments|users",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Address:
    name: str
    """`owner/name` on GitHub, else the host and path."""
    url: str
    """Without credentials."""


def is_url(location: str) -> bool:
    return "://" in location or bool(_SCP.fullmatch(location))


def is_http(location: str) -> bool:
    parts = split(location)
    return bool(parts and parts.scheme in ("http", "https") and parts.hostname)


def split(url: str) -> SplitResult | None:
    """Take a URL apart, `git@host:path` included. None if it is not well formed."""
    if scp := _SCP.fullmatch(url):
        url = f"ssh://{scp[1]}{scp[2]}/{scp[3]}"
    try:
        parts = urlsplit(url)
        _ = parts.port
    except ValueError:
        return None
    return parts if url.isprintable() else None


def host(url: str) -> str:
    parts = split(url)
    return ((parts and parts.hostname) or "").removeprefix("www.")


def origin(url: str) -> str:
    """The scheme, host and port."""
    parts = split(url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2].lower()}" if parts else ""


def without_credentials(url: str) -> str:
    return re.sub(r"(?<=://)[^/?#]*@", "", url, count=1)


def shown(url: str) -> str:
    """A URL for a message: a key may hide in its query as well."""
    return re.split("[?#]", without_credentials(url))[0]


def split_page(url: str) -> tuple[str, str]:
    """Cut a link to a page within a repository into the repository's URL and `REF/PATH`.

    Only the repository can tell where the ref ends, since a branch's name may hold slashes.
    """
    found = _PAGE.fullmatch(url) if is_http(url) and not url.endswith(".git") else None
    return (found[1], unquote(found[2]).strip("/")) if found else (url, "")


def page_of(url: str, commit: str, path: str) -> str:
    """Link to a file at a commit, on a forge whose links are known. Elsewhere, return `url`."""
    address = linked_repository(url)
    # A download has a digest of another length in place of a commit.
    if not address or host(url) not in _FILE_ROUTES or len(commit) != 40:
        return url
    return f"{address.url}/{_FILE_ROUTES[host(url)]}/{commit}/{quote(path, errors='replace')}"


def repository(text: str) -> Address | None:
    """Read what is known to be meant as a repository: any git URL, or GitHub's `owner/name`."""
    text = text.strip().removeprefix("git+").removeprefix("github:")
    if not is_url(text):
        first, *rest = text.split("/")
        if "." in first:
            return linked_repository(f"https://{text}")
        return _on_github([first.removeprefix("@"), *rest]) if len(rest) == 1 else None
    if host(text) in ("github.com", "raw.githubusercontent.com", *_OTHER_FORGES):
        return linked_repository(text)
    parts = split(text)
    if not parts or not host(text)[:1].strip("."):
        return None
    path = re.split(r"/-/|(?<=\.git)/", parts.path)[0].rstrip("/")
    path = re.sub(r"^(/[^/]+/[^/]+)/(?:tree|blob|raw|src/(?:branch|tag|commit))/.*", r"\1", path)
    name = f"{host(text)}{path}".removesuffix(".git")
    return Address(name, f"{origin(text)}{path}")


def linked_repository(url: str) -> Address | None:
    """Read a link that may lead anywhere. None unless it leads to a repository or its files."""
    parts = split(url)
    if not parts:
        return None
    site = host(url)
    path = unquote(parts.path)
    segments = [segment for segment in path.split("/") if segment]
    if site == "raw.githubusercontent.com":
        return _on_github(segments)
    if site == "github.com":
        is_content = len(segments) < 3 or segments[2] in _CONTENT_PAGES
        return _on_github(segments) if is_content else None
    if site in _OTHER_FORGES:
        # Only GitLab nests groups, and it marks the end of a project's path with "/-/".
        segments = path.split("/-/")[0].strip("/").split("/")[: None if site == "gitlab.com" else 2]
        if len(segments) < 2 or _SITE_PAGES.fullmatch(segments[0]):
            return None
        name = "/".join([site, *segments]).removesuffix(".git")
        return Address(name, f"https://{name}") if all(map(_NAME.fullmatch, segments)) else None
    return repository(url) if is_url(url) and re.search(r"\.git(/|$)", parts.path) else None


def _on_github(segments: list[str]) -> Address | None:
    if len(segments) < 2:
        return None
    owner, name = segments[0], segments[1].removesuffix(".git")
    if not _OWNER.fullmatch(owner) or _SITE_PAGES.fullmatch(owner) or not _NAME.fullmatch(name):
        return None
    return Address(f"{owner}/{name}", f"{GITHUB}/{owner}/{name}")
