"""Home folders that give away the name of somebody's account."""

import re
from collections.abc import Iterator

from skillmill.rules.privacy.words import is_blank, is_plain_word, is_program, listed, words_of
from skillmill.rules.safety.patterns import Pattern, Span

SIGN = r"/(?:Users|home)/|\\[Uu]sers\\|-Users-"

# A path; on Windows, where a name may have a space; and as Claude Code names a project's folder.
_HOME = Pattern(
    r"/(?:Users|home)/[\pL\d][\pL\d_.-]{0,31}"
    r"|\\[Uu]sers\\{1,4}(?:\pL+ \pL+\\|[\pL\d][\pL\d_.-]{0,31})"
    r"|-Users-[A-Za-z\d]{1,32}-"
)
_PARTS = re.compile(r"(.(\w+)[/\\-]+)(.+?)[\\.-]*")
_ROOT = re.compile(rb"(?:\A|[^\w.~/}\])-]|\\[nt]|:-|file://|/[a-z]|/var)\Z")
_PROJECT_ROOT = re.compile(rb"(?:\A|\W)\Z")


def find(text: bytes, topic: str) -> Iterator[Span]:
    """Yield the account's name in each."""
    for start, folder, (first, last) in _paths(text):
        root = _PROJECT_ROOT if text[start : start + 1] == b"-" else _ROOT
        # `/home/pricing` is as likely a page of a site.
        is_folder = folder != "home" or text[last : last + 1] == b"/"
        is_home = is_folder and root.search(text[max(0, start - 8) : start])
        name = text[first:last].decode()
        # On a server, a program gets an account under its own name.
        is_a_service = folder == "home" and is_plain_word(name, text, start)
        if is_home and not is_a_service and _is_personal(name, topic):
            yield first, last


def mentions(text: bytes) -> Iterator[Span]:
    return (name for _, _, name in _paths(text))


def key(name: str) -> str:
    return name.lower()


def _paths(text: bytes) -> Iterator[tuple[int, str, Span]]:
    for start, end in _HOME.spans(text):
        if parts := _PARTS.fullmatch(text[start:end].decode()):
            first = start + len(parts[1])
            yield start, parts[2], (first, first + len(parts[3].encode()))


def _is_personal(name: str, topic: str) -> bool:
    if not name.isascii():
        return not re.search("用户|用戶|ユーザ|사용자|名|你的", name)
    impersonal = listed("roles", "system_accounts", "stock_names").union(words_of(topic))
    return (
        len(name) > 2
        and not (is_blank(name) or name.isupper() or is_program(name))
        and not impersonal.issuperset(words_of(name))
    )
