"""E-mail addresses that seem to be one person's own.

A byline or a public mail provider vouches for an address. Any other goes by how it is used: prose
gives an address so that one can write to it, while code and tables are full of invented ones.
"""

import itertools
import re
from collections.abc import Iterator
from enum import Enum, auto

from skillmill.rules.privacy.words import (
    PASSAGE,
    is_blank,
    is_made_of,
    is_plain_word,
    is_program,
    line_before,
    listed,
    words_of,
)
from skillmill.rules.safety.patterns import Pattern, Span

SIGN = r"[\w.+-]@[\w.-]+\.[A-Za-z]{2}"

# It starts at the `@`, which RE2 finds as fast as memory is read.
_HOST = r"(?:[A-Za-z0-9-]{1,63}\.){1,8}[A-Za-z0-9]{2,24}"
_DOMAIN, _DOMAIN_IN_A_URL = Pattern(f"@{_HOST}"), Pattern(f"%40{_HOST}")
_JOINT = re.compile(rb"[_.+-]|(?<=%)[0-9A-Fa-f]{2}")
_MAILBOX = re.compile(rb"(?:\\[nrt])?[_.+-]*+([A-Za-z0-9][\w.+-]*+)\Z")
# A login, a variable, or a handle such as `@name@host`.
_LOGIN = re.compile(rb"(?:://[^\s/]*|\b(?:ssh|scp|sftp|rsync|ssh-copy-id) [^|;]*|[$%}@])\Z")
_REMOTE_PATH = re.compile(rb":[/~\d]")
# On the address's line, or in the few fields that a manifest or a header gives an author.
_BYLINE = re.compile(
    r"(?i)(?:author(?!i[sz]|it)|maintainer|contributor|(?:created|written|developed|signed-off).by"
    r"|作者|作成者|开发者)(?:[^\n]*|(?:[^\n]*\n){1,3}[\W_]*(?:e-?mail|contact|邮箱)[\W_]*)\Z".encode()
)
_NAME = re.compile(r"((?:[^\W\da-z_][\w.'-]* )+[^\W\da-z_][\w'-]+)(?: [<(]|\]\(mailto:)\Z")
_AS_A_VALUE = re.compile(rb"""(?:["'`=]|,[^, ]*,|\|\s*|\s--?(?!-?account)[\w-]+[ =])\Z""")
_AS_A_SETTING = re.compile(rb"[A-Z]_(?:EMAIL|ACCOUNT|TO)\b|\bEMAIL\b|user\.email")
_AS_AN_EXAMPLE = re.compile(r"(?i)e\.g\.|example|sample|such as|avoid|例".encode())
_OF_A_GROUP = re.compile(rb"(?i)support|mailing list|\bteam\b|\bus\b|conduct|inquir|help ?desk")
_COMMON_ENDINGS = re.compile(
    r"[a-z]{2}|com|org|net|edu|gov|info|biz|name|dev|app|xyz|tech|pro|site|online|cloud|email"
    r"|studio|design|digital|agency|space|club|top|one|tools|team|work|systems|engineer|bio"
)
_SECOND_LEVELS = ("co", "com", "org", "net", "ac", "edu", "gov", "ne", "or")
_NEAR = 160
"""How many bytes a label or a name may stand before its address."""
_NEIGHBOURS = 20
_LONGEST_MAILBOX = 64
_MOST_CUTS = 5
"""On each side of the `@`, nearest first, so that a word full of hyphens is quick to redact."""


class _Standing(Enum):
    VOUCHED_FOR = auto()
    LIKELY = auto()
    DOUBTFUL = auto()
    INVENTED = auto()
    IMPERSONAL = auto()


def find(text: bytes, topic: str) -> Iterator[Span]:
    """`topic` is the skill's name. Where the address leaves a doubt, those around it decide."""
    spans = list(addresses(text))
    standings = [_standing(text, span, topic) for span in spans]
    for index, (span, standing) in enumerate(zip(spans, standings, strict=True)):
        around = range(max(0, index - _NEIGHBOURS), min(len(spans), index + _NEIGHBOURS + 1))
        company = [standings[at] for at in around if abs(spans[at][0] - span[0]) < PASSAGE]
        lead = company.count(_Standing.VOUCHED_FOR) - company.count(_Standing.INVENTED)
        if (
            standing is _Standing.VOUCHED_FOR
            or (standing is _Standing.LIKELY and lead >= 0)
            or (standing is _Standing.DOUBTFUL and lead > 0)
        ):
            yield span


def addresses(text: bytes) -> Iterator[Span]:
    """Yield all that have the shape of one. What follows a provider's `.com` is a file's ending."""
    for start, at, end in _places(text, _DOMAIN):
        shorter = text.rfind(b".", at, end)
        domain = text[at:shorter].decode()
        is_a_file = domain.lower().endswith(".com") and is_at_a_provider(domain)
        yield start, shorter if is_a_file and end - shorter > len(".br") else end


def mentions(text: bytes) -> Iterator[Span]:
    """An address may also be part of a longer word, such as `token_ADDRESS.json`, or of a URL."""
    for start, at, end in (*_places(text, _DOMAIN), *_places(text, _DOMAIN_IN_A_URL)):
        starts = [joint.end() for joint in _JOINT.finditer(text, start, at)]
        ends = [joint.start() for joint in _JOINT.finditer(text, at + 2, end)]
        yield from itertools.product([start, *starts[-_MOST_CUTS:]], [*ends[:_MOST_CUTS], end])


def key(address: str) -> str:
    return address.lower().replace("%40", "@")


def is_at_a_provider(address: str) -> bool:
    domain = key(address).partition("@")[2].removeprefix("vip.")
    is_listed = _owner(domain) in listed("providers") and domain.startswith(f"{_owner(domain)}.")
    return is_listed or domain == "mail.ru"


def _places(text: bytes, domain: Pattern) -> Iterator[tuple[int, int, int]]:
    """Yield where each starts, has its `@`, and ends."""
    for at, end in domain.spans(text):
        if mailbox := _MAILBOX.search(text, max(0, at - _LONGEST_MAILBOX), at):
            yield mailbox.start(1), at, end


def _standing(text: bytes, span: Span, topic: str) -> _Standing:
    start, end = span
    address, line = text[start:end].decode(), line_before(text, start, _NEAR)
    mailbox, domain = address.partition("@")[0].partition("+")[0], key(address).partition("@")[2]
    owner, words = _owner(domain), words_of(mailbox)
    if _LOGIN.search(line) or _REMOTE_PATH.match(text, end) or _is_a_machines(domain):
        return _Standing.IMPERSONAL
    at_a_provider = is_at_a_provider(address)
    if not at_a_provider and _is_made_up(domain):
        return _Standing.INVENTED
    credited = bool(_BYLINE.search(text[max(0, start - _NEAR) : start]))
    name = _name_before(line)
    if name and name[-1] in listed("bodies", "roles"):
        return _Standing.IMPERSONAL
    if name and len(name[-1]) > 3 and name[-1] in owner and not _is_stock(name):
        return _Standing.VOUCHED_FOR  # any mailbox at one's own domain, even `hello@`
    if is_blank(mailbox) or (_is_stock(words) and not credited):
        return _Standing.INVENTED
    if _is_a_role(words) and not (at_a_provider and len(words) > 1):
        return _Standing.IMPERSONAL
    if credited:
        return _Standing.VOUCHED_FOR
    if is_program(mailbox) or _names_a_thing(words, owner, topic):
        return _Standing.IMPERSONAL
    is_a_word = bool(words) and all(is_plain_word(word, text, start) for word in words)
    if at_a_provider:
        if not _could_be_issued(mailbox):
            return _Standing.INVENTED
        is_shown = is_a_word or _AS_AN_EXAMPLE.search(line)
        return _Standing.DOUBTFUL if is_shown else _Standing.VOUCHED_FOR
    if not words or len(words) > 4 or _OF_A_GROUP.search(line):
        return _Standing.IMPERSONAL
    is_data = _AS_A_VALUE.search(line) and not _AS_A_SETTING.search(line)
    is_doubtful = is_data or is_a_word or _AS_AN_EXAMPLE.search(line)
    return _Standing.DOUBTFUL if is_doubtful else _Standing.LIKELY


def _owner(domain: str) -> str:
    *labels, _ = domain.split(".")
    return labels[-2] if len(labels) > 1 and labels[-1] in _SECOND_LEVELS else labels[-1]


def _is_a_machines(domain: str) -> bool:
    ending = domain.rpartition(".")[2]
    return (
        ending in listed("no_mail")
        or not _COMMON_ENDINGS.fullmatch(ending)
        or any(f".{domain}".endswith(f".{machine}") for machine in listed("machines"))
        or is_program(_owner(domain))
    )


def _is_made_up(domain: str) -> bool:
    letters, words = re.sub(r"[\d-]", "", _owner(domain)), listed("bodies", "blanks")
    # One letter may tell two of them apart, as in `client-a`.
    is_generic = is_made_of(letters, words) or is_made_of(letters[:-1], words)
    return is_generic or any(word in letters for word in listed("fictions"))


def _name_before(line: bytes) -> list[str]:
    """The words of a name, as in `Given Family <` or `[Given Family](mailto:`."""
    found = _NAME.search(line.decode(errors="replace"))
    words = words_of(found[1]) if found else []
    return words if len(words) > 1 and listed("blanks").isdisjoint(words) else []


def _is_stock(words: list[str]) -> bool:
    """Whether it is made of the names of examples, and initials."""
    names = listed("stock_names")
    return bool(words) and all(len(word) < 3 or is_made_of(word, names) for word in words)


def _is_a_role(words: list[str]) -> bool:
    """A long role is seldom part of a name by chance, so it counts inside a word: `eusales`."""
    roles = listed("roles")
    long = tuple(role for role in roles if len(role) > 4)
    return any(word in roles or word.startswith(long) or word.endswith(long) for word in words)


def _names_a_thing(words: list[str], owner: str, topic: str) -> bool:
    """Whether the mailbox is called after the skill or the firm."""
    letters, things = "".join(words), [*words_of(topic), owner.replace("-", "")]
    return any(thing in words[:1] or (len(thing) > 4 and thing in letters) for thing in things)


def _could_be_issued(mailbox: str) -> bool:
    """Providers refuse a short name and a double dot, and keep round numbers for themselves."""
    return len(mailbox) > 4 and not re.search(r"\.\.|0000", mailbox)
