"""What the files that pydantic reads for us have in common."""

from typing import Any

from pydantic import ValidationError

_LONGEST_KEY = 100


def first_mistake(error: ValidationError) -> str:
    """Its place and its cause, as in `item 2: rubrics: Field required`."""
    first = error.errors()[0]
    place = (f"item {at + 1}" if isinstance(at, int) else at[:_LONGEST_KEY] for at in first["loc"])
    return ": ".join([*place, first["msg"].removeprefix("Value error, ")])


def without_nulls(entry: Any) -> Any:
    """Exporters write null for a key that has no value, which must then take its default."""
    if not isinstance(entry, dict):
        return entry
    return {key: value for key, value in entry.items() if value is not None}
