"""What a provider charges."""

from typing import NamedTuple


class Price(NamedTuple):
    """Dollars for a million tokens."""

    input: float
    output: float
    cache_read: float
    cache_write: float

    def of(self, read: int, written: int, cached: int = 0) -> float:
        """Return the dollars for these tokens. `cached` counts among those read."""
        return (
            (read - cached) * self.input + cached * self.cache_read + written * self.output
        ) / 1e6
