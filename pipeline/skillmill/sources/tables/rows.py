"""From a row to the folder that it stands for. A bad row is a folder too, with a refusal."""

import functools
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

import yaml

from skillmill.core.records import File, Folder
from skillmill.core.text import printable
from skillmill.sources import addresses, limits, targets
from skillmill.sources.files import Put, is_unsafe
from skillmill.sources.tables.columns import Columns
from skillmill.sources.tables.formats import Unread, kind_of
from skillmill.sources.trees import REGULAR, is_skill_file

_MAIN = "SKILL.md"
_ROOTED = re.compile(r"~/|[A-Za-z]:/")
_LONGEST_PATH = 1024
_LONGEST_LICENSE = 4096


class Reason(StrEnum):
    BAD_ROW = "bad_row"
    UNSAFE_PATH = "unsafe_path"
    REPEATED_PATH = "repeated_path"
    TOO_LARGE = "file_too_large"


@dataclass
class _RefusedError(Exception):
    reason: Reason
    detail: str


def read_row(
    place: str, row: Mapping[str, Any] | Unread, columns: Columns, put: Put
) -> tuple[str, Folder]:
    """Return a row's repository, or "" if it names none, and its folder.

    A row that has no usable path is listed under its `place` in the table.
    """
    if isinstance(row, Unread):
        reason = Reason.TOO_LARGE if row.is_too_large else Reason.BAD_ROW
        return "", refused(place, reason, f"{place}: {row.cause}")
    fields, repo, path = _Fields(row, columns), "", place
    try:
        repo = _repository((fields.text("repo") or "").strip())
        path = _path(fields.needed("path"))
        data = _composed(fields) if "body" in columns else _encoded(fields.needed("content"))
        if len(data) > limits.SKILL_BYTES:
            excess = f"{len(data):,} bytes; the limit is {limits.SKILL_BYTES:,}"
            raise _RefusedError(Reason.TOO_LARGE, excess)
        stated = _license(fields)
    except _RefusedError as error:
        return repo, refused(path, error.reason, f"{place}: {error.detail}")
    main = File(path.rpartition("/")[2], put(data), len(data), REGULAR)
    return repo, Folder(path, (main,), stated_license=stated)


def refused(path: str, reason: Reason, detail: str) -> Folder:
    detail = printable(detail)
    return Folder(path, (File(_MAIN, None, 0, REGULAR, detail),), refusal=(reason.value, detail))


@dataclass(frozen=True)
class _Fields:
    row: Mapping[str, Any]
    columns: Columns

    def value(self, field: str) -> Any:
        return self.row.get(self.columns[field]) if field in self.columns else None

    def text(self, field: str) -> str | None:
        value = self.value(field)
        return None if value is None else self.as_text(field, value)

    def needed(self, field: str) -> str:
        if (text := self.text(field)) is None:
            raise self.wrong(field, "is missing or null")
        return text

    def as_text(self, field: str, value: object) -> str:
        if isinstance(value, bytes):
            return value.decode("utf-8", "surrogateescape")
        if field == "path" and type(value) is int:
            return str(value)
        if not isinstance(value, str):
            raise self.wrong(field, f"is {kind_of(value)}, not text")
        return value

    def wrong(self, field: str, how: str) -> _RefusedError:
        return _RefusedError(Reason.BAD_ROW, f"{self.columns[field]} {how}")


@functools.lru_cache(maxsize=1024)
def _repository(written: str) -> str:
    """A URL gets the name that a crawl would give it. A name stays as it is spelled."""
    is_link = addresses.is_url(written) or written.startswith("github.com/")
    address = addresses.repository(written) if is_link else None
    name = targets.discovered(address).repo if address else written.rstrip("/")
    return name and _safe(name, "repository")


def _path(written: str) -> str:
    """A path is that of the SKILL.md or of its folder."""
    if not (path := written.strip().replace("\\", "/")):
        raise _RefusedError(Reason.BAD_ROW, "its path is empty")
    path = path if is_skill_file(path) else f"{path.removesuffix('/')}/{_MAIN}"
    return _safe(path.removeprefix("./"), "path")


def _safe(path: str, what: str) -> str:
    if len(path) > _LONGEST_PATH or path.count("/") > limits.DEPTH:
        problem = f"is over {_LONGEST_PATH:,} characters long or {limits.DEPTH} folders deep"
    elif printable(path) != path or "\n" in path:
        problem = "has an invisible character, or is not UTF-8"
    elif is_unsafe(path) or _ROOTED.match(path):
        problem = "is absolute, or has a part that is empty, `.`, `..` or `.git`"
    else:
        return path
    shown = addresses.without_credentials(path)[:200]
    raise _RefusedError(Reason.UNSAFE_PATH, f"its {what} {shown} {problem}")


def _composed(fields: _Fields) -> bytes:
    """Write the SKILL.md that the parser reads as these fields."""
    body = fields.needed("body")
    own = {field: text for field in ("name", "description") if (text := fields.text(field))}
    try:
        header = yaml.dump(
            own | _front_matter(fields) | own,
            Dumper=yaml.CSafeDumper,
            sort_keys=False,
            allow_unicode=True,
            width=limits.SKILL_BYTES,
        )
    except (UnicodeError, RecursionError, yaml.YAMLError):
        detail = "its fields cannot be written as front matter: they may not be UTF-8"
        raise _RefusedError(Reason.BAD_ROW, detail) from None
    return _encoded(f"---\n{header}---\n\n{body.rstrip()}\n")


def _front_matter(fields: _Fields) -> dict[str, Any]:
    value = fields.value("front_matter")
    try:
        found = json.loads(value) if value and isinstance(value, str | bytes) else value or {}
    except ValueError:
        found = None
    if not isinstance(found, dict):
        raise fields.wrong("front_matter", "is not a JSON object")
    return {key: value for key, value in found.items() if value is not None}


def _encoded(text: str) -> bytes:
    try:
        return text.encode("utf-8", "surrogateescape")
    except UnicodeError:
        raise _RefusedError(Reason.BAD_ROW, "its text has half of a surrogate pair") from None


def _license(fields: _Fields) -> str | None:
    """All of a list's licences apply. What a release did not clear is not cleared by its copy."""
    value = fields.value("license")
    listed = value if isinstance(value, list) else [value]
    names = [fields.as_text("license", one).strip() for one in listed if one is not None]
    names = [name for name in names if name]
    stated = " AND ".join(f"({n})" if len(names) > 1 and " " in n else n for n in names)
    if (status := fields.text("license_status")) in ("restricted", "unresolved"):
        stated = f"{stated}; its status is {status}".lstrip("; ")
    return printable(stated[:_LONGEST_LICENSE]) or None
