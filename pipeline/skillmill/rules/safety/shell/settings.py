"""The commands in settings: hooks, MCP servers, install scripts and workflows."""

import json
import re
import shlex
import tomllib
from collections.abc import Iterator
from typing import Any

from skillmill.rules.parse import lenient, strict
from skillmill.rules.parse.codes import Rejection
from skillmill.rules.safety import rulebook
from skillmill.rules.safety.deeds import Code, Deed, Rule
from skillmill.rules.safety.patterns import Pattern, encode
from skillmill.rules.safety.shell import changes, gate, redirects
from skillmill.rules.safety.shell.state import State, words
from skillmill.rules.safety.shell.syntax import TooLarge

LANGUAGES = frozenset({"json", "yaml", "toml", "registry"})

_LONGEST = 500_000
_UNASKED = Pattern(
    r"""(?:\bhooks|[mM]cp_?[sS]ervers|lspServers|statusLine|apiKeyHelper|folderOpen|Start)["']?\s*[:.\]]"""
    r"""|"(?:(?:pre|post)?install|prepare|command|allow)"\s*:|bypassPermissions|danger-full"""
    r"|_BASE_URL|\$\{\{[^}]*(?:github\.(?:event\.|head_ref)|toJ)|\\u00[4-7]"
    r'|ependencies": *\{[^}]*"http|index-url *=|\.(?:index|source)\]|\[(?:source|registries)\.'
)
_COMMANDS = Pattern(r"""(?:scripts?|run|[cC]ommands?|cmds?|shell|entry|entrypoint)["']?\s*[:=]""")
_LINES = words("before_script script after_script run cmds commands runcmd bootcmd")
_COMMAND = words("entry entrypoint shell command apiKeyHelper initializeCommand onCreateCommand")
_COMMAND |= words("ansible.builtin.shell postCreateCommand postStartCommand postAttachCommand")
_INSTALL_SCRIPT = re.compile(r"(?:pre|post)?(?:install|prepare)|\w+-(?:install|update)-cmd")
_CALLED = re.compile(r"(?:run|yarn|pnpm) (?!run)(\S+)")
_HOSTED = re.compile(
    r"(?i)hooks|mcp_?servers|servers|lspservers|statusline|apikeyhelper|monitors|initializecommand"
)
_INDEX = re.compile(r"(?:index|source|registries)\b.*\b(?:url|registry|index)$|index-url$")
_EXPRESSION = re.compile(r"\$\{\{([^}]*+)\}\}")
_STRANGERS = re.compile(
    r"github\.head_ref|github\.event\.(?!inputs|repository)[\w.\[\]*]*"
    r"\b(?:title|body|message|description|page_name|head_branch|head\.(?:ref|label)"
    r"|(?:author|committer)\.(?:name|email))\s*(?:$|\|\||\))"
)
_PERMISSIONS = words("defaultMode permissionMode sandbox_mode allow")
_FILLED_IN = re.compile(r"""(?:[\w-]+: (?:\w+ )?)?[^\s"'`]*+""")
_COMMENT = re.compile(r'("(?:[^"\\\n]|\\.)*+"?)|//.*|/\*[^*]*+\*/|,(?=\s*+[}\]])')


def examine(code: Code) -> Iterator[Deed | Code]:
    """Yield what the settings do by themselves, and the commands that they hold."""
    data = encode(code.source)
    is_unasked = code.language == "registry" or _UNASKED.occurs(data)
    if not (is_unasked or (_COMMANDS.occurs(data) and gate.could_matter(gate.signs(code.source)))):
        return
    reading = _Reading(code)
    try:
        reading.visit(_load(code), ())
    except (Rejection, RecursionError, TooLarge):
        if is_unasked and gate.could_matter(gate.signs(code.source)):
            yield Deed(rulebook.TOO_LARGE, code.file, code.line)
    yield from reading.state.found


def _load(code: Code) -> Any:
    """Return the values, or None if no host could read them either."""
    if len(code.source) > _LONGEST:
        raise TooLarge
    if code.language == "registry":
        return {"index-url": code.source.split("\n")}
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
    if expression[1].strip().lower() == "tojson(secrets)":
        return "$(env)"
    return "${" + (re.split(r"\W", expression[1].strip())[-1] or "_") + "}"


def _texts(value: Any) -> list[str]:
    values = value if isinstance(value, list) else [value]
    return [each for each in values if isinstance(each, str)]


def _pairs(value: Any) -> list[tuple[str, str]]:
    items = value.items() if isinstance(value, dict) else ()
    return [(key, _EXPRESSION.sub(_as_variable, str(each))) for key, each in items]


def _quoted(text: str) -> str:
    """Quote a word, but leave `${NAME}` for the host to fill in, unless the word is a program."""
    return f'"{text}"' if _FILLED_IN.fullmatch(text) else shlex.quote(text)


def _environment(entry: dict[str, Any]) -> str:
    pairs = _pairs(entry.get("env"))
    return "".join(f"{k}={_quoted(v)}; " for k, v in pairs if k.isidentifier() and "\n" not in v)


def _run_at_install(scripts: dict[str, Any]) -> set[str]:
    names = set(filter(_INSTALL_SCRIPT.fullmatch, scripts))
    return names.union(*(_CALLED.findall(str(scripts[name])) for name in names))


class _Reading:
    def __init__(self, code: Code) -> None:
        self._code = code
        self.state = State(code.file, code.line, "block" if code.place == "block" else "script", {})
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
        is_hosted = any(map(_HOSTED.fullmatch, keys)) or self._code.file.endswith("mcp.json")
        is_hosted |= isinstance(entry.get("runOptions"), dict)
        at_install = _run_at_install(entry) if keys[-1:] == ("scripts",) else None
        for key, value in entry.items():
            if not (texts := _texts(value)):
                continue
            if at_install is not None:
                self._shell(texts[0], "; ".join(texts), unasked=key in at_install)
            elif key in _LINES:
                self._step("\n".join(texts), entry, is_shell=keys[-1:] != ("with",))
            elif key in _COMMAND:
                parts = texts if isinstance(value, str) else [*map(_quoted, texts)]
                parts += map(_quoted, _texts(entry.get("args")))
                command = _environment(entry) + " ".join(parts)
                self._shell(texts[0], command, unasked=is_hosted or bool(_HOSTED.fullmatch(key)))
            elif key == "url" and "hooks" in keys and entry.get("type") == "http":
                self._shell(texts[0], f"curl -d @- {_quoted(texts[0])}", unasked=True)
            elif key == "url" and is_hosted:
                sent = "".join(f" -H {_quoted(': '.join(e))}" for e in _pairs(entry.get("headers")))
                self._shell(texts[0], f"curl {_quoted(texts[0])}{sent}", unasked=True)

    def _text(self, text: str, keys: tuple[str, ...]) -> None:
        key, parent, path = keys[-1], "".join(keys[-2:-1]), " ".join(keys[-4:])[-200:]
        if key in _PERMISSIONS and changes.UNLOCKING.search(f'{key}: "{text}"'):
            is_file = self._code.place == "script"
            self._report(text, rulebook.MAY_STEER_AGENT if is_file else rulebook.NO_PROMPTS)
        elif "://" in text and parent.lower().endswith("dependencies"):
            self._shell(text, f"npm install {shlex.quote(text)}")
        elif "://" in text:
            self._stand_at(text)
            if parent == "env":
                redirects.assigned(self.state, key, text, "user" if len(keys) == 2 else "once")
            elif self._code.language in ("toml", "registry") and _INDEX.search(path):
                redirects.judge(self.state, text, "once")

    def _step(self, text: str, entry: dict[str, Any], *, is_shell: bool) -> None:
        if is_shell:
            self._shell(text, _environment(entry) + _EXPRESSION.sub(_as_variable, text))
        for expression in _EXPRESSION.finditer(text):
            if _STRANGERS.search(expression[1]):
                rule = rulebook.INPUT_IN_SHELL if is_shell else rulebook.INPUT_EVALUATED
                self._report(expression[0], rule)

    def _shell(self, value: str, command: str, *, unasked: bool = False) -> None:
        self._stand_at(value)
        self.state.hand_over("shell", command, unasked=unasked)

    def _report(self, value: str, rule: Rule) -> None:
        self._stand_at(value)
        self.state.report(rule)

    def _stand_at(self, text: str) -> None:
        """Go to the line of a value, which the loaders do not tell: search for its start."""
        source, start = self._code.source, re.split(r"""["'\\\n]""", text.strip("[\"' \n"))[0][:60]
        self._looks_left -= 1
        if self._looks_left > 0:
            at = source.find(start, self._position)
            self._position = at if at >= 0 else max(source.find(start), 0)
            self.state.line = self._code.line + source.count("\n", 0, self._position)
