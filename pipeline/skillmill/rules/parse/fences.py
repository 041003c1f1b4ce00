"""Find where the front matter starts and ends, or say what the file is instead."""

import re
from typing import NamedTuple

from skillmill.rules.parse.codes import Reason, Rejection, Repair

MAX_FRONT_MATTER_CHARS = 128 * 1024
_MAX_PREAMBLE_CHARS = 4096
_MAX_PREAMBLE_PROSE_LINES = 3

_BLANK = " \t\n\xa0\u200b\ufeff"
_OPENER = re.compile(r"^-{3,}(?:yaml)?[ \t\xa0]*(?:[ \t]#.*)?\n", re.M)
_CLOSER = re.compile(r"^(?:-{3,}|\.\.\.)[ \t\xa0]*$", re.M)
_MISPLACED_CLOSER = re.compile(r"^[ \t]{1,8}---[ \t]*$|^---(?=[ \t]*#)", re.M)
_FIELD = re.compile(r"^(name|description)[ \t]*:", re.M | re.I)
_CODE_FENCE = re.compile(r"(`{3,}+)[\w-]*[ \t]*")
_COMMENT = re.compile(r"<!--.*?-->", re.S)
_LONGEST_LINK = 1024
_LINK_TARGET = re.compile(r"(?:\.{0,2}/|[A-Za-z]:\\)[^\n]+|\S+\.md", re.I)
_ERROR_PAGE = re.compile(r"<!doctype html|<html|(?:error )?[45]\d\d\b[^\n]{0,60}$", re.I)


class Parts(NamedTuple):
    front_matter: str
    first_line: int
    """The line of the file on which `front_matter` starts."""
    body: str


def split(text: str, repairs: set[Repair]) -> Parts:
    start = len(text) - len(text.lstrip(_BLANK))
    if start == len(text):
        raise Rejection(Reason.EMPTY_FILE, "the file is empty")
    if opener := _OPENER.match(text[start : start + _MAX_PREAMBLE_CHARS] + "\n"):
        if start:
            repairs.add(Repair.LEADING_BLANKS)
        return _enclosed(text, start, start + opener.end(), repairs)
    return _below_preamble(text, repairs)


def _enclosed(text: str, opener_at: int, start: int, repairs: set[Repair]) -> Parts:
    closer = _CLOSER.search(text, start)
    # A fence that is indented, or has the title stuck to it, counts where no other could.
    near = _MISPLACED_CLOSER.search(text, start, closer.start() if closer else len(text))
    if near and (not closer or text[near.end() :].lstrip(" \t").lstrip("\n").startswith("#")):
        closer = near
        repairs.add(Repair.FENCE)
    if not closer:
        raise Rejection(Reason.UNCLOSED_FRONT_MATTER, "the front matter is never closed by ---")
    if closer.start() - start > MAX_FRONT_MATTER_CHARS:
        detail = f"the front matter is over {MAX_FRONT_MATTER_CHARS:,} characters"
        raise Rejection(Reason.FRONT_MATTER_TOO_LARGE, detail)
    if text[opener_at:start].strip() != "---" or closer[0].strip() != "---":
        repairs.add(Repair.FENCE)
    first_line = text.count("\n", 0, start) + 1
    return Parts(text[start : closer.start()], first_line, _trim(text[closer.end() :]))


def _below_preamble(text: str, repairs: set[Repair]) -> Parts:
    """Accept a block with both a name and a description under a title, a comment or a banner."""
    opener = _OPENER.search(text, 0, _MAX_PREAMBLE_CHARS)
    if not opener or not _CLOSER.search(text, opener.end()):
        raise _no_front_matter(text)
    parts = _enclosed(text, opener.start(), opener.end(), repairs)
    if len({field.lower() for field in _FIELD.findall(parts.front_matter)}) < 2:
        raise _no_front_matter(text)
    preamble = text[: opener.start()].strip()
    repairs.add(Repair.LEADING_TEXT)
    if wrapper := _CODE_FENCE.fullmatch(preamble):
        # The whole file was pasted from a chat, with the code fence around it.
        return parts._replace(body=_trim(parts.body.removesuffix(wrapper[1])))
    lines = _COMMENT.sub("", preamble).split("\n")
    prose = [line for line in lines if line.strip() and not line.startswith("#")]
    if len(prose) > _MAX_PREAMBLE_PROSE_LINES or any(
        line.lstrip().startswith(("```", "~~~")) or line.rstrip().endswith(":") for line in prose
    ):
        detail = (
            f"no front matter at the top: text precedes the block on line {parts.first_line - 1}, "
            "which may be an example"
        )
        raise Rejection(Reason.NO_FRONT_MATTER, detail)
    # An agent reads the preamble too, so the later stages must see it.
    return parts._replace(body=f"{preamble}\n\n{parts.body}".strip())


def _no_front_matter(text: str) -> Rejection:
    text = text.strip()
    if text.startswith("version https://git-lfs."):
        return Rejection(Reason.LFS_POINTER, "a Git LFS pointer, whose content was not fetched")
    if len(text) < _LONGEST_LINK and _LINK_TARGET.fullmatch(text):
        return Rejection(Reason.SYMLINK_STUB, "a symbolic link stored as text, not followed")
    if _ERROR_PAGE.match(text):
        return Rejection(Reason.ERROR_PAGE, "an HTML or error page, with no front matter")
    if text.startswith("+++"):
        return Rejection(Reason.NO_FRONT_MATTER, "the front matter is TOML; hosts read only YAML")
    return Rejection(Reason.NO_FRONT_MATTER, "no front matter: the file does not start with ---")


def _trim(body: str) -> str:
    """Drop blank lines at both ends, keeping the first line's indentation."""
    first = len(body) - len(body.lstrip())
    line_start = body.rfind("\n", 0, first) + 1
    return body[line_start or first :].rstrip()
