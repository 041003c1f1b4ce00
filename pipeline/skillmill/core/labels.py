"""Files of labels: what someone holds a skill's category and scores to be."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from skillmill.core.errors import UsageError
from skillmill.core.plugins import Opinion
from skillmill.core.text import read_file

TARGETS = ("category", "utility", "robustness", "safety")

Values = dict[str, Any]
"""By target: a category's name, or a score."""


class Place(NamedTuple):
    repo: str
    path: str


def read_labels(file: Path) -> Iterator[tuple[Place, Values]]:
    """Read JSON lines with `repo`, `path`, and any of the targets."""
    for number, line in enumerate(read_file(file, "the labels").split("\n"), 1):
        if line.strip():
            try:
                yield _label(json.loads(line))
            except (ValueError, RecursionError, UsageError) as error:
                cause = error if isinstance(error, UsageError) else "it is not JSON"
                raise UsageError(f"{file}, line {number}: {cause}") from None


def values_of(judged: object) -> Values:
    """Return the targets that an opinion or a verdict speaks of."""
    return {key: value for key in TARGETS if (value := getattr(judged, key)) is not None}


def _label(row: Any) -> tuple[Place, Values]:
    if not isinstance(row, dict) or not all(isinstance(row.get(k), str) for k in Place._fields):
        raise UsageError("a label is an object with a `repo` and a `path`")
    given = {target: row.get(target) for target in TARGETS}
    if isinstance(given["category"], str):
        given["category"] = given["category"].strip().upper()
    if not (values := values_of(Opinion(**given))):
        raise UsageError(f"it has none of {', '.join(TARGETS)}")
    return Place(row["repo"], row["path"]), values
