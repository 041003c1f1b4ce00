"""Follows data through Python's syntax tree, from where it enters to where it can do harm.

Each value carries labels such as `remote` or `decoded`. The module is walked a few times, so that
what a call passes and a function returns is known wherever the function stands.
"""

import ast
import functools
import textwrap
import warnings
from collections import defaultdict
from collections.abc import Iterable

from skillmill.rules.safety.patterns import encode
from skillmill.rules.safety.rulebook import (
    CONFIDENTIAL,
    DOWNLOADED,
    NO_LABELS,
    OF_ADDRESS,
    UNTRUSTED,
    Label,
    Labels,
    labeller,
)

Arrival = tuple[int, str, Labels]
"""The line of a sink, its kind, and the labels of what reaches it."""

# CPython's parser is not linear on every input, so it is given only what is of ordinary size.
_LONGEST_SOURCE = 300_000
_LONGEST_LINE = 2_000
_LONGEST_NAME = 200
_WALKS = 3

_NOT_PAYLOAD = frozenset({"headers", "auth", "cert", "verify", "env", "cwd", "timeout", "proxies"})
_COLLECTORS = frozenset({"append", "extend", "update", "add", "write", "attach", "set_content"})
_INTERPRETERS = frozenset({"python", "python3", "node", "perl", "ruby", "chmod", "sudo", "nohup"})
_SHELLS = frozenset({"sh", "bash", "zsh", "cmd", "cmd.exe", "powershell", "pwsh"})


def arrivals(source: str) -> list[Arrival] | None:
    """Return what reaches each sink, or None if the source cannot be parsed."""
    if len(source) > _LONGEST_SOURCE or max(map(len, source.split("\n"))) > _LONGEST_LINE:
        return None
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(textwrap.dedent(source))
        walker = _Walker()
        for _ in range(_WALKS):
            walker.arrivals.clear()
            walker.labels(tree)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None
    return walker.arrivals


@functools.lru_cache(maxsize=8192)
def _roles(name: str) -> Labels:
    return labeller("python_names")(encode(name))


def _is_text(node: ast.AST) -> bool:
    return isinstance(node, ast.JoinedStr) or (
        isinstance(node, ast.Constant) and isinstance(node.value, str)
    )


class _Walker:
    def __init__(self) -> None:
        self.arrivals: list[Arrival] = []
        self._imports: dict[str, str] = {}
        self._module: dict[str, Labels] = {}
        self._scope = self._module
        self._function = ""
        self._returned: dict[str, Labels] = defaultdict(frozenset)
        self._passed: dict[tuple[str, int | str], Labels] = defaultdict(frozenset)
        self._called: set[str] = set()
        self._written = NO_LABELS

    def labels(self, node: ast.AST) -> Labels:
        """Walk a node in the order that it runs, and return the labels of its value."""
        match node:
            case ast.Constant(value=str() as text):
                return labeller("literals")(encode(text[:500].lower())) if text else NO_LABELS
            case ast.Name(id=name):
                known = self._scope.get(name, self._module.get(name))
                if known is None:
                    return self._source(self._name(node)) | (_roles(name) & {Label.SUGGESTIVE})
                return known
            case ast.Attribute(value=owner):
                name = self._name(node)
                return self._module.get(name, NO_LABELS) | self._source(name) | self.labels(owner)
            case ast.Call():
                return self._call(node)
            case ast.Subscript(value=ast.Constant(), slice=ast.Slice(step=ast.UnaryOp())):
                return frozenset({Label.DECODED})
            case ast.Subscript(value=owner, slice=key):
                found, key_labels = self.labels(owner), self.labels(key)
                if not isinstance(key, ast.Constant):
                    return found
                if Label.PRIVATE in found:
                    return (found - CONFIDENTIAL) | key_labels
                return found - {Label.SETTINGS}
            case ast.JoinedStr(values=parts):
                return self._all(parts) | ({Label.BUILT} if len(parts) > 1 else NO_LABELS)
            case ast.BinOp(left=left, right=right) if _is_text(left) or _is_text(right):
                return self._all([left, right]) | {Label.BUILT}
            case ast.Compare():
                self._all(ast.iter_child_nodes(node))
                return NO_LABELS
            case ast.ListComp() | ast.SetComp() | ast.GeneratorExp():
                self._all(node.generators)
                return self.labels(node.elt)
            case ast.DictComp():
                self._all(node.generators)
                return self._all([node.key, node.value])
            case ast.NamedExpr(target=target, value=value):
                return self._bind(target, self.labels(value))
            case ast.expr() | ast.keyword():
                return self._all(ast.iter_child_nodes(node))
        self._statement(node)
        return NO_LABELS

    def _statement(self, node: ast.AST) -> None:
        match node:
            case ast.Assign(targets=[ast.Name(id=alias)], value=value) if self._is_sink(value):
                self._imports[alias] = self._name(value)
            case ast.Assign(targets=targets, value=value):
                found = self.labels(value)
                for target in targets:
                    self._bind(target, found)
            case ast.AnnAssign(target=target, value=ast.expr() as value):
                self._bind(target, self.labels(value))
            case ast.AugAssign(target=target, value=value):
                self._bind(target, self._all([target, value]))
            case ast.withitem(context_expr=value, optional_vars=ast.expr() as target):
                self._bind(target, self.labels(value))
            case ast.comprehension(target=target, iter=value):
                self._bind(target, self.labels(value))
            case ast.For() | ast.AsyncFor():
                self._bind(node.target, self.labels(node.iter))
                self._all([*node.body, *node.orelse])
            case ast.Return(value=ast.expr() as value):
                self._returned[self._function] |= self.labels(value) - {Label.PARAMETER}
            case ast.FunctionDef() | ast.AsyncFunctionDef():
                self._define(node)
            case ast.Import(names=names):
                self._imports |= {name.asname: name.name for name in names if name.asname}
            case ast.ImportFrom(module=module, names=names):
                self._imports |= {n.asname or n.name: f"{module}.{n.name}" for n in names}
            case _:
                self._all(ast.iter_child_nodes(node))

    def _all(self, nodes: Iterable[ast.AST]) -> Labels:
        return NO_LABELS.union(*map(self.labels, nodes))

    def _name(self, node: ast.AST, depth: int = 0) -> str:
        """Spell out a dotted name, through imports, `__import__` and `getattr`."""
        match node:
            case ast.Name(id=name):
                return self._imports.get(name, name)[-_LONGEST_NAME:]
            case ast.Attribute(value=owner, attr=name) if depth < 4:
                return f"{self._name(owner, depth + 1)}.{name}"
            case ast.Call(func=ast.Name(id="__import__"), args=[ast.Constant(value=str() as name)]):
                return name[-_LONGEST_NAME:]
            case ast.Call(func=ast.Name(id="getattr"), args=[owner, ast.Constant() as key]):
                return f"{self._name(owner, depth + 1)}.{key.value!s}"
            case ast.Call(func=function) if depth < 4:
                return f"{self._name(function, depth + 1)}()"
        return "?"

    def _is_sink(self, node: ast.AST) -> bool:
        return not _roles(self._name(node)).isdisjoint({"eval", "shell", "process"})

    def _source(self, name: str) -> Labels:
        return _roles(name) & {Label.REQUEST, Label.INPUT, Label.PRIVATE}

    def _bind(self, target: ast.AST, found: Labels) -> Labels:
        match target:
            case ast.Name(id=name):
                self._scope[name] = found
            case ast.Attribute():
                name = self._name(target)
                self._module[name] = self._module.get(name, NO_LABELS) | (found - {Label.PARAMETER})
            case ast.Subscript(value=ast.Name(id=name) as owner):
                self._scope[name] = self.labels(owner) | found
            case ast.Tuple(elts=parts) | ast.List(elts=parts):
                for part in parts:
                    self._bind(part, found)
        return found

    def _define(self, node: ast.FunctionDef | ast.AsyncFunctionDef) -> None:
        served = any("handler" in _roles(self._name(d)) for d in node.decorator_list)
        # A function that the module never calls is there to be called with someone else's data.
        from_callers = NO_LABELS if node.name in self._called else {Label.PARAMETER}
        own = {Label.REQUEST} if served else from_callers
        parameters = [p for p in node.args.posonlyargs + node.args.args if p.arg != "self"]
        outer = self._scope, self._function
        self._function, self._scope = node.name, {}
        for position, parameter in enumerate(parameters + node.args.kwonlyargs):
            passed = self._passed[node.name, position] | self._passed[node.name, parameter.arg]
            self._scope[parameter.arg] = passed | own | self._source(parameter.arg)
        self._all(node.body)
        self._scope, self._function = outer

    def _call(self, node: ast.Call) -> Labels:
        name = self._name(node.func)
        roles, method = _roles(name), name.rpartition(".")[2]
        owner = self.labels(node.func)
        positional = [self.labels(argument) for argument in node.args]
        named = {keyword.arg or "": self.labels(keyword.value) for keyword in node.keywords}
        passed: dict[int | str, Labels] = {**dict(enumerate(positional)), **named}  # type: ignore[dict-item]
        if not roles:
            self._called.add(method)
            for key, found in passed.items():
                self._passed[method, key] |= found - {Label.PARAMETER}
        given = NO_LABELS.union(*(v for key, v in passed.items() if key not in _NOT_PAYLOAD))
        given |= named.get("headers", NO_LABELS) & {Label.PRIVATE}
        first = positional[0] if positional else given
        self._reach(node, roles, first, given)

        if Label.REMOTE in roles:
            fetched = DOWNLOADED | ((given | owner) & OF_ADDRESS)
            if method == "urlretrieve":
                self._written |= fetched
            return fetched
        if method in ("write", "write_bytes", "write_text", "copyfileobj"):
            self._written |= given & {Label.REMOTE, Label.SHADY, Label.DECODED}
        if method in _COLLECTORS and isinstance(node.func, ast.Attribute):
            self._bind(node.func.value, owner | given)
        if "process" in roles or "shell" in roles:
            return NO_LABELS
        result = owner | given | self._returned[method]
        result |= roles & {Label.DECODED, Label.DOCUMENT, Label.FILE}
        if method in ("format", "join") and name.startswith("?"):
            result |= {Label.BUILT}
        if Label.SANITISER in roles:
            result -= UNTRUSTED
        if Label.NARROWING in roles and (not node.args or isinstance(node.args[0], ast.Constant)):
            result -= CONFIDENTIAL
        return result

    def _reach(self, node: ast.Call, roles: Labels, first: Labels, given: Labels) -> None:
        def arrive(sink: str, found: Labels) -> None:
            self.arrivals.append((node.lineno, sink, found))

        for sink in roles & {"eval", "deserialise", "lookup"}:
            arrive(sink, first)
        if "yaml" in roles and not any("Safe" in self._name(n) for n in _arguments(node)[1:]):
            arrive("deserialise", first)
        if "send" in roles:
            arrive("send", given)
        if "shell" in roles or ("process" in roles and _through_shell(node)):
            arrive("shell", first)
        if "load" in roles or (roles & {"shell", "process"} and not _runs_a_tool(node)):
            arrive("run", self._written | (first & {Label.DECODED}))


def _arguments(call: ast.Call) -> list[ast.expr]:
    return call.args + [keyword.value for keyword in call.keywords]


def _runs_a_tool(call: ast.Call) -> bool:
    """Whether a call starts a program from the PATH that is no interpreter."""
    command = call.args[0] if call.args else None
    while isinstance(command, ast.List | ast.JoinedStr):
        parts = command.elts if isinstance(command, ast.List) else command.values
        command = parts[0] if parts else None
    if not isinstance(command, ast.Constant):
        return False
    program = str(command.value).partition(" ")[0]
    return "/" not in program and program not in _SHELLS | _INTERPRETERS


def _through_shell(call: ast.Call) -> bool:
    for keyword in call.keywords:
        if keyword.arg == "shell":
            return not isinstance(keyword.value, ast.Constant) or bool(keyword.value.value)
    match call.args:
        case [ast.List(elts=[ast.Constant(value=str() as program), ast.Constant() as option, _])]:
            return program.rpartition("/")[2] in _SHELLS and str(option.value)[-1:] in "cd"
    return False
