"""Files of labels: what someone holds a skill's category and scores to be."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from skillmill.core.errors import UsageError
from skillmill.core.json_lines import read_objects
from skillmill.core.plugins import Opinion

TARGETS = ("category", "utility", "robustness", "safety")

Values = dict[str, Any]
"""By target: a category's name, or a score."""


class Place(NamedTuple):
    repo: str
    path: str


def read_labels(file: Path) -> Iterator[tuple[Place, Values]]:
    """Read JSON lines with `repo`, `path`, and any of the targets."""
    for place, row in read_objects(file, "the labels"):
        try:
            yield _label(row)
        except UsageError as error:
            raise UsageError(f"{place}: {error}") from None


def values_of(judged: object) -> Values:
    """Return the targets that an opinion or a verdict speaks of."""
    return {key: value for key in TARGETS if (value := getattr(judged, key)) is not None}


def _label(row: dict[str, Any]) -> tuple[Place, Values]:
    if not all(isinstance(row.get(key), str) for key in Place._fields):
        raise UsageError("a label is an object with a `repo` and a `path`")
    given = {target: row.get(target) for target in TARGETS}
    if isinstance(given["category"], str):
        given["category"] = given["category"].strip().upper()
    if not (values := values_of(Opinion(**given))):
        raise UsageError(f"it has none of {', '.join(TARGETS)}")
    return Place(row["repo"], row["path"]), values
