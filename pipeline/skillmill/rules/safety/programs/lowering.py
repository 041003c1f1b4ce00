"""Lowers the trees of JavaScript, TypeScript, Ruby, PHP and Go to Python's.

A `With` that has no items stands for any run of statements.
"""

import ast
import contextlib
import functools
import re
from collections.abc import Callable
from typing import Any

from tree_sitter import Node

_SIGNS = {"+": ast.Add(), ".": ast.Add(), "-": ast.Sub(), "^": ast.BitXor()}
_ESCAPE = re.compile(r"\\(?:x(\w\w)|u(\w{4})|(.))", re.DOTALL)


def module(root: Node) -> ast.AST:
    return ast.Module(_all(root), [])


def _text(node: Node | None) -> str:
    return node.text.decode("utf-8", "replace") if node and node.text else ""


def _lower(node: Node | None) -> Any:
    if node is None:
        return ast.Constant(None)
    if lower := _LOWERERS.get(node.type):
        return lower(node)
    parts = _all(node)
    return parts[0] if len(parts) == 1 else ast.With([], parts)


def _all(node: Node | None) -> list[Any]:
    children = node.named_children if node else ()
    return [_lower(each) for each in children if each.type not in _IGNORED]


def _child(node: Node, *names: str) -> Node | None:
    return next(filter(None, map(node.child_by_field_name, names)), None)


def _field(node: Node, *names: str) -> Any:
    return _lower(_child(node, *names))


def _placed(lowered: Any, node: Node) -> Any:
    lowered.lineno = node.start_point[0] + 1
    return lowered


def _unescape(match: re.Match[str]) -> str:
    with contextlib.suppress(ValueError, TypeError):
        return chr(int(match[1] or match[2], 16))
    return {"n": "\n", "t": "\t", "r": "\r"}.get(match[3], match[3] or "")


def _string(node: Node) -> Any:
    parts = _all(node)
    return parts[0] if len(parts) == 1 else ast.JoinedStr(parts)


def _number(node: Node) -> ast.AST:
    with contextlib.suppress(ValueError):
        return ast.Constant(int(_text(node)[:20], 0))
    return ast.Constant(0)


def _call(node: Node) -> Any:
    arguments = _child(node, "arguments")
    is_tagged = arguments and arguments.type == "template_string"
    given = [_lower(arguments)] if is_tagged else _all(arguments)
    callee = _field(node, "function", "constructor", "method", "name")
    if receiver := _child(node, "receiver", "object", "scope"):
        callee = ast.Attribute(_lower(receiver), _text(_child(node, "method", "name")))
    if block := _child(node, "block"):
        given.append(_function(block))
    return _placed(ast.Call(callee, given, []), node)


def _backticks(node: Node) -> Any:
    return _placed(ast.Call(ast.Name("system"), [_string(node)], []), node)


def _member(node: Node) -> Any:
    name = _text(_child(node, "property", "field", "name"))
    return _placed(ast.Attribute(_field(node, "object", "operand", "scope"), name), node)


def _index(node: Node) -> Any:
    whole, key = [*_all(node), _lower(None), _lower(None)][:2]
    return _placed(ast.Subscript(whole, key), node)


def _declaration(node: Node) -> ast.AST:
    left = _child(node, "name", "left")
    # Of several results in Go, any but the last, which is the error, may be the data.
    names = _all(left)[:-1] if left and left.type == "expression_list" else []
    return ast.Assign(names or [_lower(left)], _field(node, "value", "right"))


def _assignment(node: Node) -> ast.AST:
    target, value = _field(node, "left"), _field(node, "right")
    if isinstance(target, ast.Call):
        target = _placed(target.func, node)
    if _text(_child(node, "operator")) in ("+=", ".=", "<<"):
        return ast.AugAssign(target, ast.Add(), value)
    return ast.NamedExpr(target, value)


def _if(node: Node) -> ast.AST:
    sides = [_field(node, "consequence", "body")], [_field(node, "alternative")]
    return ast.With([], [_field(node, "initializer"), ast.If(_field(node, "condition"), *sides)])


def _for(node: Node) -> ast.AST:
    if node.type == "for_in_statement":
        return ast.For(_field(node, "left"), _field(node, "right"), [_field(node, "body")], [])
    # Go names the index before the item, and PHP names the list first.
    parts = (_child(node, "left") or node).named_children
    is_go = node.type == "range_clause"
    item, whole = (parts[-1:], _field(node, "right")) if is_go else (parts[1:2], _first(node))
    return ast.For(_lower(next(iter(item), None)), whole, [_field(node, "body")], [])


def _binary(node: Node) -> Any:
    sign, left, right = _text(_child(node, "operator")), _field(node, "left"), _field(node, "right")
    if sign == "<<":
        return ast.AugAssign(left, ast.Add(), right)
    if sign in ("||", "??", "&&"):
        return ast.BoolOp(ast.Or(), [left, right])
    if sign in _SIGNS:
        return ast.BinOp(left, _SIGNS[sign], right)
    return _placed(ast.Compare(left, [ast.NotEq() if "!" in sign else ast.Eq()], [right]), node)


def _object(node: Node) -> ast.AST:
    keys: list[Any] = []
    values: list[Any] = []
    for each in node.named_children:
        if each.type in ("spread_element", "rest_pattern"):
            keys.append(None)
            values += _all(each)[:1] or [_lower(None)]
        elif each.type != "comment":
            key = _child(each, "key", "name", "left") or each
            is_word = key.type.endswith(("identifier", "identifier_pattern", "key_symbol"))
            keys.append(ast.Constant(_text(key)) if is_word else _lower(key))
            values.append(_lower(_child(each, "value", "left") or each))
    return ast.Dict(keys, values)


class Function(ast.FunctionDef):
    """A function whose body is lowered only if it is read."""

    node: Node
    prelude: list[Any]

    @functools.cached_property
    def body(self) -> list[Any]:  # type: ignore[override]
        body = _child(self.node, "body")
        if body is None or body.type in ("statement_block", "compound_statement", "block"):
            return [*self.prelude, *_all(body)]
        *steps, last = (_all(body) if "body" in body.type else None) or [_lower(body)]
        return [*self.prelude, *steps, ast.Return(last)]


def _function(node: Node) -> ast.AST:
    name = _text(_child(node, "name"))
    spec = ast.arguments([], [], None, [], [], None, [])
    function = Function("__init__" if name in ("constructor", "initialize") else name, spec, [], [])
    del function.body
    function.node, function.prelude = node, []
    if node.type == "method_definition" and any(each.type == "get" for each in node.children):
        function.decorator_list = [ast.Name("property")]
    listed, single = _child(node, "parameters"), _child(node, "parameter")
    parameters = listed.named_children if listed else filter(None, [single])
    patterns = [
        (each, pattern)
        for each in parameters
        for pattern in each.children_by_field_name("name")
        or [_child(each, "pattern", "left") or each]
    ]
    for index, (each, pattern) in enumerate(patterns):
        if pattern.type == "rest_pattern":
            spec.vararg = ast.arg(_text(pattern)[3:])
        elif pattern.type != "comment":
            is_name = pattern.type in ("identifier", "variable_name")
            spec.args.append(ast.arg(_text(pattern) if is_name else str(index)))
            default = _child(each, "value", "right", "default_value")
            spec.defaults.append(_lower(default) if default else None)  # type: ignore[arg-type]
            if not is_name:
                function.prelude.append(ast.Assign([_lower(pattern)], ast.Name(str(index))))
    return function


def _import(node: Node) -> ast.AST:
    module = ast.Call(ast.Name("require"), [_field(node, "source")], [])
    body: list[Any] = [module]
    for part in (each for clause in node.named_children[:-1] for each in clause.named_children):
        if part.type == "named_imports":
            names = part.named_children
            keys: list[Any] = [ast.Constant(_text(_child(each, "name"))) for each in names]
            target: Any = ast.Dict(keys, [_field(each, "alias", "name") for each in names])
        else:
            target = _lower(part)
        body.append(ast.Assign([target], module))
    return ast.With([], body)


def _export(node: Node) -> Any:
    exported = _field(node, "declaration", "value")
    if not any(each.type == "default" for each in node.children):
        return exported
    return ast.Assign([ast.Attribute(ast.Name("module"), "exports")], exported)


def _first(node: Node) -> Any:
    return _lower(node.named_child(0) if node.named_child_count else None)


def _last(node: Node) -> ast.AST:
    *steps, last = _all(node) or [_lower(None)]
    return ast.IfExp(ast.List(steps), last, _lower(None))


_IGNORED = frozenset(
    {"comment", "type_annotation", "type_arguments", "interface_declaration", "jsx_text"}
    | {"type_alias_declaration", "hash_bang_line"}
)
_KINDS: dict[str, Callable[[Node], Any]] = {
    "identifier this import constant name variable_name shorthand_property_identifier"
    " property_identifier shorthand_property_identifier_pattern": lambda n: ast.Name(_text(n)),
    "instance_variable": lambda n: ast.Attribute(ast.Name("module"), _text(n)),
    "string template_string encapsed_string bare_string interpreted_string_literal"
    " raw_string_literal": _string,
    "string_fragment string_content interpreted_string_literal_content"
    " raw_string_literal_content": lambda n: ast.Constant(_text(n)),
    "simple_symbol": lambda n: ast.Constant(_text(n)[1:]),
    "escape_sequence": lambda n: ast.Constant(_ESCAPE.sub(_unescape, _text(n))),
    "number integer int_literal": _number,
    "true false": lambda n: ast.Constant(n.type == "true"),
    "regex": lambda _: ast.Name("pattern"),
    "call_expression new_expression call function_call_expression member_call_expression"
    " scoped_call_expression": _call,
    "subshell shell_command_expression": _backticks,
    "member_expression selector_expression scope_resolution member_access_expression": _member,
    "subscript_expression element_reference index_expression": _index,
    "binary_expression binary": _binary,
    "unary_expression": lambda n: (
        ast.UnaryOp(ast.Not(), _first(n)) if _child(n, "argument") else _first(n)
    ),
    "ternary_expression": lambda n: ast.IfExp(*map(_lower, [*n.named_children, None, None][:3])),
    "as_expression satisfies_expression expression_list": _first,
    "type_conversion_expression composite_literal": lambda n: _field(n, "operand", "body"),
    "array array_pattern string_array array_creation_expression literal_value": lambda n: ast.List(
        _all(n)
    ),
    "spread_element": lambda n: ast.Starred(_first(n)),
    "object object_pattern hash": _object,
    "variable_declarator public_field_definition short_var_declaration var_spec"
    " const_spec": _declaration,
    "field_definition": lambda n: ast.Assign([_field(n, "property")], _field(n, "value")),
    "assignment_expression augmented_assignment_expression assignment operator_assignment"
    " assignment_statement": _assignment,
    "function_declaration function_expression arrow_function method_definition method func_literal"
    " generator_function_declaration generator_function function_definition method_declaration"
    " singleton_method": _function,
    "class_declaration class": lambda n: ast.ClassDef(
        _text(_child(n, "name")), [], [], _all(_child(n, "body")), []
    ),
    "if_statement": _if,
    "switch_case": lambda n: ast.If(_lower(None), _all(n), []),
    "catch_clause": lambda n: ast.ExceptHandler(
        None, _text(_child(n, "parameter", "name")), [_field(n, "body")]
    ),
    "include_expression include_once_expression require_expression"
    " require_once_expression": lambda n: _placed(ast.Call(ast.Name("include"), _all(n), []), n),
    "throw_statement": lambda n: ast.Raise(_first(n)),
    "for_in_statement range_clause foreach_statement": _for,
    "return_statement return": lambda n: ast.Return(_first(n)),
    "sequence_expression keyed_element array_element_initializer pair": _last,
    "yield_expression": lambda n: ast.Yield(_first(n)),
    "import_statement": _import,
    "export_statement": _export,
}
_LOWERERS = {kind: lower for kinds, lower in _KINDS.items() for kind in kinds.split()}
