"""Follows data through shell, JavaScript and similar languages, one statement at a time.

There is no grammar here: a statement is a line or a part of one, its labels come from the patterns
in `rules/flows.toml`, and they pass to whatever variables and files it assigns. That also suits
the incomplete fragments that skills are full of.
"""

import re
from collections.abc import Iterator

from skillmill.rules.safety.document import REACH, Document, Region
from skillmill.rules.safety.patterns import Span
from skillmill.rules.safety.rulebook import (
    CONFIDENTIAL,
    DOWNLOADED,
    NO_LABELS,
    OF_ADDRESS,
    UNTRUSTED,
    Hit,
    Label,
    Labels,
    flow_rule,
    labeller,
    term,
)

_WITH_BARE_NAMES = (
    *("py", "pyw", "python", "python3", "rb", "ruby", "go", "java", "kt", "kotlin", "cs", "csharp"),
    *("js", "mjs", "cjs", "jsx", "javascript", "node", "ts", "mts", "cts", "tsx", "typescript"),
    *("rs", "rust", "lua", "r", "c"),
)
WITH_SHELL_BACKTICKS = ("rb", "ruby", "php", "pl", "perl")
_OF_ONE_STATEMENT = frozenset({Label.SANITISER, Label.NARROWING, Label.SUGGESTIVE, Label.VERIFIED})
_KEPT_BY_A_DOWNLOAD = OF_ADDRESS | {Label.DECODED}
_KEPT_BY_A_FILE = OF_ADDRESS | CONFIDENTIAL | {Label.REMOTE, Label.DECODED}
_SHORTEST_STATEMENT = 4
_COMMENTS = (b"# ", b"// ")

_STATEMENT = re.compile(
    rb"(?:[^\n;&|]|&(?!&)|\|\n|\|(?!\|)|\|\| ?(?=[\"'\[{])|\n {0,40}+(?=\.\w)){1,2000}"
)
_INLINE_CODE = re.compile(rb"`[^`\n]++`|\n(?: {4}|\t|\$ ).*")
_ASSIGNMENT = re.compile(
    rb"\s*+(?:(?:export|const|let|var|local|my|readonly|final|string|declare) ++)*+"
    rb"(\$?\w++(?:, ?\$?\w++)*+|[{\[(][\w\s,:$]++[}\])])(\[[^\]\n]{0,60}\]|\.\w++)?"
    rb"(?:: ?[\w<>\[\]]++)? *+([+.:]?|<(?=-))[=-](?<![^<]-)(?![=>~])"
)
_BINDER = re.compile(
    rb"\b(\w++) ?=>|\(([\w, {}]{1,60})\) ?=>|\bfunction ?\(([\w, ]{1,60})\)"
    rb"|(?:do|\{) \|([\w, ]{1,60})\|"
    rb"|\bfor(?:each)? ?\(?(?:const |let |var |my )?([\w, $\[\]{}]{1,60}?) (?:in|of|:=) "
    rb"|\bread (?:-\w++ ){0,4}+([\w ]{1,60})|\b(\w++)(?:\.(?:push|append|add|set)\(| \+= )"
    rb"| as (\$\w++)\)|\bsn?printf\((\w++),|^\s*+param\((?:\[\w++\])?(\$\w++)"
)
_DEFINITION = re.compile(
    rb"\s*+(?:export |async |default )*+"
    rb"(?:(?:function|def|func) (\w++) ?|const (\w++) = (?:async )?(?=\([^)]*+\)[^=]{0,40}=>))"
    rb"\(([^)]*+)\)"
)
_SHELL_ALIAS = re.compile(
    rb"\bexec(?:sync)?(?: as |: )(\w++)|\b(\w++) = (?:util\.)?promisify\((?:\w++\.)?exec\)"
)
_SHELL_OPTION = re.compile(rb"\bshell: ?(?:true|[\"'])")
_CALL = re.compile(rb"\b(\w++)\(")
_WORD = re.compile(rb"[a-z_]\w*+")
_SIGIL_NAME = re.compile(rb"\$\{?([a-z_]\w*+)")
_STRING = rb""""[^"\n]*+"|'[^'\n]*+'|`[^`]*+`"""
_STRING_OR_NAME = re.compile(rb"(%b)|(?<![\w.])([a-z_]\w*+)(?!:)(\.\w++(?!\())?" % _STRING)
_BRACKET = re.compile(rb"[()\[\]{},]|%b" % _STRING)
_INTERPOLATED = re.compile(rb"\{([^{}]*+)\}")
_PATH = re.compile(rb"[\w.$~{}/\\:-]++")
_OUTPUT = re.compile(
    rb"(?:(?<![\d=<-])>>?|\s-[a-z]{0,5}o|--output(?:-document)?|-out(?:file)?|\btee"
    rb"|\btar -?[a-z]{0,4}f|\bzip(?: -\w++){0,4}+|\b(?:cp|mv)(?: -\w++){0,4}+ \S{1,200}+)"
    rb"[ =]{0,4}+[\"']?([\w.$~{}/\\:-]++)|\bhttps?://[^\s/]{1,200}+(/[\w./-]++)"
)


def _file_name(path: bytes) -> bytes:
    return path.replace(b"\\", b"/").rstrip(b"/").rpartition(b"/")[2].translate(None, b"{}")


def _kept(labels: Labels) -> Labels:
    """Return the labels that a value still has once it is in a variable."""
    if Label.REMOTE in labels:
        return DOWNLOADED | (labels & _KEPT_BY_A_DOWNLOAD)
    lasting = labels - _OF_ONE_STATEMENT
    return lasting - CONFIDENTIAL if Label.NARROWING in labels else lasting


class Tracer:
    def __init__(
        self, document: Document, region: Region, files: dict[bytes, Labels], *, calls: bool
    ) -> None:
        self._text = document.text
        self._region = region
        self._files = files
        self._calls = calls
        code = self._text[region.start : region.end]
        self._bare_names = region.language in _WITH_BARE_NAMES or (
            not region.language and region.place == "fence" and term("bare_names").occurs(code)
        )
        self._aliases = (
            {a or b for a, b in _SHELL_ALIAS.findall(code)} if b"exec" in code else set()
        )
        self._variables: dict[bytes, Labels] = {}
        self._passed: dict[bytes, Labels] = {}
        self._functions: set[bytes] = set()

    def hits(self) -> list[Hit]:
        """Walk the region, and again if that showed what its functions are called with."""
        hits = list(self._walk())
        if self._functions.isdisjoint(self._passed):
            return hits
        self._variables.clear()
        return list(self._walk())

    def _walk(self) -> Iterator[Hit]:
        for start, end in self._statements():
            statement = self._text[start:end]
            if len(statement) < _SHORTEST_STATEMENT or statement.lstrip().startswith(_COMMENTS):
                continue
            labels = self._labels(statement)
            self._bind(statement, labels)
            for sink in sorted(labeller("sinks")(statement)):
                spans = labeller("sinks").patterns[sink].spans(statement)
                yield from self._reach(sink, start, statement, next(spans, (0, 0)))
            if self._aliases:
                for call in _CALL.finditer(statement):
                    if call[1] in self._aliases:
                        yield from self._reach("shell_call", start, statement, call.span())
            self._assign(start, statement, labels)

    def _statements(self) -> Iterator[Span]:
        spans = [(self._region.start, self._region.end)]
        if self._region.place in ("prose", "front_matter"):
            inline = _INLINE_CODE.finditer(self._text, *spans[0])
            spans = [(m.start() + 1, m.end() - m[0].endswith(b"`")) for m in inline]
        for start, end in spans:
            for statement in _STATEMENT.finditer(self._text, start, end):
                yield statement.span()

    def _labels(self, code: bytes) -> Labels:
        labels = labeller("sources")(code)
        if self._variables:
            for name, one_field in self._names(code):
                if (known := self._variables.get(name)) is not None:
                    labels -= {Label.SUGGESTIVE}
                    labels |= known - CONFIDENTIAL if one_field else known
        if self._files:
            paths = map(_file_name, _PATH.findall(code))
            labels = labels.union(*(self._files.get(path, NO_LABELS) for path in paths))
        return labels - UNTRUSTED if Label.SANITISER in labels else labels

    def _names(self, code: bytes) -> Iterator[tuple[bytes, bool]]:
        """Yield each variable that the code uses, and whether it takes just one field of it."""
        if not self._bare_names:
            yield from ((name, False) for name in _SIGIL_NAME.findall(code))
            return
        for string, name, field in _STRING_OR_NAME.findall(code):
            yield name, bool(field)
            for inner in _INTERPOLATED.findall(string):
                yield from self._names(inner)

    def _bind(self, statement: bytes, labels: Labels) -> None:
        """Give labels to the parameters of functions and callbacks, and to loop variables."""
        if definition := _DEFINITION.match(statement):
            function = definition[1] or definition[2]
            self._functions.add(function)
            passed = self._passed.get(function, frozenset({Label.PARAMETER}))
            self._variables |= dict.fromkeys(_WORD.findall(definition[3]), passed)
            return
        for function in _CALL.findall(statement):
            passed = _kept(labels) - {Label.PARAMETER, Label.BUILT}
            self._passed[function] = self._passed.get(function, NO_LABELS) | passed
        if labels:
            for binder in _BINDER.finditer(statement):
                names = _WORD.findall(binder[binder.lastindex or 0])
                self._variables |= dict.fromkeys(names, _kept(labels))

    def _assign(self, start: int, statement: bytes, labels: Labels) -> None:
        if assignment := _ASSIGNMENT.match(statement):
            value = statement[assignment.end() :]
            if value.rstrip().endswith((b"{", b"(", b"[")) and b"=>" not in value:
                value += self._enclosed(start + len(statement), first_only=False)
            labelled = self._labels(value)
            found = _kept(labelled) - {Label.BUILT}
            if b"$(" not in value[:3] and Label.REMOTE not in labeller("sources")(value):
                found |= labelled & {Label.BUILT}
            adds = assignment[2] or assignment[3] in (b"+", b".")
            for name in _WORD.findall(assignment[1]):
                earlier = self._variables.get(name, NO_LABELS) if adds else NO_LABELS
                self._variables[name] = earlier | found
        if Label.VERIFIED in labels:
            for name in self._files.keys() & map(_file_name, _PATH.findall(statement)):
                self._files[name] |= {Label.VERIFIED}
        stored = _kept(labels) & _KEPT_BY_A_FILE
        if stored - OF_ADDRESS and not self._bare_names:
            for output, download in _OUTPUT.findall(statement):
                name = _file_name(output or download)
                if name.strip(b".-") and name != b"null" and (output or Label.REMOTE in labels):
                    self._files[name] = stored

    def _enclosed(self, start: int, *, first_only: bool) -> bytes:
        """Return the code from just inside a bracket to where it closes, or to its first comma."""
        end, depth = min(start + REACH, self._region.end), 0
        for token in _BRACKET.finditer(self._text, start, end):
            depth += (token[0] in (b"(", b"[", b"{")) - (token[0] in (b")", b"]", b"}"))
            if depth < 0 or (first_only and depth == 0 and token[0] == b","):
                return self._text[start : token.start()]
        return self._text[start:end]

    def _reach(self, sink: str, start: int, statement: bytes, span: Span) -> Iterator[Hit]:
        kind, _, form = sink.partition("_")
        labels = self._arriving(kind, form, start, statement, span)
        if rule := flow_rule(kind, labels, self._region.place):
            low, high = span
            low = high - len(statement[low:high].lstrip(b" \t\"'`"))
            yield Hit(rule, start + low, start + high)

    def _arriving(self, kind: str, form: str, start: int, statement: bytes, span: Span) -> Labels:
        low, high = span
        match form:
            case "call" if self._calls:
                code = self._enclosed(start + high, first_only=kind != "send")
            case "method" if Label.REMOTE in self._labels(statement[:high]):
                code = self._enclosed(start + high, first_only=False)
            case "backtick" if self._region.language in WITH_SHELL_BACKTICKS:
                code = statement[low:high]
            case "options" if _SHELL_OPTION.search(self._enclosed(start + high, first_only=False)):
                code = self._enclosed(start + high, first_only=False).partition(b"{\n")[0]
                return self._labels(code) | ({Label.BUILT} if b"[" in code else NO_LABELS)
            case "argument":
                code = statement[low:high].partition(b"(")[2]
            case "piped":
                labels = self._labels(statement[:low])
                return labels - {Label.BUILT} if Label.REMOTE in labels else labels
            case "rest":
                code = statement[high:].lstrip()
                # Nothing expands in single quotes, and `eval "$(tool)"` composes no command.
                if code.startswith((b"'", b"$(", b'"$(')) and kind == "shell":
                    return self._labels(code) - {Label.BUILT, Label.INPUT, Label.REQUEST}
            case "whole":
                code = statement
            case "file":
                path = _PATH.findall(statement[low:high])[-1:]
                return self._files.get(_file_name(b"".join(path)), NO_LABELS) | {Label.SAME_FILE}
            case _:
                return NO_LABELS
        return self._labels(_payload(code) if kind == "send" else code)


def _payload(code: bytes) -> bytes:
    """Leave out the headers and options by which a request proves who is making it."""
    pieces, position = [], 0
    for start, end in term("not_payload").spans(code):
        pieces.append(code[position:start])
        position = end
    return b" ".join([*pieces, code[position:]])
