"""E-mail addresses that seem to be one person's own."""

import re
from collections.abc import Iterator

from skillmill.rules.privacy.words import (
    is_blank,
    is_made_of,
    is_program,
    line_before,
    listed,
    words_of,
)
from skillmill.rules.safety.patterns import Pattern, Span

SIGN = r"[\w.+-]@[\w.-]+\.[A-Za-z]{2}"

# It starts at the `@`, which RE2 finds as fast as memory is read.
_DOMAIN = Pattern(r"@(?:[A-Za-z0-9-]{1,63}\.){1,8}[A-Za-z0-9]{2,24}")
_MAILBOX = re.compile(rb"(?:\\[nrt])?[_.+-]*+([A-Za-z0-9][\w.+-]*+)\Z")
# A login, a variable, or a handle such as `@name@host`.
_LOGIN = re.compile(rb"(?:://[^\s/]*|\b(?:ssh|scp|sftp|rsync|ssh-copy-id) [^|;]*|[$%}@])\Z")
_CREDIT = re.compile(r"(?i)author|maintain|contribut|created by|written by|作者|作成者".encode())
_AFTER_NAME = re.compile(rb"[A-Z]\S+ [A-Z]\S+ [<(]\Z")
_OF_A_GROUP = re.compile(rb"(?i)support|mailing list|\bteam\b|\bus\b|conduct|inquir|help ?desk")
_COMMON_ENDINGS = re.compile(
    r"[a-z]{2}|com|org|net|edu|gov|info|biz|name|dev|app|xyz|tech|pro|site|online|cloud|email"
    r"|studio|design|digital|agency|space|club|top|one|tools|team|work|systems|engineer|bio"
)
_SECOND_LEVELS = ("co", "com", "org", "net", "ac", "edu", "gov", "ne", "or")
_NEAR = 100
_LONGEST_MAILBOX = 64


def find(text: bytes, topic: str) -> Iterator[Span]:
    """`topic` is the skill's name. A mailbox that is named in it is the product's."""
    for start, end in mentions(text):
        before = line_before(text, start, _NEAR)
        if not _LOGIN.search(before) and _is_personal(text[start:end].decode(), before, topic):
            yield start, end


def mentions(text: bytes) -> Iterator[Span]:
    for at, end in _DOMAIN.spans(text):
        if mailbox := _MAILBOX.search(text, max(0, at - _LONGEST_MAILBOX), at):
            yield mailbox.start(1), end


def key(address: str) -> str:
    return address.lower()


def is_at_a_provider(address: str) -> bool:
    domain = key(address).partition("@")[2]
    return _owner(domain) in listed("providers") or domain == "mail.ru"


def _owner(domain: str) -> str:
    *labels, _ = domain.split(".")
    return labels[-2] if len(labels) > 1 and labels[-1] in _SECOND_LEVELS else labels[-1]


def _is_personal(address: str, before: bytes, topic: str) -> bool:
    mailbox, domain = address.partition("@")[0].partition("+")[0], key(address).partition("@")[2]
    owner, ending = _owner(domain), domain.rpartition(".")[2]
    if ending in listed("no_mail") or not _COMMON_ENDINGS.fullmatch(ending):
        return False
    if any(f".{domain}".endswith(f".{machine}") for machine in listed("machines")):
        return False
    words, credited = words_of(mailbox), bool(_CREDIT.search(before))
    if is_blank(mailbox) or (_is_stock(mailbox, words) and not credited):
        return False
    if is_at_a_provider(address):
        return len(mailbox) > 3
    if not words or not listed("roles").isdisjoint(words) or _is_made_up(owner):
        return False
    if credited or _AFTER_NAME.search(before):
        return True
    names_a_product = words[0] in words_of(topic) or "".join(words) == owner.replace("-", "")
    return not (
        names_a_product or is_program(mailbox) or is_program(owner) or _OF_A_GROUP.search(before)
    )


def _is_stock(mailbox: str, words: list[str]) -> bool:
    stock = listed("stock_names")
    return len(mailbox) < 3 or (bool(words) and all(w in stock or len(w) == 1 for w in words))


def _is_made_up(owner: str) -> bool:
    letters, words = re.sub(r"[\d-]", "", owner), listed("made_up", "blanks")
    # One letter may tell two of them apart, as in `client-a`.
    is_generic = is_made_of(letters, words) or is_made_of(letters[:-1], words)
    return is_generic or any(word in letters for word in listed("fictions"))
