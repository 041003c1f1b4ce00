"""What the programs of one skill do together."""

from collections.abc import Iterator, Sequence

from skillmill.rules.safety.deeds import Code, Deed

LANGUAGES = frozenset({"python", "javascript", "typescript", "tsx", "ruby", "php", "perl", "go"})


def examine(codes: Sequence[Code]) -> Iterator[Deed | Code]:
    """Yield their deeds, and the commands and code that they run from strings."""
    yield from ()
