"""Awesome lists: the repositories that a Markdown page links to."""

import os
import re
from collections.abc import Iterator
from html import unescape
from pathlib import Path

from markdown_it import MarkdownIt

from skillmill.core.text import decode
from skillmill.sources import addresses, limits, state, targets, trees
from skillmill.sources.entries import Source
from skillmill.sources.git import remotes
from skillmill.sources.git.remotes import CommitTree, MovedError
from skillmill.sources.http.web import Web, joined
from skillmill.sources.mechanisms.repository import Repository
from skillmill.sources.records import CrawlError
from skillmill.sources.targets import Find, PassedOver, Target
from skillmill.warehouse import blobs

_HREF = re.compile(r"""<a\s[^<>]*?\bhref\s*=\s*["']?([^"'\s>]+)""", re.IGNORECASE)
_BARE_URL = re.compile(
    r"(?:https?://|git@|(?<![\w./-])(?:www\.)?github\.com/)[\w./:@%~+#?=&-]+", re.ASCII | re.I
)
_HIDDEN = re.compile(r"<!--.*?(?:-->|$)", re.DOTALL)
_README = re.compile(r"(\.github/|docs/)?readme(\.md|\.markdown)?", re.IGNORECASE)


class AwesomeList(Repository):
    """A repository whose README is the list, or else the list's Markdown file itself."""

    lists_others = True

    def location_problem(self, source: Source, written: str) -> str | None:
        if _is_file(source) and (addresses.is_url(written) or os.path.isfile(source.location)):
            return None
        return super().location_problem(source, written)

    def own(self, source: Source) -> Target | None:
        return None if _is_file(source) else super().own(source)

    def discover(self, web: Web) -> Iterator[Find]:
        location = web.source.location
        if own := self.own(web.source):
            base = None if own.is_local else f"{own.url.removesuffix('.git')}/blob/HEAD/README.md"
            data = _readme(web)
        elif addresses.is_url(location):
            base = addresses.without_credentials(location)
            data = web.get(_raw(location), limits.LIST_BYTES).content()
        else:
            _check_size(os.path.getsize(location))
            base, data = None, Path(location).read_bytes()
        if (markdown := decode(data)) is None:
            raise CrawlError("malformed", "the list is not text")
        yield from repositories(markdown, base)


def repositories(markdown: str, base: str | None = None) -> Iterator[Find]:
    """Yield where each link leads. Relative links start from `base`, the page's own URL."""
    for link in links(markdown):
        try:
            url = link if addresses.is_url(link) or not base else joined(base, link)
        except CrawlError:
            continue
        if address := addresses.linked_repository(url):
            yield targets.discovered(address, url)
        elif addresses.is_http(link):
            yield PassedOver("links that lead to no repository", addresses.host(url))


def links(markdown: str) -> Iterator[str]:
    """Yield what a reader could follow: no images, comments or examples in code blocks."""
    for block in MarkdownIt("commonmark").enable("table").parse(markdown):
        in_link = False
        for token in block.children or [block]:
            if token.type in ("link_open", "link_close"):
                in_link = token.type == "link_open"
                yield from [str(token.attrs["href"])] if in_link else []
            elif token.type in ("html_block", "html_inline"):
                html = _HIDDEN.sub("", token.content)
                yield from map(unescape, _HREF.findall(html))
                yield from _bare(re.sub("<[^<>]*>", " ", html))
            elif token.type in ("text", "code_inline") and not in_link:
                yield from _bare(token.content)


def _bare(text: str) -> Iterator[str]:
    for found in _BARE_URL.findall(text):
        url = found.rstrip(".:?")
        yield url if addresses.is_url(url) else f"https://{url}"


def _is_file(source: Source) -> bool:
    return source.location.partition("?")[0].lower().endswith((".md", ".markdown"))


def _check_size(size: int) -> None:
    if size > limits.LIST_BYTES:
        raise CrawlError("too_large", f"the list is over {limits.mib(limits.LIST_BYTES)}")


def _raw(url: str) -> str:
    page = rf"{addresses.GITHUB}/([^/]+/[^/]+)/blob/"
    return re.sub(f"^{page}", r"https://raw.githubusercontent.com/\1/", url)


def _readme(web: Web) -> bytes:
    """Read the list through git, which knows its default branch and whether that has moved."""
    url = web.source.location
    for _ in range(limits.REDIRECTS):
        try:
            return _readme_at(web, url)
        except MovedError as moved:
            url = moved.args[0]
    raise CrawlError("endless", f"more than {limits.REDIRECTS} redirects")


def _readme_at(web: Web, url: str) -> bytes:
    key, ref = f"README of {addresses.without_credentials(url)}", web.source.ref or "HEAD"
    known = state.load_page(web.layout, key)
    named = web.source.origin != "shipped"
    with remotes.connect(web.layout, web.access, url, named=named) as remote:
        if known and remote.head(ref) == known.etag:
            return blobs.get(web.layout, known.sha256)
        tree = CommitTree(web.layout, remote, ref, {})
        names = sorted(filter(_README.fullmatch, tree.modes), key=lambda name: "/" in name)
        tree.prepare([path for path, mode in tree.modes.items() if mode == trees.LINK])
        if not names or not (path := trees.resolve(tree, names[0])):
            raise CrawlError("malformed", "the repository has no README.md")
        tree.prepare([path])
        _check_size(tree.size(path))
        markdown = tree.read(path)
    state.save_page(web.layout, key, state.Page(blobs.put(web.layout, markdown), tree.commit))
    return markdown
