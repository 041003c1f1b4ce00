"""Lowers PowerShell. A call `$a.Method($b)` becomes the command `.method $b $a`."""

import re

import tree_sitter
import tree_sitter_powershell
from tree_sitter import Node as Syntax

from skillmill.rules.safety.shell.form import Assign, Command, Define, Node, Output, Pipe, Var, Word
from skillmill.rules.safety.shell.syntax import parse

_GRAMMAR = tree_sitter.Language(tree_sitter_powershell.language())
# The grammar refuses a path that starts with a variable and has no quotes, and `--name=value`.
_BARE = re.compile(
    r"""#.*|"[^"]*+"|'[^']*+'|(?<= )((?:\$[\w:]++[\\/]|--\w|\*\.\w)[^\s"'|;(){},]*+)"""
)
_IN_STRING = re.compile(r"`(.)|\$\{?((?:env:)?\w+)\}?", re.IGNORECASE)
_CHARACTERS = re.compile(r"(?i)\[char[\[\]]+[ @(]*(?:\d{2,3}\b[ ,)]*+)++")
_WHOLE = ("command", "expandable_string_literal", "expandable_here_string_literal")
_STATEMENTS = ("command", "pipeline", "pipeline_chain", "assignment_expression", "script_block")


def lower(source: str) -> Node:
    source = _BARE.sub(lambda match: f'"{match[1]}"' if match[1] else match[0], source)
    data = source.encode("utf-8", "replace") + b"\n"
    return _statement(parse(_GRAMMAR, data))


def _source(node: Syntax) -> str:
    return (node.text or b"").decode("utf-8", "replace")


def _name(variable: str) -> str:
    return variable.strip("${}@").rpartition(":")[2].upper()


def _statement(node: Syntax) -> Node:
    row, children = node.start_point[0], node.named_children
    match node.type:
        case "command":
            return _command(node)
        case "pipeline_chain" | "redirections":
            return Pipe([*map(_statement, children)]) if children[1:] else _statement(children[0])
        case "assignment_expression":
            name = _name(re.sub(r"^\[.*?\]|[.\[].*", "", _source(children[0])))
            value = _word(children[-1])
            is_whole = _source(children[1]) == "=" and _name(_source(children[0])) == name
            return Assign(row, name, value if is_whole else [([Var(name)], value)])
        case "foreach_statement" if len(children) > 2:
            each = Assign(row, _name(_source(children[-3])), _word(children[-2]))
            return [each, _statement(children[-1])]
        case "redirection":
            words: list[Word] = [[">>"], _word(children[-1])]
            return Command(row, words if _source(node)[0] == ">" else [["tee"]])
        case "function_statement":
            return Define(_source(children[0]).lower(), [*map(_statement, children[1:])])
        case "parameter_list":
            names = [re.search(r"\$\w+(?=\s*(?:=|$))|$", _source(each)) for each in children]
            return [
                Assign(row, _name(name[0]), [Var(str(index), _default(each))])
                for index, (name, each) in enumerate(zip(names, children, strict=True), 1)
                if name
            ]
        case kind if kind.endswith("_expression"):
            return Command(row, [["echo"], _word(node)])
    return [_statement(child) for child in children if child.child_count]


def _default(parameter: Syntax) -> "Word | None":
    last = parameter.named_children[-1:]
    return _word(last[0]) if last and last[0].type == "script_parameter_default" else None


def _command(node: Syntax) -> Node:
    row, words, writes = node.start_point[0], list[Word](), list[Node]()
    previous = node
    for child in node.named_children:
        for element in child.named_children if child.type == "command_elements" else [child]:
            if element.type == "redirection":
                writes.append(_statement(element))
            elif (
                element.type == "argument_list"
                and (member := _inner(previous)).type == "member_access"
            ):
                words[-1] = _method(member, element)
            elif element.type not in ("command_argument_sep", "command_invokation_operator"):
                words.append(_word(element))
            previous = element
    return Pipe([Command(row, words), *writes]) if writes else Command(row, words)


def _method(member: Syntax, arguments: Syntax) -> Word:
    receiver, name, *_ = member.named_children
    values = [_word(each) for inner in arguments.named_children for each in inner.named_children]
    row, method = member.start_point[0], "." + _source(name).lower()
    if method == ".read" and values and isinstance(buffer := values[0][0], Var):
        return [Output(Assign(row, buffer.name, _word(receiver)))]
    return [Output(Command(row, [[method], *values, _word(receiver)]))]


def _inner(node: Syntax) -> Syntax:
    """Pass the many levels that the grammar wraps an expression in."""
    while node.child_count == 1 and node.named_child_count and node.type not in _WHOLE:
        node = node.children[0]
    return node


def _word(node: Syntax) -> Word:
    node = _inner(node)
    children = [each for each in node.named_children if each.type != "command_argument_sep"]
    match node.type:
        case "variable" | "braced_variable":
            return [Var(_name(_source(node)))]
        case "verbatim_string_characters" | "verbatim_here_string_characters":
            return [_source(node).strip("@")[1:-1].replace("''", "'")]
        case "expandable_string_literal" | "expandable_here_string_literal":
            return _string(node)
        case "invokation_expression" if len(children) > 2:
            return _method(node, children[-1])
        case "member_access" | "element_access":
            return _word(children[0])
        case "cast_expression" if _CHARACTERS.fullmatch(_source(node)):
            escapes = "".join(f"\\x{int(each):x}" for each in re.findall(r"\d+", _source(node)))
            return [Output(Command(node.start_point[0], [["printf"], [escapes]]))]
        case "cast_expression":
            return _word(children[-1])
        case "hash_entry" if len(children) == 2:
            return [f"{_source(children[0])}=", *_word(children[1])]
        case "array_literal_expression" | "hash_literal_body" | "argument_expression_list":
            return [tuple(map(_word, children))]
        case kind if kind in _STATEMENTS:
            return [Output(_statement(node))]
    if not children or node.type == "type_literal":
        return [_source(node)]
    return [part for child in children for part in _word(child)]


def _string(node: Syntax) -> Word:
    word: Word = []
    rest = _source(node).strip("@")[1:-1]
    for child in node.named_children:
        if child.type == "sub_expression":
            before, _, rest = rest.partition(_source(child))
            word += [*_interpolated(before), *_word(child)]
    return word + _interpolated(rest)


def _interpolated(text: str) -> Word:
    pieces = _IN_STRING.split(text)
    return [
        Var(_name(piece)) if index % 3 == 2 else piece
        for index, piece in enumerate(pieces)
        if piece
    ]
