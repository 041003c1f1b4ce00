"""The scripts of a web page, and the words of an Office or OpenDocument file."""

import html
import re
from collections.abc import Sequence

from skillmill.core.archives import Member, Refused
from skillmill.rules.safety.files import reading

PAGES = frozenset({".html", ".htm", ".xhtml", ".svg", ".vue", ".svelte"})

_SCRIPT = re.compile(r"<(?:svg:)?script\b([^>]*+)>?(.*?)(?:</(?:svg:)?script|\Z)", re.I | re.S)
_DATA_TYPE = re.compile(r"""\s++type=["']?(?:[\w/+]*json|importmap|[\w/-]*template)\b""", re.I)
_CDATA = re.compile(r"<!\[CDATA\[|\]\]>")
_ENTITY = re.compile(r"&(#x?|)0*+(\w{1,32});")

_MACROS = re.compile(r"vbaproject|macrosheets/|^Basic/.*(?<!-l[bc])\.xml$", re.IGNORECASE)
_PARTS = frozenset({".xml", ".rels", ".vml", ".rdf"})
_DESCRIPTION = re.compile(r' (?:descr|title|alt)="([^"<]++)"')
# Runs of one paragraph are joined, since a word may be split between them.
_PARAGRAPH_END = re.compile(
    r"</(?:(?:\w++:)?(?:p|h|si|is|text)>|(?<!></)(?!(?:\w++:)?(?:t|span|a|delText)>)[^<>]*+>)"
    r"|<!--|-->"
)
_SPACE = re.compile(r"<\w++:(?:s|tab|br|cr|line-break)(?: [^<>]*+|/)?>")
_TAG = re.compile(r"<[^<>]*+>")
_LETTER = re.compile(r"[^\W\d_]|[\u200b-\u200d\U000e0000-\U000e01ef]")


def _unescape(text: str) -> str:
    # Entity by entity, because the library raises on a number of thousands of digits.
    return _ENTITY.sub(lambda entity: html.unescape(f"&{entity[1]}{entity[2]};"), text)


def scripts(page: str, *, xml: bool = False) -> str:
    """Return the JavaScript of a page, each line at the number that it has there."""
    pieces, position = [], 0
    for script in _SCRIPT.finditer(page):
        source = script[2]
        # A tag in a comment could otherwise pass the script after it off as data.
        if not source.strip() or (_DATA_TYPE.match(script[1]) and "<script" not in source.lower()):
            continue
        if xml:
            source = _CDATA.sub("", source) if "<![CDATA[" in source else _unescape(source)
        pieces += ["\n" * page.count("\n", position, script.start(2)) or ";", source]
        position = script.end(2)
    return "".join(pieces).removeprefix(";")


def is_document(members: Sequence[Member]) -> bool:
    return any(
        path == "[Content_Types].xml" or (path == "mimetype" and b".opendocument." in data)
        for path, _, data in members
    )


def document(members: Sequence[Member]) -> tuple[str, list[Member]]:
    """Return every paragraph of a document once, shown or not, and the members that are not XML.

    Tags are stripped and not parsed, so no entity expands and no damage hides the words after it.
    """
    paragraphs: dict[str, None] = {}
    others = []
    for member in members:
        if _MACROS.search(member.path):
            raise Refused("it has macros")
        is_part = reading.suffix(member.path) in _PARTS or member.path.endswith(".rels")
        texts = reading.decode(member.path, member.data) if is_part else []
        if len(texts) != 1 or not texts[0].lstrip().startswith("<"):
            others.append(member)
            continue
        xml = _CDATA.sub("", texts[0])
        words = _TAG.sub("", _SPACE.sub(" ", _PARAGRAPH_END.sub("\0", xml)))
        for paragraph in (*words.split("\0"), *_DESCRIPTION.findall(xml)):
            if _LETTER.search(paragraph):
                paragraphs[_unescape(paragraph).strip()] = None
    return "\n\n".join(paragraphs), others
