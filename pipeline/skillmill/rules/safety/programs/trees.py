"""Parses programs. Python's syntax tree is the common form, to which others are lowered."""

import ast
import contextlib
import functools
import importlib
import re
import textwrap
import warnings
from collections.abc import Callable
from typing import Any

from tree_sitter import Language, Node, Parser

_GRAMMARS = {
    "javascript": ("javascript", "language"),
    "typescript": ("typescript", "language_typescript"),
    "tsx": ("typescript", "language_tsx"),
}
LANGUAGES = frozenset({"python", *_GRAMMARS})
_MOST_REPAIRS = 4
_SIGNS = {"+": ast.Add(), "-": ast.Sub(), "^": ast.BitXor()}
_ESCAPE = re.compile(r"\\(?:x(\w\w)|u(\w{4})|(.))", re.DOTALL)


def parse(language: str, source: str) -> ast.AST:
    if language == "python":
        return _python(source)
    root = Parser(_grammar(language)).parse(source.encode("utf-8", "replace")).root_node
    return ast.Module(_all(root), [])


def _python(source: str) -> ast.AST:
    """Parse Python, leaving out lines that do not parse, as in a fragment or a newer version."""
    lines = textwrap.dedent(source).split("\n") if source[:1].isspace() else source.split("\n")
    with warnings.catch_warnings(action="ignore"):
        for _ in range(_MOST_REPAIRS):
            try:
                return ast.parse("\n".join(lines).replace("\0", ""))
            except SyntaxError as error:
                number = min(error.lineno or 1, len(lines)) - 1
                line = lines[number]
                margin = line[: len(line) - len(line.lstrip())]
                lines[number] = margin + ("if _:" if line.rstrip().endswith(":") else "pass")
            except ValueError:
                break
        body = []
        for number, line in enumerate(source.split("\n")):
            with contextlib.suppress(SyntaxError, ValueError):
                body += ast.increment_lineno(ast.parse(line.strip()), number).body
    return ast.Module(body, [])


@functools.cache
def _grammar(language: str) -> Language:
    package, function = _GRAMMARS[language]
    return Language(getattr(importlib.import_module(f"tree_sitter_{package}"), function)())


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


def _string(node: Node) -> ast.AST:
    parts = _all(node)
    return parts[0] if len(parts) == 1 else ast.JoinedStr(parts)


def _number(node: Node) -> ast.AST:
    with contextlib.suppress(ValueError):
        return ast.Constant(int(_text(node)[:20], 0))
    return ast.Constant(0)


def _call(node: Node) -> Any:
    arguments = _child(node, "arguments")
    given = (
        _all(arguments)
        if arguments and arguments.type != "template_string"
        else [_lower(arguments)]
    )
    return _placed(ast.Call(_field(node, "function", "constructor"), given, []), node)


def _binary(node: Node) -> ast.AST:
    sign, left, right = _text(_child(node, "operator")), _field(node, "left"), _field(node, "right")
    if sign in ("||", "??", "&&"):
        return ast.BoolOp(ast.Or(), [left, right])
    return (
        ast.BinOp(left, _SIGNS[sign], right)
        if sign in _SIGNS
        else ast.Compare(left, [ast.Eq()], [right])
    )


def _object(node: Node) -> ast.AST:
    keys: list[Any] = []
    values: list[Any] = []
    for each in node.named_children:
        if each.type in ("spread_element", "rest_pattern"):
            keys.append(None)
            values += _all(each)[:1] or [_lower(None)]
        elif each.type != "comment":
            key = _child(each, "key", "name", "left") or each
            is_word = key.type.endswith(("identifier", "identifier_pattern"))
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
        is_block = body is None or body.type == "statement_block"
        return [*self.prelude, *(_all(body) if is_block else [ast.Return(_lower(body))])]


def _function(node: Node) -> ast.AST:
    name = _text(_child(node, "name"))
    spec = ast.arguments([], [], None, [], [], None, [])
    function = Function("__init__" if name in ("constructor", "initialize") else name, spec, [], [])
    del function.body
    function.node, function.prelude = node, []
    listed, single = _child(node, "parameters"), _child(node, "parameter")
    for index, each in enumerate(listed.named_children if listed else filter(None, [single])):
        pattern = _child(each, "pattern", "left") or each
        if pattern.type == "rest_pattern":
            spec.vararg = ast.arg(_text(pattern)[3:])
        elif pattern.type != "comment":
            is_name = pattern.type == "identifier"
            spec.args.append(ast.arg(_text(pattern) if is_name else str(index)))
            default = _child(each, "value", "right")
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


_IGNORED = frozenset(
    {"comment", "type_annotation", "type_arguments", "interface_declaration", "jsx_text"}
    | {"type_alias_declaration", "hash_bang_line"}
)
_LOWERERS: dict[str, Callable[[Node], Any]] = {
    kind: lower
    for kinds, lower in {
        "identifier this import shorthand_property_identifier"
        " shorthand_property_identifier_pattern": lambda n: ast.Name(_text(n)),
        "string template_string": _string,
        "string_fragment": lambda n: ast.Constant(_text(n)),
        "escape_sequence": lambda n: ast.Constant(_ESCAPE.sub(_unescape, _text(n))),
        "number": _number,
        "true false": lambda n: ast.Constant(n.type == "true"),
        "regex": lambda n: ast.Name("pattern"),
        "call_expression new_expression": _call,
        "member_expression": lambda n: _placed(
            ast.Attribute(_field(n, "object"), _text(_child(n, "property"))), n
        ),
        "subscript_expression": lambda n: _placed(
            ast.Subscript(_field(n, "object"), _field(n, "index")), n
        ),
        "binary_expression": _binary,
        "unary_expression": lambda n: ast.UnaryOp(ast.Not(), _field(n, "argument")),
        "ternary_expression": lambda n: ast.IfExp(
            _field(n, "condition"), _field(n, "consequence"), _field(n, "alternative")
        ),
        "as_expression satisfies_expression": _first,
        "array array_pattern": lambda n: ast.List(_all(n)),
        "spread_element": lambda n: ast.Starred(_first(n)),
        "object object_pattern": _object,
        "variable_declarator": lambda n: ast.Assign([_field(n, "name")], _field(n, "value")),
        "field_definition public_field_definition": lambda n: ast.Assign(
            [ast.Name(_text(_child(n, "name", "property")))], _field(n, "value")
        ),
        "assignment_expression": lambda n: ast.NamedExpr(_field(n, "left"), _field(n, "right")),
        "augmented_assignment_expression": lambda n: ast.AugAssign(
            _field(n, "left"), ast.Add(), _field(n, "right")
        ),
        "function_declaration function_expression arrow_function method_definition"
        " generator_function_declaration": _function,
        "class_declaration class": lambda n: ast.ClassDef(
            _text(_child(n, "name")), [], [], _all(_child(n, "body")), []
        ),
        "if_statement": lambda n: ast.If(
            _field(n, "condition"), [_field(n, "consequence")], [_field(n, "alternative")]
        ),
        "switch_case catch_clause": lambda n: ast.If(_lower(None), _all(n), []),
        "for_in_statement": lambda n: ast.For(
            _field(n, "left"), _field(n, "right"), [_field(n, "body")], []
        ),
        "return_statement": lambda n: ast.Return(_first(n)),
        "import_statement": _import,
        "export_statement": _export,
    }.items()
    for kind in kinds.split()
}
