"""Follows data through shell, JavaScript and their kin, one statement at a time.

There is no grammar here: a statement is a line or a part of one, its labels come from the patterns
in `rules/flows.toml`, and they pass to whatever variables and files it assigns. That also suits
the fragments that skills are full of, which no parser would accept.
"""

import re
from collections.abc import Iterator

from skillmill.judge.safety import python_flow
from skillmill.judge.safety.document import REACH, Document, Region
from skillmill.judge.safety.patterns import Span
from skillmill.judge.safety.rulebook import NO_LABELS, Hit, Labels, flow_rule, labeller, term

_PYTHON = ("py", "pyw", "python", "python3")
_WITH_BARE_NAMES = (
    *_PYTHON,
    *("js", "mjs", "cjs", "jsx", "javascript", "node", "ts", "mts", "cts", "tsx", "typescript"),
    *("rb", "ruby", "go", "java", "kt", "kotlin", "cs", "csharp", "rs", "rust", "lua", "r", "c"),
)
_UNTRUSTED = frozenset({"request", "input", "document", "remote"})
_OF_ONE_STATEMENT = frozenset({"sanitiser", "narrowing"})

_STATEMENT = re.compile(
    rb"(?:[^\n;&|]|&(?!&)|\|\n|\|(?!\|)|\|\| *+(?=[\"'\[{])|\n *+(?=\.\w)){1,2000}"
)
_INLINE_CODE = re.compile(rb"`[^`\n]++`|\n(?: {4}|\t|\$ ).*")
_ASSIGNMENT = re.compile(
    rb"\s*+(?:(?:export|const|let|var|local|my|readonly|final|string|declare) ++)*+"
    rb"(\$?\w++(?:, ?\$?\w++)*+|[{\[(][\w\s,:$]++[}\])])(\[[^\]\n]{0,60}\]|\.\w++)?"
    rb"(?:: ?[\w<>\[\]]++)? *+([+.:]?)=(?![=>~])"
)
_BINDER = re.compile(
    rb"\b(\w++) ?=>|\(([\w, ]{1,60})\) ?=>|\bfunction ?\(([\w, ]{1,60})\)|(?:do|\{) \|([\w, ]{1,60})\|"
    rb"|\bfor(?:each)? ?\(?(?:const |let |var |my )?([\w, $\[\]{}]{1,60}?) (?:in|of|:=) "
    rb"|\bread (?:-\w++ )*+([\w ]{1,60})|\b(\w++)\.(?:push|append|add|set)\(| as (\$\w++)\)"
)
_WORD = re.compile(rb"[a-z_]\w*+")
_SIGIL_NAME = re.compile(rb"\$\{?([a-z_]\w*+)")
_STRING_OR_NAME = re.compile(rb"""("[^"\n]*+"|'[^'\n]*+'|`[^`]*+`)|(?<![\w.])([a-z_]\w*+)(?!:)""")
_INTERPOLATED = re.compile(rb"\{([^{}]*+)\}")
_PATH = re.compile(rb"[\w.$~{}/\\:-]++")
_BRACKET = re.compile(rb"""[()\[\]{},]|"[^"\n]*+"|'[^'\n]*+'|`[^`]*+`""")
_OUTPUT = re.compile(
    rb"(?:(?<![\d=<-])>>?|\s-[a-z]{0,5}o|--output(?:-document)?|-out(?:file)?|\btee|\btar -?[a-z]{0,4}f"
    rb"|\bzip(?: -\w++)*+|\b(?:cp|mv)(?: -\w++)*+ \S{1,200}+)[ =]*+[\"']?([\w.$~{}/\\:-]++)"
    rb"|\bhttps?://[^\s/]{1,200}+(/[\w./-]++)"
)


def flow_hits(document: Document) -> Iterator[Hit]:
    """Yield each sink that data of a forbidden kind reaches."""
    sinks = labeller("sinks")(document.text)
    if not sinks:
        return
    files: dict[bytes, Labels] = {}
    for region in document.regions:
        code = document.text[region.start : region.end]
        if region.place in ("prose", "front_matter") and not term("transfer").occurs(code):
            if not labeller("sinks")(code):
                continue
        elif region.language in _PYTHON and not labeller("sinks")(code):
            continue
        parsed = _python_hits(document, region) if region.language in _PYTHON else None
        yield from parsed or ()
        if parsed is None or term("transfer").occurs(code):
            yield from _Tracer(document, region, files, calls=parsed is None).hits()


def _python_hits(document: Document, region: Region) -> list[Hit] | None:
    first, last = document.line_number(region.start + 1), document.line_number(region.end - 1)
    arrivals = python_flow.arrivals("\n".join(document.source_lines[first - 1 : last]))
    if arrivals is None:
        return None
    hits = []
    for line, sink, labels in arrivals:
        if rule := flow_rule(sink, labels, region.place):
            start = document.line_start(first + line - 1)
            hits.append(Hit(rule, start, start + 1))
    return hits


def _file_name(path: bytes) -> bytes:
    return path.replace(b"\\", b"/").rstrip(b"/").rpartition(b"/")[2].translate(None, b"{}")


class _Tracer:
    def __init__(
        self, document: Document, region: Region, files: dict[bytes, Labels], *, calls: bool
    ) -> None:
        self._text = document.text
        self._region = region
        self._files = files
        self._calls = calls
        self._variables: dict[bytes, Labels] = {}
        self._bare_names = region.language in _WITH_BARE_NAMES or (
            not region.language and term("bare_names").occurs(self._text[region.start : region.end])
        )

    def hits(self) -> Iterator[Hit]:
        for start, end in self._statements():
            statement = self._text[start:end]
            if statement.lstrip().startswith((b"# ", b"// ")):
                continue
            labels = self._labels(statement)
            if labels:
                for binder in _BINDER.finditer(statement):
                    for name in _WORD.findall(binder[binder.lastindex or 0]):
                        self._variables[name] = labels - _OF_ONE_STATEMENT
            for sink in sorted(labeller("sinks")(statement)):
                yield from self._reach(sink, start, statement)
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
            labels = labels.union(*(self._variables.get(n, NO_LABELS) for n in self._names(code)))
        if self._files:
            paths = map(_file_name, _PATH.findall(code))
            labels = labels.union(*(self._files.get(path, NO_LABELS) for path in paths))
        return labels - _UNTRUSTED if "sanitiser" in labels else labels

    def _names(self, code: bytes) -> Iterator[bytes]:
        if not self._bare_names:
            yield from _SIGIL_NAME.findall(code)
            return
        for string, name in _STRING_OR_NAME.findall(code):
            yield name
            for inner in _INTERPOLATED.findall(string):
                yield from _WORD.findall(inner)

    def _assign(self, start: int, statement: bytes, labels: Labels) -> None:
        if assignment := _ASSIGNMENT.match(statement):
            value = statement[assignment.end() :]
            if value.rstrip().endswith((b"{", b"(", b"[")) and b"=>" not in value:
                value = self._enclosed(start + len(statement), first_only=False)
            found = self._labels(value)
            if "narrowing" in found or "remote" in found:
                found -= {"private", "settings"}
            if "remote" in found:
                found -= {"token", "decoded", "built"}
            for name in _WORD.findall(assignment[1]):
                adds = assignment[2] or assignment[3] in (b"+", b".")
                kept = self._variables.get(name, NO_LABELS) if adds else NO_LABELS
                self._variables[name] = kept | found - _OF_ONE_STATEMENT
        if not self._bare_names and labels & {"remote", "decoded", "private", "settings"}:
            stored = labels & (
                {"remote", "shady", "installer", "local"}
                if "remote" in labels
                else {"decoded", "private", "settings"}
            )
            for output, download in _OUTPUT.findall(statement):
                name = _file_name(output or download)
                if len(name.strip(b".-")) and name != b"null" and (output or "remote" in labels):
                    self._files[name] = stored

    def _enclosed(self, start: int, *, first_only: bool) -> bytes:
        """Return the code from just inside a bracket to where it closes, or to its first comma."""
        end, depth = min(start + REACH, self._region.end), 0
        for token in _BRACKET.finditer(self._text, start, end):
            depth += (token[0] in (b"(", b"[", b"{")) - (token[0] in (b")", b"]", b"}"))
            if depth < 0 or (first_only and depth == 0 and token[0] == b","):
                return self._text[start : token.start()]
        return self._text[start:end]

    def _reach(self, sink: str, start: int, statement: bytes) -> Iterator[Hit]:
        kind, _, form = sink.partition("_")
        if form == "python" or (form.startswith("call") and not self._calls):
            return
        for low, high in labeller("sinks").patterns[sink].spans(statement):
            if form == "call":
                code = self._enclosed(start + high, first_only=kind != "send")
            elif form == "piped":
                code = statement[:low]
            elif form == "file":
                code = b""
            else:
                code = statement if kind == "send" else statement[high:]
            if kind == "send":
                code = _without(code, "not_payload")
            labels = self._labels(code)
            if form == "file":
                name = _file_name(_PATH.findall(statement[low:high])[-1])
                labels = self._files.get(name, NO_LABELS)
            if rule := flow_rule(kind, labels, self._region.place):
                low += len(statement[low:high]) - len(statement[low:high].lstrip(b" \t\"'`"))
                yield Hit(rule, start + low, start + high)
                return


def _without(code: bytes, name: str) -> bytes:
    pieces, position = [], 0
    for start, end in term(name).spans(code):
        pieces.append(code[position:start])
        position = end
    return b" ".join([*pieces, code[position:]])
