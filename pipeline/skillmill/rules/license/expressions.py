"""SPDX expressions, held as strings in one canonical form."""

import functools
from collections.abc import Callable, Iterable
from typing import Any

from license_expression import AND, OR, LicenseWithExceptionSymbol, Licensing

from skillmill.rules.license import catalog

_LICENSING = Licensing()


def canonical(expression: str) -> str | None:
    """Sort and simplify an expression, or return None if it is not well formed."""
    try:
        return str(_parse(expression).simplify())
    except Exception:
        # Besides its own errors, the parser raises IndexError or TypeError on stray operators.
        return None


def all_of(expressions: Iterable[str | None]) -> str | None:
    """Join expressions with AND. None stands for no expression."""
    return _all_of(frozenset(filter(None, expressions)))


@functools.lru_cache(maxsize=4096)
def ids(expression: str | None) -> frozenset[str]:
    """Return the licences and exceptions that an expression names."""
    return frozenset(_LICENSING.license_keys(_parse(expression)) if expression else ())


def is_permissive(expression: str) -> bool:
    """Whether licences that are both OSI-approved and permissive are enough."""

    def accepts(license_id: str) -> bool:
        found = catalog.find(license_id)
        return found is not None and found.osi_approved and found.permissive

    return satisfied(expression, accepts)


def satisfied(expression: str, accepts: Callable[[str], bool]) -> bool:
    """Whether the accepted licences are enough: one side of each OR, both sides of each AND."""

    def holds(node: Any) -> bool:
        if isinstance(node, AND):
            return all(map(holds, node.args))
        if isinstance(node, OR):
            return any(map(holds, node.args))
        if isinstance(node, LicenseWithExceptionSymbol):
            added = node.exception_symbol.key
            listed = catalog.find(added)
            grants_more = listed is not None and listed.exception
            return holds(node.license_symbol) and (grants_more or accepts(added))
        return accepts(node.key)

    return holds(_parse(expression))


@functools.lru_cache(maxsize=4096)
def _all_of(expressions: frozenset[str]) -> str | None:
    if not expressions:
        return None
    return str(_parse(" AND ".join(f"({part})" for part in sorted(expressions))).simplify())


@functools.lru_cache(maxsize=4096)
def _parse(expression: str) -> Any:
    parsed = _LICENSING.parse(expression, simple=True)
    if parsed is None:
        raise ValueError("empty expression")
    return parsed
