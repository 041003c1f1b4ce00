"""Parses programs. Python's syntax tree is the common form, to which others are lowered."""

import ast
import contextlib
import functools
import textwrap
import warnings

import tree_sitter_go
import tree_sitter_javascript
import tree_sitter_php
import tree_sitter_ruby
import tree_sitter_typescript
from tree_sitter import Language, Parser

from skillmill.rules.safety.patterns import encode
from skillmill.rules.safety.programs import lowering

_GRAMMARS = {
    "javascript": tree_sitter_javascript.language,
    "typescript": tree_sitter_typescript.language_typescript,
    "tsx": tree_sitter_typescript.language_tsx,
    "ruby": tree_sitter_ruby.language,
    "php": tree_sitter_php.language_php,
    "go": tree_sitter_go.language,
}
LANGUAGES = frozenset({"python", *_GRAMMARS})
_MOST_REPAIRS = 4


@functools.lru_cache(maxsize=16)
def parse(language: str, source: str) -> ast.AST:
    if language == "python":
        return _python(source)
    if language == "php" and "<?" not in source:
        source = "<?php " + source
    return lowering.module(Parser(grammar(language)).parse(encode(source)).root_node)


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
def grammar(language: str) -> Language:
    return Language(_GRAMMARS[language]())
