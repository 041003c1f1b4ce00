"""A skill's Markdown as HTML that hides nothing, and that leads nowhere but to its own files."""

import posixpath
from collections.abc import Iterator, Mapping, Sequence
from urllib.parse import unquote

from markdown_it import MarkdownIt
from markdown_it.token import Token
from markdown_it.tree import SyntaxTreeNode
from markupsafe import Markup

from skillmill.review.site.text import visible
from skillmill.rules.safety.credentials import redact


class _Parser(MarkdownIt):
    """No address becomes a link, so each is kept as it was written."""

    def validateLink(self, url: str) -> bool:
        return True

    def normalizeLink(self, url: str) -> str:
        return url

    def normalizeLinkText(self, link: str) -> str:
        return link


# An agent reads tags, comments, entities and link definitions as they stand, so they stay text.
_PARSER = _Parser("js-default", {"maxNesting": 20}).disable(["entity", "reference"])
_LONGEST = 200_000
"""Characters. The parser takes about a second for each million."""


def render(source: str, links: Mapping[str, str]) -> Markup:
    """`links` maps the paths of the skill's files to their pages."""
    source = redact(source)
    if len(source) > _LONGEST:
        return _as_written(source)
    lines, pieces = source.split("\n"), []
    blocks = SyntaxTreeNode(_PARSER.parse(source)).children
    starts = [block.map[0] for block in blocks if block.map]
    for block, start, end in zip(blocks, starts, [*starts[1:], None], strict=False):
        written = "\n".join(lines[start:end])
        # Markdown drops a table's spare cells, and whatever is nested too deep.
        lossless = _letters("".join(_words(block.to_tokens()))) >= _letters(written)
        pieces.append(_html(block, links) if lossless else _as_written(written))
    return Markup().join(pieces)


def _as_written(text: str) -> Markup:
    return Markup("<pre>%s</pre>") % visible(text.rstrip())


def _letters(text: str) -> int:
    return sum(map(str.isalpha, text))


def _words(tokens: Sequence[Token]) -> Iterator[str]:
    for token in tokens:
        yield from _words(token.children) if token.children else [token.content]
        yield from map(str, token.attrs.values()) if token.tag in ("a", "img") else ()
        yield token.info if token.type == "fence" else ""


def _html(node: SyntaxTreeNode, links: Mapping[str, str]) -> Markup:
    """Every tag is written here, and no attribute holds anything of the skill's."""
    inner = Markup().join(_html(child, links) for child in node.children)
    match node.type:
        case "text":
            return visible(node.content)
        case "softbreak":
            return Markup("\n")
        case "hardbreak" | "hr":
            return Markup("<%s>") % node.tag
        case "code_inline":
            return Markup("<code>%s</code>") % visible(node.content)
        case "fence" | "code_block":
            info = node.info and Markup("<small>%s</small>") % visible(node.info)
            return Markup("<pre>%s%s</pre>") % (info, visible(node.content))
        case "link" | "image":
            return _reference(node, inner, links)
        case "ordered_list":
            return Markup('<ol start="%d">%s</ol>') % (int(node.attrs.get("start", 1)), inner)
        case "table":
            return Markup('<div class="scroll"><table>%s</table></div>') % inner
    if node.type == "inline" or node.hidden:
        return inner
    return Markup("<{0}>{1}</{0}>").format(node.tag, inner)


def _reference(node: SyntaxTreeNode, words: Markup, links: Mapping[str, str]) -> Markup:
    address = str(node.attrs.get("href", node.attrs.get("src")))
    rest = [address] if visible(address) != words else []
    rest += [str(node.attrs["title"])] if "title" in node.attrs else []
    if page := links.get(posixpath.normpath(unquote(address))):
        words = Markup('<a href="%s">%s</a>') % (page, words)
    target = Markup(" <small>%s</small>") % visible(" ".join(rest)) if rest else ""
    return Markup('<span class="%s">%s%s</span>') % (node.type, words, target)
