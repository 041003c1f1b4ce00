"""The commands in settings: hooks, MCP servers, install scripts and workflows."""

from collections.abc import Iterator

from skillmill.rules.safety.deeds import Code, Deed

LANGUAGES = frozenset({"json", "yaml", "toml"})


def examine(code: Code) -> Iterator[Deed | Code]:
    """Yield what the settings do by themselves, and the commands that they hold."""
    yield from ()
