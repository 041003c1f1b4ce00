"""Which of a skill's files are there only to be read, and which of those matter most."""

import re
from collections.abc import Iterable, Sequence
from pathlib import PurePosixPath

from skillmill.core.legal_files import is_legal_file
from skillmill.rules.safety.files.bundle import Text

_DOCUMENT = re.compile(r"(?i)\.(?:md[xc]?|markdown|te?xt|rst|adoc|docx|pptx|xlsx|odt)$")
_DATA = re.compile(
    r"(?i)\.(?:json[lc]?|ndjson|geojson|[ct]sv|dat|xml|xsd|svg|html?|s?css|tex|bib|bst|sty|log"
    r"|lock|map|patch|diff)$"
)
# A host or a package manager runs what these name.
_MANIFEST = re.compile(
    r"(?i)(?:^|/)(?:\..*|[^/]*(?:hooks|mcp|settings|plugin)[^/]*|package|composer|deno|tasks|pom)"
    r"\.(?:jsonc?|xml)$"
)
_INTERPRETER = r"(?:(?:ba|z|da|k)?sh|python[\d.]*|node|deno|bun|ruby|perl|php|pwsh)"
_GIVEN = re.compile(
    rf"(?m)(?:\b(?:{_INTERPRETER}|source|eval|exec)|^[ \t]*+\.)(?: +-\S{{1,40}}){{0,4}}"
    r"[ (<\"'$]++(?=(?:cat |open\()?(\S{1,200}))"
)
_PIPED = re.compile(rf"(?m)^(.*)\| *(?:sudo )?{_INTERPRETER}\b")
_NAME = re.compile(r"[\w.-]+")


def references(texts: Sequence[Text]) -> list[Text]:
    """Return a bundle's documents and then its data, those that the SKILL.md names first."""
    main, *bundled = texts
    found = [text for text in bundled if _is_document_or_data(text)]
    run = _run_by_interpreters(texts) if found else set()

    def place(text: Text) -> tuple[bool, bool, bool, int]:
        is_data, is_named = not _DOCUMENT.search(text.name), _name(text) in main.text
        return is_legal_file(text.name), is_data, not is_named, len(text.text)

    return sorted((text for text in found if _name(text) not in run), key=place)


def _is_document_or_data(text: Text) -> bool:
    """Only known kinds are. Any other file might be a program."""
    if text.text.startswith("#!"):
        return False
    if text.language == "prose":
        return bool(_DOCUMENT.search(text.name)) or is_legal_file(text.name)
    return bool(_DATA.search(text.name)) and not _MANIFEST.search(text.name)


def _run_by_interpreters(texts: Iterable[Text]) -> set[str]:
    """Name the files that are given to an interpreter: each is a script, whatever it is called."""
    given = (words for t in texts for words in (*_GIVEN.findall(t.text), *_PIPED.findall(t.text)))
    return {name.rstrip(".") for words in given for name in _NAME.findall(words)}


def _name(text: Text) -> str:
    return PurePosixPath(text.name).name
