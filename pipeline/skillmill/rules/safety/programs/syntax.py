"""What each kind of statement and expression does to values."""

import ast
import operator
import re
from typing import Any

from skillmill.rules.safety import targets
from skillmill.rules.safety.programs import bypasses, calls, folding, lowering, members, values
from skillmill.rules.safety.programs.values import STRANGER, Value, element, listing
from skillmill.rules.safety.programs.walk import Function, Reader, Scope, Walk

_ARITHMETIC = {ast.BitXor: operator.xor, ast.Sub: operator.sub, ast.Add: operator.add}
_LISTED = values.mark("listed") | values.mark("listed", "own")
_CHECK = re.compile(r"fullmatch|match|test|isalnum|isdigit|isidentifier|includes|has|.*[vV]alid.*")
_ROUTES = ("route", "get", "post", "put", "websocket", "on_message", "message", "event")
_CALLERS = dict.fromkeys(_ROUTES, "request.args") | {"tool": "tool.input"}


def _name(walk: Walk, node: ast.Name, scope: Scope) -> Value:
    value = scope.get(node.id)
    if value is None or value.is_library:
        return members.outside(value.name if value else node.id)
    if value.function and scope.code.language == "ruby" and not value.function.node.args.args:
        return walk.enter(value.function, [], {})
    return value


def _constant(walk: Walk, node: ast.Constant, _: Scope) -> Value:
    value = node.value
    if isinstance(value, int) and not isinstance(value, bool):
        return Value((str(value),), name="int") if value < 2**32 else Value()
    text = value.decode("latin-1") if isinstance(value, bytes) else str(value)
    return Value(() if value is None else (text,))


def _member(walk: Walk, node: Any, scope: Scope) -> Value:
    whole = walk.value(node.value, scope)
    if isinstance(cut := getattr(node, "slice", None), ast.Slice):
        if isinstance(cut.step, ast.UnaryOp):
            return folding.backwards(values.Call("", whole, []))
        return whole if whole.items else Value(marks=whole.marks)
    value = members.get(whole, walk.key(node, scope))
    decorators = value.function.node.decorator_list if value.function else ()
    if any("property" in getattr(each, "id", "") for each in decorators):
        return walk.enter(value.function, [], {})
    return value


def _table(walk: Walk, node: ast.Dict, scope: Scope) -> Value:
    table = Value(fields={})
    for key, each in zip(node.keys, node.values, strict=True):
        value = walk.value(each, scope)
        if key:
            members.put(walk.record, table, walk.value(key, scope), value)
        else:
            members.method(values.Call(".update", table, [value]))
    return table


def _comprehension(walk: Walk, node: Any, scope: Scope) -> Value:
    inner, results = Scope(scope.code, scope), []
    first, *others = node.generators
    whole = walk.value(first.iter, inner)
    items = whole.items if whole.details("listed") else folding.letters(whole)
    for item in items or [element(whole)]:
        walk.assign(first.target, item, inner)
        for loop in others:
            walk.assign(loop.target, element(walk.value(loop.iter, inner)), inner)
        results.append(walk.value(getattr(node, "elt", None) or node.value, inner))
    return Value(marks=values.marks_of(results)) if type(node) is ast.DictComp else listing(results)


def _define(walk: Walk, node: Any, scope: Scope) -> Value:
    if isinstance(node, ast.Lambda):
        body: list[ast.stmt] = [ast.Return(node.body)]
        function = Function(ast.FunctionDef("", node.args, body, []), scope)
    else:
        function = Function(node, scope)
    walk.functions.setdefault(node, function)
    value = Value(function=function)
    if function.node.name:
        scope.names[node.name] = value
    if function.node.name == "on_message" and type(node) is not lowering.Function:
        function.node = members.with_defaults(node, "request.args")
    for decorator in getattr(node, "decorator_list", ()):
        callee = getattr(decorator, "func", decorator)
        is_chat = getattr(getattr(callee, "value", None), "id", "") == "bot"
        if source := _CALLERS.get("message" if is_chat else getattr(callee, "attr", "")):
            function.node = members.with_defaults(node, source)
    return value


def _class(walk: Walk, node: ast.ClassDef, scope: Scope) -> Value:
    inner = Scope(scope.code, scope)
    walk.block(node.body, inner)
    this = scope.names[node.name] = Value(name="object", fields={})
    for base in walk.items(node.bases, scope):
        inner.names = (base.fields or {}) | inner.names
        if "RequestHandler" in base.name:
            inner.names |= {name: Value(marks=STRANGER) for name in ("path", "rfile", "headers")}
    this.fields = inner.names
    for member in inner.names.values():
        if member.function:
            member.function.this = this
            if member.function.scope is inner:
                member.function.scope = scope
    return this


def _assignment(walk: Walk, node: Any, scope: Scope) -> Value:
    value = walk.value(node.value, scope) if node.value else Value(())
    if isinstance(node, ast.AugAssign):
        value = _combine(walk.value(node.target, scope), node.op, value)
    for target in getattr(node, "targets", None) or [node.target]:
        walk.assign(target, value, scope, local=type(node) in (ast.Assign, ast.AnnAssign))
    return value


def _if(walk: Walk, node: ast.If, scope: Scope) -> None:
    if walk.value(node.test, scope).name == bypasses.KNOCK:
        bypasses.admit(walk.record, node.body)
    for name in _checked(node.test):
        if (old := scope.get(name)) and old.details("stranger", "fetched"):
            scope.names[name] = Value(old.texts, old.without("stranger", "fetched"))
    # Where a search for private files succeeds, the paths in hand are those of private files.
    listed = {name: each for name, each in scope.names.items() if each.marks & _LISTED}
    sought = tuple(filter(targets.private_path, _sought(node.test, scope))) if listed else ()
    listed = listed if sought else {}
    scope.names |= {name: Value(sought, each.marks) for name, each in listed.items()}
    walk.branch(node.body, scope)
    scope.names |= listed
    walk.branch(node.orelse, scope)


def _sought(test: Any, scope: Scope) -> list[str]:
    """Return the constants that a condition is true of."""
    if isinstance(test, ast.Constant):
        return [test.value] if isinstance(test.value, str) else []
    if isinstance(test, ast.Name):
        return list(element(value).texts) if (value := scope.get(test.id)) else []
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


def _for(walk: Walk, node: ast.For, scope: Scope) -> None:
    walk.assign(node.target, element(walk.value(node.iter, scope)), scope)
    walk.branch([*node.body, *node.orelse], scope)


def _with(walk: Walk, node: ast.With, scope: Scope) -> None:
    for item in node.items:
        walk.assign(item.optional_vars, walk.value(item.context_expr, scope), scope)
    walk.block(node.body, scope)


def _try(walk: Walk, node: ast.Try, scope: Scope) -> None:
    walk.block([*node.body, *node.orelse], scope)
    walk.block([*node.handlers, *node.finalbody], scope)


def _raise(walk: Walk, node: ast.Raise, scope: Scope) -> None:
    thrown = walk.value(node.exc, scope)
    walk.record.raised |= thrown.without("private", "picked", "secret", "work", "document", "stdin")


def _handler(walk: Walk, node: ast.ExceptHandler, scope: Scope) -> None:
    if node.name:
        scope.names[node.name] = Value(marks=walk.record.raised)
    walk.branch(node.body, scope)


def _compare(walk: Walk, node: ast.Compare, scope: Scope) -> Value:
    sides = walk.items([node.left, *node.comparators], scope)
    is_knock = isinstance(node.ops[0], ast.Eq) and bypasses.is_knock(sides)
    if is_knock:
        walk.at(node, scope)
    return Value(name=bypasses.KNOCK if is_knock else "")


def _imports(walk: Walk, node: Any, scope: Scope) -> None:
    for alias in node.names:
        if isinstance(node, ast.Import):
            module, (first, *inner) = walk.load(alias.name, scope), alias.name.split(".")
            for name in () if alias.asname else inner[::-1]:
                package = Value(name="module", fields={name: module})
                module = walk.load(first, scope) if module.fields is None else package
            scope.names[alias.asname or first] = module
            continue
        module, whole = walk.load(node.module or "", scope), f"{node.module or ''}.{alias.name}"
        if alias.name == "*":
            scope.names |= module.fields or {}
        elif module.fields is None and walk.find(scope.code, whole):
            scope.names[alias.asname or alias.name] = walk.load(whole, scope)
        else:
            scope.names[alias.asname or alias.name] = members.get(module, Value((alias.name,)))


def _nothing(walk: Walk, node: Any, scope: Scope) -> Value:
    for each in ast.iter_child_nodes(node):
        if isinstance(each, ast.expr):
            walk.value(each, scope)
    return Value()


def _combine(left: Value, sign: ast.operator, right: Value) -> Value:
    kind = type(sign)
    if "int" in (left.name, right.name) and kind in _ARITHMETIC:
        first, second = folding.number(left), folding.number(right)
        if first is not None and second is not None:
            return Value((str(_ARITHMETIC[kind](first, second)),), name="int")
    if kind is ast.Add and (left.items is not None or right.items is not None):
        return listing([each for side in (left, right) for each in side.items or [element(side)]])
    if kind is ast.Mod:
        return folding.formatted(values.Call("", left, right.items or [right], right.fields or {}))
    if kind in (ast.Add, ast.Div):
        return values.joined([left, right], "/" if kind is ast.Div else "")
    marks = left.marks | right.marks
    return Value(marks=marks | values.DECODED if kind is ast.BitXor else marks)


_KINDS: dict[tuple[type, ...], Reader] = {
    (ast.Name,): _name,
    (ast.Constant,): _constant,
    (ast.Call,): calls.follow,
    (ast.Attribute, ast.Subscript): _member,
    (ast.BinOp,): lambda e, n, s: _combine(e.value(n.left, s), n.op, e.value(n.right, s)),
    (ast.Dict,): _table,
    (ast.ListComp, ast.SetComp, ast.GeneratorExp, ast.DictComp): _comprehension,
    (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda, lowering.Function): _define,
    (ast.ClassDef,): _class,
    (ast.Assign, ast.AnnAssign, ast.AugAssign, ast.NamedExpr): _assignment,
    (ast.If, ast.While): _if,
    (ast.For, ast.AsyncFor): _for,
    (ast.With, ast.AsyncWith): _with,
    (ast.Try,): _try,
    (ast.Import, ast.ImportFrom): _imports,
    (ast.Raise,): _raise,
    (ast.ExceptHandler,): _handler,
    (ast.Compare,): _compare,
    (ast.UnaryOp,): _nothing,
    (ast.Expr, ast.Await, ast.FormattedValue): lambda e, n, s: e.value(n.value, s),
    (ast.JoinedStr,): lambda e, n, s: values.joined(e.items(n.values, s)),
    (ast.List, ast.Tuple, ast.Set): lambda e, n, s: listing(e.items(n.elts, s)),
    (ast.BoolOp,): lambda e, n, s: values.either(e.items(n.values, s)),
    (ast.IfExp,): lambda e, n, s: values.either(e.items([n.test, n.body, n.orelse], s)[1:]),
    (ast.Return,): lambda e, n, s: s.results.append(e.value(n.value, s)),
    (ast.Yield,): lambda e, n, s: s.results.append(listing([e.value(n.value, s)])),
    (ast.Global, ast.Nonlocal): lambda e, n, s: s.outer.update(n.names),
}
READERS = {kind: reader for kinds, reader in _KINDS.items() for kind in kinds}
