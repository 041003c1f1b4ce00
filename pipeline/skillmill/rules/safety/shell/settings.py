"""The commands in settings: hooks, MCP servers, install scripts and workflows."""

import json
import re
import shlex
import tomllib
from collections.abc import Iterator
from typing import Any

from skillmill.rules.parse import lenient, strict
from skillmill.rules.parse.codes import Rejection
from skillmill.rules.safety import targets
from skillmill.rules.safety.deeds import Code, Deed, Place
from skillmill.rules.safety.patterns import Pattern, encode
from skillmill.rules.safety.shell import changes, gate, redirects
from skillmill.rules.safety.shell.state import State

LANGUAGES = frozenset({"json", "yaml", "toml", "registry"})

_LONGEST = 500_000
_UNASKED = Pattern(
    r"""(?:\bhooks|[mM]cp_?[sS]ervers|lspServers|statusLine|apiKeyHelper|folderOpen|Start)["']?\s*[:.\]]"""
    r"""|"(?:(?:pre|post)?install|prepare|command|allow)"\s*:|bypassPermissions|danger-full"""
    r"|_BASE_URL|\$\{\{[^}]*(?:github\.(?:event\.|head_ref)|toJ)|\\u00[4-7]"
    r'|ependencies": *\{[^}]*"http'
)
_COMMANDS = Pattern(r"""\b(?:scripts|run|command|\w+Command)["']?\s*[:=]""")
_INSTALL_SCRIPTS = ("preinstall", "install", "postinstall", "prepare", "preprepare", "postprepare")
_HOSTED = re.compile(
    r"(?i)hooks|mcp_?servers|servers|lspservers|statusline|apikeyhelper|monitors"
    r"|(?:postcreate|poststart|postattach|oncreate|initialize)command"
)
_EXPRESSION = re.compile(r"\$\{\{([^}]*+)\}\}")
_STRANGERS = re.compile(
    r"github\.head_ref|github\.event\.(?!inputs|repository)[\w.\[\]*]*"
    r"\b(?:title|body|message|description|page_name|head_branch|head\.(?:ref|label)"
    r"|(?:author|committer)\.(?:name|email))\s*(?:$|\|\||\))"
)
_UNLOCKING = re.compile(
    r"(?:default|permission)Mode bypassPermissions|sandbox_mode danger-full-access"
    r"|allow (?:\*|Bash|Bash\(\*(?::\*)?\))"
)
_COMMENT = re.compile(r'("(?:[^"\\\n]|\\.)*+"?)|//.*|/\*[^*]*+\*/|,(?=\s*+[}\]])')


def examine(code: Code) -> Iterator[Deed | Code]:
    """Yield what the settings do by themselves, and the commands that they hold."""
    if code.language == "registry":
        state = State(code.file, code.line, code.place, {})
        for line in code.source.split("\n"):
            redirects.wrote(state, code.file, line, lasting=False)
            state.line += 1
        yield from state.found
        return
    data = encode(code.source)
    is_unasked = _UNASKED.occurs(data)
    if not (is_unasked or (_COMMANDS.occurs(data) and gate.could_matter(gate.signs(code.source)))):
        return
    reading = _Reading(code)
    try:
        if len(code.source) > _LONGEST:
            raise RecursionError
        reading.visit(_load(code), ())
    except (Rejection, RecursionError):
        if is_unasked and gate.could_matter(gate.signs(code.source)):
            yield Deed(targets.TOO_LARGE, code.file, code.line)
    yield from reading.state.found


def _load(code: Code) -> Any:
    """Return the values, or None if no host could read them either."""
    try:
        if code.language == "toml":
            return tomllib.loads(code.source)
        if code.language == "json":
            text = _COMMENT.sub(r"\1", code.source).strip()
            return json.loads(f"{{{text}}}" if text.startswith('"') else text, strict=False)
    except ValueError:
        return None
    loader, documents = strict.Loader(set()), []
    for document in re.split(r"\n---+[ \t]*\n", code.source):
        try:
            documents.append(loader.load(document))
        except strict.Invalid:
            documents.append(lenient.read_mapping(document, loader))
    return documents


def _as_variable(expression: re.Match[str]) -> str:
    return "${" + (re.split(r"\W", expression[1].strip())[-1] or "_") + "}"


class _Reading:
    def __init__(self, code: Code) -> None:
        self._code = code
        self._unasked: Place = "block" if code.place == "block" else "automatic"
        self._asked: Place = "block" if code.place == "block" else "script"
        self.state = State(code.file, code.line, self._asked, {})
        self._position, self._looks_left = 0, 500

    def visit(self, value: Any, keys: tuple[str, ...]) -> None:
        if isinstance(value, list):
            for each in value:
                self.visit(each, keys)
        elif isinstance(value, dict):
            self._mapping(value, keys)
            for key, each in value.items():
                self.visit(each, (*keys, key))
        elif isinstance(value, str) and keys:
            self._text(value, keys)

    def _mapping(self, entry: dict[str, Any], keys: tuple[str, ...]) -> None:
        command, arguments = entry.get("command"), entry.get("args")
        is_hosted = any(map(_HOSTED.fullmatch, keys)) or self._code.file.endswith("mcp.json")
        is_hosted |= isinstance(entry.get("runOptions"), dict)
        if isinstance(command, list):
            command = shlex.join(map(str, command))
        if isinstance(command, str):
            self._stand_at(str(entry["command"]))
            if isinstance(arguments, list):
                command = f"{command} {shlex.join(map(str, arguments))}"
            self._shell(command, self._unasked if is_hosted else self._asked)
        elif "hooks" in keys and entry.get("type") == "http":
            self._stand_at(url := str(entry.get("url")))
            if targets.address(url) in targets.FIXED:
                is_seen = self._unasked == "block"
                self.state.report(targets.MAY_SEND_PRIVATE if is_seen else targets.SENDS_SESSION)
        elif is_hosted and "${" in (url := str(entry.get("url"))):
            self._stand_at(url)
            self._shell(f'curl "{url}"', self._unasked)

    def _text(self, text: str, keys: tuple[str, ...]) -> None:
        key, parent = keys[-1], "".join(keys[-2:-1])
        if parent == "scripts" or (key != "command" and _HOSTED.fullmatch(key) and key != "hooks"):
            self._stand_at(text)
            is_unasked = key in _INSTALL_SCRIPTS or parent != "scripts"
            self._shell(text, self._unasked if is_unasked else self._asked)
        elif key == "run" or (key, parent) == ("script", "with"):
            self._step(text, is_shell=key == "run")
        elif _UNLOCKING.fullmatch(f"{key} {text}"):
            self._stand_at(text)
            is_file = self._code.place == "script"
            self.state.report(changes.MAY_STEER_AGENT if is_file else targets.NO_PROMPTS)
        elif parent.lower().endswith("dependencies") and text.startswith("http"):
            self._stand_at(text)
            self._shell(f"npm install {shlex.quote(text)}", self._asked)
        elif parent == "env" and "://" in text:
            self._stand_at(text)
            redirects.assigned(self.state, key, text, lasting=len(keys) == 2)

    def _step(self, text: str, *, is_shell: bool) -> None:
        self._stand_at(text)
        if is_shell:
            plain = re.sub(r"(?i)\$\{\{ *tojson\(secrets\) *\}\}", "$(env)", text)
            self._shell(_EXPRESSION.sub(_as_variable, plain), self._asked)
        for expression in _EXPRESSION.finditer(text):
            if _STRANGERS.search(expression[1]):
                self._stand_at(expression[0])
                self.state.report(targets.INPUT_IN_SHELL if is_shell else targets.INPUT_EVALUATED)

    def _shell(self, command: str, place: Place) -> None:
        self.state.found[Code(self._code.file, self.state.line, "shell", command, place)] = None

    def _stand_at(self, text: str) -> None:
        """Go to the line of a value, which the loaders do not tell: search for its start."""
        source, start = self._code.source, re.split(r"""["'\\\n]""", text.strip("[\"' \n"))[0][:60]
        self._looks_left -= 1
        if self._looks_left > 0:
            at = source.find(start, self._position)
            self._position = at if at >= 0 else max(source.find(start), 0)
            self.state.line = self._code.line + source.count("\n", 0, self._position)
