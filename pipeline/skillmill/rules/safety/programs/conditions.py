"""What a condition tells of the variables that it tests."""

import ast
import re
from typing import Any

from skillmill.rules.safety import targets
from skillmill.rules.safety.programs.values import Value, element
from skillmill.rules.safety.programs.walk import Scope, Walk

_CHECK = re.compile(r"fullmatch|match|test|isalnum|isdigit|isidentifier|includes|has|.*[vV]alid.*")


def follow(walk: Walk, node: ast.If, scope: Scope) -> None:
    walk.value(node.test, scope)
    for name in _checked(node.test):
        if (owner := scope.owner(name)) and (old := owner.names[name]).details(
            "stranger", "fetched"
        ):
            scope.names[name] = Value(old.texts, old.without("stranger", "fetched"))
    # Where a search for private files succeeds, the paths in hand are those of private files.
    sought = tuple(text for text in _sought(node.test, scope) if targets.private_path(text))
    listed = (
        {name: each for name, each in scope.names.items() if each.details("listed")}
        if sought
        else {}
    )
    scope.names |= {name: Value(sought, each.marks) for name, each in listed.items()}
    walk.branch(node.body, scope)
    scope.names |= listed
    walk.branch(node.orelse, scope)


def _sought(test: Any, scope: Scope) -> list[str]:
    """Return the constants that a condition is true of."""
    if isinstance(test, ast.Constant):
        return [test.value] if isinstance(test.value, str) else []
    if isinstance(test, ast.Name):
        owner = scope.owner(test.id)
        return list(element(owner.names[test.id]).texts) if owner else []
    sign = test.ops[0] if isinstance(test, ast.Compare) else None
    if isinstance(test, ast.UnaryOp | ast.FunctionDef) or isinstance(sign, ast.NotIn | ast.NotEq):
        return []
    return [text for each in ast.iter_child_nodes(test) for text in _sought(each, scope)]


def _checked(test: ast.AST) -> list[str]:
    """Return the variables that a condition holds against a pattern or a list."""
    parts: list[Any] = []
    if isinstance(test, ast.UnaryOp | ast.BoolOp):
        return [name for each in ast.iter_child_nodes(test) for name in _checked(each)]
    if isinstance(test, ast.Compare) and isinstance(test.ops[0], ast.In | ast.NotIn):
        parts = [test.left]
    elif isinstance(test, ast.Call) and _CHECK.fullmatch(
        getattr(test.func, "attr", None) or getattr(test.func, "id", "")
    ):
        parts = test.args[-1:] or [getattr(test.func, "value", None)]
    return [part.id for part in parts if isinstance(part, ast.Name)]
