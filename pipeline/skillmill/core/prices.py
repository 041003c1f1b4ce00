"""What a provider charges."""

from typing import NamedTuple


class Price(NamedTuple):
    """Dollars for a million tokens."""

    input: float
    output: float
    cache_read: float
    cache_write: float

    def of(self, read: int, written: int) -> float:
        """Return the dollars for tokens of which the provider has cached none."""
        return (read * self.input + written * self.output) / 1e6
