"""What a piece of shell, PowerShell or batch code does."""

from collections.abc import Iterator

from skillmill.rules.safety.deeds import Code, Deed

LANGUAGES = frozenset({"shell", "powershell", "batch", "dockerfile", "make"})


def examine(code: Code) -> Iterator[Deed | Code]:
    """Yield its deeds, and the code that it hands to another interpreter."""
    yield from ()
