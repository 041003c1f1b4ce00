"""What a table of skills may hold, and the user's names for its columns."""

from collections.abc import Iterable

from skillmill.core.errors import UsageError

TEXTS = ("name", "description", "body")
"""Together they stand in for `content`."""
FIELDS = ("path", "content", *TEXTS, "front_matter", "repo", "license", "license_status")

Named = tuple[tuple[str, str], ...]
"""Fields, each with its column. An empty column leaves the field out."""


def read_map(entries: Iterable[str]) -> Named:
    """Read what `--map` was given: `FIELD=COLUMN`, or several with commas between."""
    pairs = [pair.partition("=") for entry in entries for pair in entry.split(",") if pair.strip()]
    for field, sign, _ in pairs:
        if not sign:
            raise UsageError(f"map takes FIELD=COLUMN, such as content=text, not {field!r}")
    return named((field, column) for field, _, column in pairs)


def named(pairs: Iterable[tuple[str, str]]) -> Named:
    columns: dict[str, str] = {}
    for written, column in pairs:
        if (field := spelt(str(written))) not in FIELDS:
            turned = spelt(column) in FIELDS
            advice = f"write {column}={written}" if turned else f"it has {', '.join(FIELDS)}"
            raise UsageError(f"a table has no field {written!r}: {advice}")
        if columns.setdefault(field, column.strip()) != column.strip():
            raise UsageError(f"two columns are named for {field}")
    if columns.get("content") and columns.get("body"):
        raise UsageError("name a column for content, which is the whole SKILL.md, or one for body")
    return tuple(sorted(columns.items()))


def spelt(name: str) -> str:
    """Return a field's or a column's name as `FIELDS` would spell it."""
    return name.strip().lower().replace("licence", "license")
