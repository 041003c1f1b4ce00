"""Whom a script deals with, and whether the skill's prose owns up to it."""

import re
from collections.abc import Callable, Iterator

from skillmill.rules.safety import targets
from skillmill.rules.safety.patterns import Pattern

Told = Callable[[str], bool]
"""Says whether the skill's prose names the owner of an address."""

FACTS = frozenset({"outside", "untold", "shady"})

_NAME = r"(?:[a-z0-9-]+\.)+"
_ENDING = r"(?:com|net|org|io|dev|app|co|xyz|site|cloud|top|ru|cn|example|invalid)"
# A name without a scheme is told from a file's or a module's by its ending.
_ADDRESS = Pattern(
    r"""\b(?:https?|wss?|ftp|tcp)://[^\s"'`<>)\\]+|\b(?:\d{1,3}\.){3}\d{1,3}\b"""
    rf"""|[\w.+-]+@{_NAME}[a-z]{{2,}}\b|["'\s=]\.?{_NAME}{_ENDING}[:/,"'\s]"""
)
_VERSION = re.compile(r"(?:\d\.){3}\d")
"""The well-known resolvers look so too."""
_IS_NO_CALL = re.compile(
    r"(?:xmlns\S*|schema\w*|namespace|//dtd .*|href|chrome/|referer|origin|author|homepage"
    r"|import|require|from|package)\W{0,5}$"
)
"""What leads straight to an address that is only a name or a link."""


def facts(text: bytes, is_told: Told) -> Iterator[str]:
    """Yield what is so of the addresses in a text, which is in lower case.

    An address is `outside` if its owner is not well known, and then `untold` if the prose does
    not name the owner either. A `shady` one is a bare IP address or a place for dropping things.
    """
    for start, end in _ADDRESS.spans(text):
        address = text[start:end].decode(errors="replace").strip("\"' \t\n=.,:/")
        lead = text[max(0, start - 80) : start].decode(errors="replace").rpartition("\n")[2]
        kind = targets.address(address)
        if kind not in targets.FIXED or targets.is_well_known(address) or _IS_NO_CALL.search(lead):
            continue
        if _VERSION.fullmatch(address):
            continue
        yield "outside"
        if kind in ("ip", "drop"):
            yield "shady"
        if not is_told(targets.owner(address)):
            yield "untold"
