"""Lowers the commands of sh, bash and their kin."""

import re

import tree_sitter
import tree_sitter_bash
from tree_sitter import Node as Syntax

from skillmill.rules.safety.shell.form import Assign, Command, Define, Node, Output, Pipe, Var, Word
from skillmill.rules.safety.shell.syntax import parse

GRAMMAR = tree_sitter.Language(tree_sitter_bash.language())
_REDIRECTS = ("file_redirect", "heredoc_redirect", "herestring_redirect")
_EXPANSIONS = ("simple_expansion", "expansion", "command_substitution")
_LINE = re.compile(rb"(?:\\\n|\|[ \t]*+\n|[^\n])++")
_ESCAPED = re.compile(r"\\\n|\\(.)")
_ESCAPED_IN_STRING = re.compile(r'\\\n|\\([$`"\\])')


def lower(source: str) -> Node:
    data = source.encode("utf-8", "replace")
    root = parse(GRAMMAR, data)
    if not root.has_error:
        return _Lowering(data, 0).statement(root)
    # A stray quote swallows all that follows it, so each line is also read by itself.
    body, row, position = [_Lowering(data, 0).statement(root)], 0, 0
    for start, end in _broken(root):
        for line in _LINE.finditer(data, start, end):
            row, position = row + data.count(b"\n", position, line.start()), line.start()
            alone = parse(GRAMMAR, line[0] + b"\n")
            body.append(_Lowering(line[0], row).statement(alone))
    return body


def _broken(node: Syntax) -> list[tuple[int, int]]:
    if not node.has_error or node.start_point[0] == node.end_point[0]:
        return []
    if node.is_error or any(child.is_missing for child in node.children):
        return [(node.start_byte, node.end_byte)]
    return [span for child in node.children for span in _broken(child)]


class _Lowering:
    def __init__(self, data: bytes, row: int) -> None:
        self._data, self._row = data, row

    def _text(self, start: int, end: int) -> str:
        return self._data[start:end].decode("utf-8", "replace")

    def _source(self, node: Syntax | None) -> str:
        return self._text(node.start_byte, node.end_byte) if node else ""

    def statement(self, node: Syntax) -> Node:
        row, children = self._row + node.start_point[0], node.named_children
        match node.type:
            case "command":
                return self._command(node, row)
            case "variable_assignment":
                name, value = self._source(children[0]).partition("[")[0], self._word(children[-1])
                if node.children[1].type == "+=":
                    joined: Word = [([Var(name)], value)]
                    value = joined if children[-1].type == "array" else [Var(name), *value]
                return Assign(row, name, value if len(children) > 1 else [])
            case "declaration_command" if self._source(node) in ("export", "export -p"):
                return Command(row, [["env"]])
            case "pipeline":
                return Pipe([self.statement(child) for child in children])
            case "subshell":
                return Pipe([[self.statement(child) for child in children]])
            case "redirected_statement":
                body = node.child_by_field_name("body")
                return self._redirected(body, [each for each in children if each != body])
            case "for_statement":
                values = tuple(map(self._argument, node.children_by_field_name("value")))
                name = self._source(node.child_by_field_name("variable"))
                return [Assign(row, name, [values]), self.statement(children[-1])]
            case "function_definition":
                return Define(self._source(children[0]), [*map(self.statement, children[1:])])
            case "file_redirect":
                return self._redirect(Command(row, [["cat"]]), node)
        return [self.statement(child) for child in children if child.child_count]

    def _command(self, node: Syntax, row: int) -> Node:
        settings, words, redirects = [], [], []
        for child in node.named_children:
            if child.type == "variable_assignment":
                settings.append(self.statement(child))
            elif child.type in _REDIRECTS:
                redirects.append(child)
            else:
                words.append(self._argument(child))
        command: Node = Command(row, words)
        for redirect in redirects:
            command = self._redirect(command, redirect)
        return [*settings, command] if settings else command

    def _redirected(self, body: Syntax | None, redirects: list[Syntax]) -> Node:
        # The grammar hangs on a whole list or pipeline what belongs to its last command.
        if body and body.type in ("list", "pipeline"):
            *first, last = body.named_children
            parts = [*map(self.statement, first), self._redirected(last, redirects)]
            return parts if body.type == "list" else Pipe(parts)
        lowered = command = self.statement(body) if body else []
        for redirect in redirects:
            if isinstance(command, Command):
                more = redirect.children_by_field_name("destination")[1:]
                command.words += [self._word(each) for each in more if each.type != "number"]
            lowered = self._redirect(lowered, redirect)
        return lowered

    def _redirect(self, body: Node, node: Syntax) -> Node:
        row = self._row + node.start_point[0]
        if node.type == "heredoc_redirect":
            return self._here_document(body, node, row)
        if node.type == "herestring_redirect":
            return Pipe([Command(row, [["echo"], self._word(node.children[-1])]), body])
        if not (target := node.child_by_field_name("destination")):
            return body
        number, path = self._source(node.child_by_field_name("descriptor")), self._word(target)
        if target.type == "number":
            if self._source(target) in "012":
                return body
            path = [Var(f"&{self._source(target)}")]
        if number not in "012":
            return [Assign(row, f"&{number}", path), body]
        operator = self._text(node.start_byte, target.start_byte)
        if "<" in operator:
            return Pipe([Command(row, [["cat"], path]), body])
        write = Command(row, [[">>" if ">>" in operator else ">"], path])
        return body if number == "2" else Pipe([body, write])

    def _here_document(self, body: Node, node: Syntax, row: int) -> Node:
        text: Word = []
        literal, after = False, []
        for child in node.named_children:
            if child.type == "heredoc_start":
                literal = not self._source(child).replace("-", "_").isidentifier()
            elif child.type == "heredoc_body":
                inside = self._quoted(child, child.start_byte, child.end_byte)
                text = ["\n", self._source(child)] if literal else ["\n", *inside]
            elif child.type in _REDIRECTS:
                body = self._redirect(body, child)
            elif child.type == "pipeline":
                body = Pipe([body, self.statement(child)])
            else:
                after.append(self.statement(child))
        return [Pipe([Command(row, [["echo"], text]), body]), *after]

    def _argument(self, node: Syntax) -> Word:
        if node.type == "simple_expansion":
            return [Var(self._source(node).lstrip("$ "), splits=True)]
        return self._word(node)

    def _word(self, node: Syntax) -> Word:
        match node.type:
            case "command_name" | "concatenation" | "translated_string":
                return [part for child in node.named_children for part in self._word(child)]
            case "string":
                return self._quoted(node, node.start_byte + 1, node.end_byte - 1)
            case "raw_string":
                return [self._source(node)[1:-1]]
            case "ansi_c_string":
                return [self._output(node, ["printf"], [self._source(node)[2:-1]])]
            case "simple_expansion" | "expansion":
                return self._variable(node)
            case "command_substitution" | "process_substitution":
                body = [self.statement(child) for child in node.named_children]
                return [Output(body, as_file=node.type == "process_substitution")]
            case "array":
                return [tuple(self._word(e) for e in node.named_children if e.type != "comment")]
        text = self._source(node)
        return [_ESCAPED.sub(r"\1", text) if "\\" in text else text]

    def _output(self, node: Syntax, *words: Word) -> Output:
        return Output(Command(self._row + node.start_point[0], list(words)))

    def _quoted(self, node: Syntax, start: int, end: int) -> Word:
        word: Word = []
        for child in node.named_children:
            if child.type in _EXPANSIONS:
                # The grammar counts the blank before an expansion as a part of it.
                at = child.end_byte - len(self._data[child.start_byte : child.end_byte].lstrip())
                word += [_ESCAPED_IN_STRING.sub(r"\1", self._text(start, at)), *self._word(child)]
                start = child.end_byte
        return [*word, _ESCAPED_IN_STRING.sub(r"\1", self._text(start, end))]

    def _variable(self, node: Syntax) -> Word:
        name, *rest = node.named_children or [node]
        operator = self._source(node.child_by_field_name("operator"))
        if operator in ("#", ":+", "+") and (operator != "#" or not rest):
            return [Var("?")]
        if operator == "!":
            return [self._output(node, ["printenv"], [Var(self._source(name))])]
        has_default = rest and operator in (":-", "-", ":=", "=")
        default = [part for each in rest for part in self._word(each)] if has_default else None
        return [Var(self._source(name).partition("[")[0], default)]
