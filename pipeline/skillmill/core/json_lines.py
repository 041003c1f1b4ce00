"""Files of JSON lines, as users write them. A mistake is named with its line."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from skillmill.core.errors import UsageError
from skillmill.core.text import read_file, unfenced

_ONE_OBJECT = "each line must be one JSON object"
_ARRAY = "this is an array; `jq -c '.[]'` writes its items one to a line"


def read_objects(path: Path, what: str) -> Iterator[tuple[str, dict[str, Any]]]:
    """Yield each object after its place, with which an error about it should start."""
    # Not splitlines: JSON may hold U+2028 and its like unescaped.
    for number, line in enumerate(unfenced(read_file(path, what)).split("\n"), 1):
        place = f"{path}, line {number}"
        if line.strip():
            try:
                yield place, read_object(line)
            except UsageError as error:
                raise UsageError(f"{place}: {error}") from None


def read_object(line: str) -> dict[str, Any]:
    try:
        record = json.loads(line)
    except json.JSONDecodeError as error:
        raise UsageError(f"{_ONE_OBJECT}: {_cause(line.strip(), error)}") from None
    except (ValueError, RecursionError):
        raise UsageError("it nests too deeply, or has a number that is too long") from None
    if not isinstance(record, dict):
        raise UsageError(_ONE_OBJECT + (f": {_ARRAY}" if isinstance(record, list) else ""))
    return record


def _cause(line: str, error: json.JSONDecodeError) -> str:
    if line.startswith("["):
        return _ARRAY
    if line.startswith(("#", "//")):
        return "JSON has no comments"
    if line == "{":
        return "this one is spread over several lines; `jq -c .` joins them"
    if re.search(r",\s*[]}]*$", line):
        return "remove its last comma"
    found = repr(error.doc[error.pos]) if error.pos < len(error.doc) else "the line's end"
    return f"{error.msg.removesuffix(' at')} at column {error.colno}, which has {found}"
