"""The embedded judge's weights, where a setting names a file of them."""

from skillmill.core.errors import UsageError
from skillmill.warehouse import storage


def read_weights(location: str | None) -> bytes | None:
    try:
        return None if location is None else storage.read(location)
    except OSError as error:
        cause = error.strerror or "no such file"
        raise UsageError(f"cannot read the judge's weights {location}: {cause}") from None
