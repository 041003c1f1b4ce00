"""Words such as "Complete terms in LICENSE.txt", and the files that they mean."""

import posixpath
import re
from collections.abc import Iterable

from skillmill.core.legal_files import is_license_file
from skillmill.rules.license.wording import URL

_FOLDERS = r"(?:[\w.-]{1,80}/){0,12}"
_POINTER = re.compile(
    rf"(?<![\w./-])(?:/?{_FOLDERS}[\w.-]{{1,80}}\.(?i:txt|md|rst|html?|pdf)"
    rf"|/?{_FOLDERS}(?:LICEN[CS]E|COPYING)[-._][A-Za-z][\w.-]{{0,40}}(?<!\.)"
    rf"|[\w.-]{{0,80}}/{_FOLDERS}(?:LICEN[CS]E|COPYING)|COPYING)(?!\w)"
    # A bare LICENSE is a file's name only where it cannot be part of "MIT LICENSE".
    r"|(?:^|(?<=(?i:see) )|(?<=(?i:see the) )|(?<=\b(?i:in|to) )|(?<=(?i:root) )|(?<=[^ -~] )"
    r"|(?<=[^\s -~]))LICEN[CS]E\b(?!:| IN )"
    r"|(?<=(?i:see) )(?i:licen[cs]e)\b(?! (?i:in) )|\b(?i:licen[cs]e)(?= file\b)",
    re.ASCII,
)


def take_pointers(text: str) -> tuple[tuple[str, ...], str]:
    """Return the file names in a text, and the text with neither them nor its URLs."""
    text = URL.sub(" ", text)
    return tuple(dict.fromkeys(_POINTER.findall(text))), _POINTER.sub(" ", text)


def missing(pointer: str) -> str:
    """Say why a pointer leads nowhere. Above a skill, only files with telling names are kept."""
    unseen = "" if is_license_file(pointer) else ", or is not named like a licence file"
    return f"points to {pointer}, which is not there{unseen}"


def resolve(pointer: str, folder: str, paths: Iterable[str]) -> str | None:
    """Find the file that a pointer written in `folder` means: there, else in the closest above."""
    by_name: dict[str, str] = {}
    for path in sorted(paths):
        by_name[name := posixpath.normpath(path).lower()] = path
        if is_license_file(path):
            # "See LICENSE" may mean LICENSE.md, but "see LICENSE.txt" does not mean LICENSE.
            by_name.setdefault(re.sub(r"\.(txt|md|rst)$", "", name), path)
    # Above a checkout's subfolder, paths start with "../".
    for _ in range(folder.count("/") + 2 + max((p.count("../") for p in by_name), default=0)):
        wanted = posixpath.normpath(posixpath.join(folder, pointer)).lstrip("/").lower()
        if wanted in by_name or pointer.startswith("../"):
            return by_name.get(wanted)
        folder = posixpath.join(folder, "..")
    return None
