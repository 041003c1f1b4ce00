"""Walks a program once, as if running it, with a `Value` in place of each real one.

Both sides of a branch are taken, a loop's body is read once, and a call to the skill's own
function is followed with its arguments. Functions that nothing calls are read at the end.
"""

from __future__ import annotations

import ast
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from skillmill.rules.safety.deeds import Code
from skillmill.rules.safety.programs import members, values
from skillmill.rules.safety.programs.values import Value, either, element, listing, marks_of
from skillmill.rules.safety.programs.verdicts import Record

STEPS_A_CHARACTER = 20
"""The work allowed for a program and its helpers, so that time grows only as their size."""
_FREE_STEPS = 20_000
_DEEPEST_CALL = 12
_STEPS_FOR_TEXTS = 250
"""After so many steps in one function, it is read again only for arguments of new origins."""


class TooLong(Exception):
    pass


@dataclass(slots=True, eq=False)
class Scope:
    code: Code
    parent: Scope | None = None
    names: dict[str, Value] = field(default_factory=dict)
    results: list[Value] = field(default_factory=list)
    outer: set[str] = field(default_factory=set)
    before: dict[str, Value | None] = field(default_factory=dict)
    """What the names held before the branch that is being read assigned to them."""

    def owner(self, name: str) -> Scope | None:
        scope: Scope | None = self
        while scope and name not in scope.names:
            scope = scope.parent
        return scope

    def get(self, name: str) -> Value | None:
        return owner.names[name] if (owner := self.owner(name)) else None


@dataclass(slots=True, eq=False)
class Function:
    node: Any
    scope: Scope
    this: Value | None = None
    steps: int = 0
    results: dict[object, Value] = field(default_factory=dict)


Reader = Callable[["Walk", Any, Scope], Value | None]
Finder = Callable[[Code, str], tuple[Code, ast.AST] | None]
"""Returns the module of the skill that a program imports by a name."""


class Walk:
    def __init__(self, code: Code, readers: dict[type, Reader], find: Finder, size: int) -> None:
        self.record, self._readers, self.find = Record(code), readers, find
        self.functions: dict[ast.AST, Function] = {}
        self._modules: dict[Code, Value] = {}
        self._stack: list[Function] = []
        self._steps, self._most_steps = 0, _FREE_STEPS + min(size * STEPS_A_CHARACTER, 500_000)

    def run(self, code: Code, tree: ast.AST) -> None:
        self._module(code, tree)
        while waiting := [
            f for f in self.functions.values() if not f.results and f.scope.code is code
        ]:
            # A caller usually stands below what it calls, but a constructor comes before methods.
            waiting.reverse()
            for function in sorted(waiting, key=lambda each: each.node.name != "__init__"):
                if not function.results:
                    self.enter(function, [], {})

    def _module(self, code: Code, tree: Any) -> Value:
        if code not in self._modules:
            scope = Scope(code)
            self._modules[code] = Value(name="module", fields=scope.names)
            scope.names["module"] = scope.names["exports"] = self._modules[code]
            self.block(tree.body, scope)
        return self._modules[code]

    def load(self, name: str, scope: Scope) -> Value:
        if found := self.find(scope.code, name):
            return self._module(*found)
        return Value(name=name.removeprefix("node:").replace("/", "."), is_library=True)

    def value(self, node: Any, scope: Scope) -> Value:
        self._steps += 1
        if self._steps > self._most_steps:
            raise TooLong
        if reader := self._readers.get(type(node)):
            value = reader(self, node, scope) or Value(())
            if value.items or value.fields:
                self._steps += len(value.items or value.fields or ()) // 8
            if value.texts:
                self._steps += len(value.texts) * len(value.texts[0]) // 500 + len(value.marks) // 8
            return value
        parts = ast.iter_child_nodes(node) if node else ()
        return Value(marks=marks_of([self.value(each, scope) for each in parts]))

    def items(self, nodes: Sequence[ast.AST], scope: Scope) -> list[Value]:
        items: list[Value] = []
        for node in nodes:
            if isinstance(node, ast.Starred):
                value = self.value(node.value, scope)
                items += [element(value)] if value.items is None else value.items
            else:
                items.append(self.value(node, scope))
        return items

    def block(self, body: Sequence[ast.AST], scope: Scope) -> None:
        for node in sorted(body, key=lambda node: not isinstance(node, ast.FunctionDef)):
            self.value(node, scope)

    def branch(self, body: Sequence[ast.AST], scope: Scope) -> None:
        outer, scope.before = scope.before, {}
        self.block(body, scope)
        for name, old in scope.before.items():
            outer.setdefault(name, old)
            if old:
                scope.names[name] = either([scope.names[name], old])
        scope.before = outer

    def assign(self, target: Any, value: Value, scope: Scope, *, local: bool = True) -> None:
        if isinstance(target, ast.Name):
            owner = scope if local and target.id not in scope.outer else scope.owner(target.id)
            if owner and owner is not scope:
                owner.names[target.id] = either([value, owner.names[target.id]])
            else:
                scope.before.setdefault(target.id, scope.names.get(target.id))
                scope.names[target.id] = value
        elif isinstance(target, ast.Tuple | ast.List):
            for index, each in enumerate(target.elts):
                self.assign(each, members.get(value, Value((str(index),))), scope)
        elif isinstance(target, ast.Dict):
            for key, each in zip(target.keys, target.values, strict=True):
                self.assign(each, members.get(value, self.value(key, scope)), scope)
        elif isinstance(target, ast.Attribute | ast.Subscript):
            self.at(target, scope)
            holder = self.value(target.value, scope)
            members.put(self.record, holder, self.key(target, scope), value)
            if isinstance(target.value, ast.Attribute | ast.Subscript):
                self.assign(target.value, holder, scope)

    def at(self, node: Any, scope: Scope) -> None:
        self.record.code, self.record.line = scope.code, getattr(node, "lineno", 1)

    def key(self, node: Any, scope: Scope) -> Value:
        return Value((node.attr,)) if type(node) is ast.Attribute else self.value(node.slice, scope)

    def enter(self, function: Function, arguments: list[Value], named: dict[str, Value]) -> Value:
        given = [*arguments, *named.values()]
        if function in self._stack or len(self._stack) > _DEEPEST_CALL:
            return Value(marks=marks_of(given))
        exact = function.steps < _STEPS_FOR_TEXTS
        key = tuple((each.marks, exact and members.outline(each)) for each in given)
        if key not in function.results or (exact and not given):
            start, scope = self._steps, self._bind(function, arguments, named)
            self._stack.append(function)
            self.block(function.node.body, scope)
            self._stack.pop()
            function.results[key] = either(scope.results)
            function.steps += self._steps - start
        return function.results[key]

    def _bind(self, function: Function, arguments: list[Value], named: dict[str, Value]) -> Scope:
        scope, spec = Scope(function.scope.code, function.scope), function.node.args
        names = [each.arg for each in (*spec.posonlyargs, *spec.args)]
        defaults = dict(zip(names[::-1], spec.defaults[::-1], strict=False))
        if function.this:
            is_named = names and names[0] in ("self", "cls")
            scope.names[names.pop(0) if is_named else "this"] = function.this
        given = dict(zip(names, arguments, strict=False)) | named
        for each, default in zip(spec.kwonlyargs, spec.kw_defaults, strict=True):
            names.append(each.arg)
            defaults[each.arg] = default
        for name in names:
            value = given.get(name)
            if value is None and defaults.get(name):
                value = self.value(defaults[name], function.scope)
            fixture = None if value else function.scope.get(name)
            if fixture and fixture.function and fixture.function.node.decorator_list:
                value = self.enter(fixture.function, [], {})
            if value is None or not (value.name or value.texts or value.marks):
                value = Value(marks=values.OPERATOR, name=name)
            scope.names[name] = value
        if spec.vararg:
            scope.names[spec.vararg.arg] = listing(arguments[len(names) :])
        if spec.kwarg:
            rest = {name: each for name, each in named.items() if name not in names}
            scope.names[spec.kwarg.arg] = Value(marks=marks_of(rest.values()), fields=rest)
        return scope
