"""What is checked before a script runs, and in its result. The run itself is the stage between."""

import ast
import warnings
from collections.abc import Iterator, Sequence
from typing import Any

from skillmill.core.errors import UsageError

LONGEST_SCRIPT = 20_000
"""With this, `get_skill` stays about the size of the server's other replies."""
_PLACEHOLDERS = ("", "unknown", "none", "null", "n/a")
_FEWEST_RECITED = 3
"""Fewer values than this may well be constants, such as `even` and `odd`."""
_RECITED_SHARE = 0.8


def check_syntax(code: str) -> None:
    """Nothing is run."""
    if not code.strip() or len(code) > LONGEST_SCRIPT:
        raise UsageError(f"nothing was saved: a script has from 1 to {LONGEST_SCRIPT:,} characters")
    try:
        _parse(code)
    except SyntaxError as error:
        at, lines = error.lineno or 1, list(enumerate(code.split("\n"), 1))
        near = "".join(f"\n{n:>4} {line[:200]}" for n, line in lines[max(0, at - 3) : at + 2])
        raise UsageError(
            f"nothing was saved: SyntaxError on line {at}: {error.msg}{near}"
        ) from None
    except (ValueError, RecursionError, MemoryError) as error:
        raise UsageError(f"nothing was saved: {str(error) or 'it is nested too deeply'}") from None


def hollowness(result: Any) -> str | None:
    """Say what is wrong with a result in which over half the values are zero or placeholders."""
    values = list(_leaves(result))
    hollow = [
        f"{path} is {value!r}"
        for path, value in values
        if not value or (isinstance(value, str) and value.strip().lower() in _PLACEHOLDERS)
    ]
    if 2 * len(hollow) <= len(values):
        return None
    return f"{len(hollow)} of {len(values)} values are empty: {', '.join(hollow[:3])[:500]}"


def recites(code: str, result: Any, given: Sequence[Any]) -> bool:
    """Whether the result was written in the script, and not got from its arguments and tools."""
    values = _distinct(result)
    constants = {node.value for node in ast.walk(_parse(code)) if isinstance(node, ast.Constant)}
    # A string may hold the whole answer as JSON, and the sign is no part of a number's constant.
    texts = "\n".join(text for text in constants if isinstance(text, str) and "{" in text)
    written = {
        value
        for value in values - _distinct(list(given))
        if (value if isinstance(value, str) else abs(value)) in constants or str(value) in texts
    }
    return len(written) >= max(_FEWEST_RECITED, _RECITED_SHARE * len(values))


def _parse(code: str) -> ast.Module:
    with warnings.catch_warnings(action="ignore"):
        return ast.parse(code)


def _distinct(result: Any) -> set[str | float]:
    return {value for _, value in _leaves(result) if value and value is not True}


def _leaves(result: Any) -> Iterator[tuple[str, Any]]:
    """An empty list or object is a leaf too."""
    waiting = [("result", result)]
    while waiting:
        path, value = waiting.pop()
        if value and isinstance(value, dict | list):
            items = value.items() if isinstance(value, dict) else enumerate(value)
            waiting += reversed([(f"{path}[{key!r}]"[:200], item) for key, item in items])
        else:
            yield path, value
