"""Which column of a file holds each field, or one line that says what is wrong."""

from skillmill.core.columns import FIELDS, TEXTS, Named, spelt
from skillmill.core.errors import UsageError
from skillmill.core.text import one_line
from skillmill.sources.tables.formats import Kinds, is_parquet, read_kinds

Columns = dict[str, str]
"""By field. It has `content` or else `body`. Rows may lack the columns that nobody named."""

_ALSO = {"path": "a number", "license": "a list", "front_matter": "an object"}
"""What a field may hold besides text."""
_MOST_LISTED = 12


def choose_columns(file: str, shown: str, named: Named) -> Columns:
    """A field is in the column of its own name, unless the user names another."""
    kinds, given = read_kinds(file, shown), dict(named)
    usual = {spelt(column): column for column in kinds or ()} | {c: c for c in kinds or ()}
    # A column that the user has put to one use does not also serve the field of its name.
    usual = {f: usual.get(f, f) for f in FIELDS if f in TEXTS or f not in given.values()}
    columns = {field: column for field, column in (usual | given).items() if column}

    def has(field: str) -> bool:
        return bool(given.get(field)) or columns.get(field) in (kinds or ())

    is_asked = any(map(given.get, TEXTS)) and not given.get("content")
    in_pieces = is_asked or (has("body") and not has("content"))
    unused = ("content",) if in_pieces else (*TEXTS, "front_matter")
    columns = {field: column for field, column in columns.items() if field not in unused}
    if kinds is None:
        return columns
    for field in ("path", *(TEXTS if in_pieces else ["content"]), *filter(has, columns)):
        _check(shown, field, columns.get(field), kinds)
    return {f: column for f, column in columns.items() if column in kinds or not is_parquet(file)}


def _check(shown: str, field: str, column: str | None, kinds: Kinds) -> None:
    if column is None or column not in kinds:
        first = ", ".join(name[:40] for name in list(kinds)[:_MOST_LISTED])
        listed = first + ", ..." * (len(kinds) > _MOST_LISTED)
        others = ", or those for name, description and body" if field == "content" else ""
        raise UsageError(
            one_line(
                f"{shown} has no column {column or field} (it has {listed}): "
                f"name the right one with --map {field}=COLUMN{others}"
            )
        )
    if (held := kinds[column]) and not held & {"text", _ALSO.get(field)}:
        raise UsageError(
            one_line(
                f"the column {column} of {shown} holds {' or '.join(sorted(held))}, not text: "
                f"name another with --map {field}=COLUMN"
            )
        )
