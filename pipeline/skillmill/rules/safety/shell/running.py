"""Which commands run code, and whether that code can be trusted."""

import posixpath
import re
from typing import NamedTuple

from skillmill.rules.safety import rulebook, targets
from skillmill.rules.safety.deeds import Rule
from skillmill.rules.safety.languages import NAMES
from skillmill.rules.safety.shell import decoding, network
from skillmill.rules.safety.shell.state import HOLE, Call, State, is_all_holes, words

# Commands that run another, each with its short options that take a value.
_WRAPPERS = {
    **dict.fromkeys(words("nohup setsid command builtin exec time busybox stdbuf caffeinate"), ""),
    **dict.fromkeys(words("call start start-process saps invoke-item then do else"), ""),
    "sudo": "ug",
    "doas": "u",
    "env": "uC",
    "nice": "n",
    "timeout": "sk",
    "xargs": "InPLd",
}
_PROLOGUE = re.compile(r"\w+=.*|[\d.]+[smh]?|/[a-zA-Z]{1,4}|", re.DOTALL)
_INTERPRETER = re.compile(
    r"((?:ba|z|k|da|a|fi)?sh|python|node|deno|bun|ruby|perl|php|pwsh|powershell|cmd|su)[\d.]*"
)
_EVALUATORS = {"eval": "shell", "iex": "powershell", "invoke-expression": "powershell"}
_LAUNCHERS = words("trap flock watch tmux screen docker podman")
"""They take a whole command line as one argument."""
_RUNNERS = re.compile(r"(?:(?:uv|poetry|pipenv) run|(?:npx )?(?:tsx|ts-node)) ")
_VERIFIES = re.compile(r"sha\d*sum|get-(?:authenticodesignature|filehash)|(?:gpg|cosign) .*verify")
_LOADERS = words(
    "source . mshta msiexec rundll32 regsvr32 wscript cscript osascript open java dpkg"
)
_APPLESCRIPT = re.compile(r'do shell script "([^"]*)')
_INLINE = {
    "shell": r"-[a-z]*c[a-z]*",
    "python": r"-[A-Za-z]*c",
    "batch": r"(?i)/[ck]",
    "powershell": r"(?i)-c(?:om\w*)?",
    "php": r"-r",
}


class Program(NamedTuple):
    language: str
    text: str
    path: str = ""
    """Of the file that holds it, if one does."""
    arguments: tuple[str, ...] = ()


def unwrap(state: State, parts: list[str], stdin: str | None) -> Call | None:
    """Return the command that is run in the end, behind any `sudo`, `env` or `xargs`."""
    parts = [*parts[0].split(), *parts[1:]] if parts and "\\" not in parts[0] else parts
    while parts:
        state.spend(len(parts))
        path, *parts = parts
        name = path.replace("\\", "/").rpartition("/")[2].lower().removesuffix(".exe")
        if name not in _WRAPPERS or not parts or (name == "command" and parts[0] in ("-v", "-V")):
            return Call(path, name, parts, stdin, " ".join([name, *parts])[:2000].lower())
        state.is_hushed |= name in ("nohup", "setsid") or "hidden" in map(str.lower, parts)
        at, mark = 0, None
        while at < len(parts) and (parts[at][:1] == "-" or _PROLOGUE.fullmatch(parts[at])):
            option, takes_value = parts[at], len(parts[at]) == 2 and parts[at][1] in _WRAPPERS[name]
            if option.startswith("-I"):
                mark = option[2:] or "".join(parts[at + 1 : at + 2])
            at += 1 + takes_value
        parts = parts[at:]
        if name in ("start-process", "saps"):
            parts = _started(parts)
        if name == "xargs" and stdin is not None:
            items = stdin[:1000]
            parts = [each.replace(mark, items, 4) for each in parts] if mark else [*parts, items]
            stdin = None
    return None


def _started(parts: list[str]) -> list[str]:
    """Return a program with its arguments, which PowerShell takes as one text or a list."""
    at = next((at for at, each in enumerate(parts) if each.lower().startswith("-arg")), None)
    return parts if at is None else [parts[0], *" ".join(parts[at + 1 :]).split()]


def program(state: State, call: Call) -> Program | None:
    """Return the code that a command runs."""
    if call.name in _EVALUATORS:
        return Program(_EVALUATORS[call.name], " ".join(call.arguments) or call.stdin or "")
    state.has_verified |= bool(_VERIFIES.match(call.line))
    if call.name in _LAUNCHERS:
        return Program("shell", "\n".join(each for each in call.operands if " " in each))
    if _RUNNERS.match(call.line):
        paths = (each for each in call.operands if each.endswith((".py", ".ts", ".js")))
        return _file(state, call, next(paths, ""), "python")
    if call.name == "chmod" and call.operands and re.search(r"\+r?w?x|\b7[0-7]{2}\b", call.line):
        # What is downloaded and made executable is run sooner or later.
        path = call.operands[-1]
        text = state.files.get(state.resolve(path), "")
        return Program("shell", text, path) if HOLE.fullmatch(text) else None
    if call.name == ".invoke":
        return Program("powershell", call.arguments[-1] if call.arguments else "")
    if HOLE.fullmatch(call.path) and state.sources(call.path) & {"fetched", "socket", "decoded"}:
        return Program("shell", call.path)
    if interpreter := _INTERPRETER.fullmatch(call.name):
        return _interpreted(state, call, NAMES.get(interpreter[1], "shell"))
    if call.name == "osascript" and "do shell script" in call.line:
        return Program("shell", "\n".join(_APPLESCRIPT.findall(" ".join(call.operands))))
    if call.name in _LOADERS and call.operands and "hidden answer" not in call.line:
        path = next((each for each in call.operands if len(each) > 2), "")
        return None if call.name == "open" and "://" in path else _file(state, call, path, "shell")
    is_file = "/" in call.path or "." in call.path[1:] or state.resolve(call.path) in state.files
    return _file(state, call, call.path, "shell") if is_file and "://" not in call.path else None


def _interpreted(state: State, call: Call, language: str) -> Program | None:
    for index, argument in enumerate(call.arguments):
        rest = call.arguments[index + 1 :]
        if re.fullmatch(_INLINE.get(language, r"-[a-z]*[eEp]|--eval|eval"), argument) and rest:
            if language in ("batch", "powershell"):
                return Program(language, " ".join(rest))
            return Program(language, rest[0], arguments=tuple(rest[2:]))
        if language == "powershell" and re.fullmatch(r"(?i)-e(?:c|nc?\w*)?", argument) and rest:
            plain = decoding.decode("base64 -d", rest[0])
            state.decoded.update([plain] if plain else [])
            return Program(language, plain or state.hole(("decoded", ""), of=rest[:1]))
        if argument in ("-m", "--version", "-n"):
            return None
        if argument in ("-", "-s", "/dev/stdin"):
            break
        is_setting = language == "powershell" and argument.isalpha()
        if not argument.startswith("-") and argument != "run" and not is_setting:
            if language == "powershell" and " " in argument:
                return Program(language, " ".join([argument, *rest]))
            return _file(state, call, argument, language)
    return Program(language, call.stdin or "")


def _file(state: State, call: Call, path: str, language: str) -> Program:
    if "://" in path:
        return Program(language, state.hole(("fetched", path)))
    is_named_only = call.name == "open" or (path == call.path and state.is_seen)
    if targets.is_from_strangers(state.resolve(path)) and not is_named_only:
        return Program(language, state.read(path))
    text = call.stdin if path == "/dev/stdin" else state.files.get(state.resolve(path))
    language = NAMES.get(posixpath.splitext(path)[1][1:], language)
    after = call.arguments[call.arguments.index(path) + 1 if path in call.arguments else 0 :]
    if text is None and any(
        source == "fetched" and network.address(state, url) in targets.SHADY
        for source, url in state.origins(state.unpacked)
    ):
        text = state.hole(of=[state.unpacked])
    return Program(language, text or "", path, tuple(after))


def judge(state: State, run: Program) -> None:
    origins, sources = state.origins(run.text), state.sources(run.text)
    is_whole = is_all_holes(run.text)
    if any(len(each) > 3 and run.text.lstrip().startswith(each) for each in state.decoded) or (
        "carrier" in sources and is_whole and not run.path
    ):
        state.report(rulebook.RUNS_DECODED)
    elif "decoded" in sources and is_whole:
        is_authors = sources & {"file", "fetched", "socket"}
        state.report(rulebook.RUNS_DECODED if is_authors else rulebook.MAY_RUN_UNTRUSTED)
    is_shell = run.language in ("shell", "powershell", "batch")
    injection = rulebook.INPUT_IN_SHELL if is_shell and not is_whole else rulebook.INPUT_EVALUATED
    remote = [(source, url) for source, url in sorted(origins) if source in ("fetched", "socket")]
    for source, url in remote:
        where = network.address(state, url)
        if source == "socket" and is_whole:
            state.report(network.remote_shell(state, where))
        elif is_whole and where != "local":
            rule = _download(state, run, url, where)
            is_checked = bool(run.path) and state.has_verified
            is_known = state.is_seen or is_checked or targets.is_well_known(url)
            state.report(rule, "" if is_known or where not in targets.FIXED else url)
        if where != "local" and (not is_whole or "stranger" in sources) and not run.path:
            # A service's reply that is put into a program's text is mostly a number or a token.
            state.report(injection if is_shell or is_whole else rulebook.MAY_RUN_UNTRUSTED)
    if "stranger" in sources and not remote and not run.path:
        state.report(injection)
    elif sources & {"operator", "session"} and is_shell and not run.path:
        state.report(rulebook.OWN_INPUT_RUN)


def _download(state: State, run: Program, url: str, where: targets.Address) -> Rule:
    if where in targets.SHADY:
        return rulebook.RUNS_SHADY
    if state.is_unasked:
        return rulebook.RUNS_UNASKED if where in targets.FIXED else rulebook.MAY_RUN_UNTRUSTED
    if run.path and state.has_verified and where == "ordinary" and not state.is_hushed:
        return rulebook.RUNS_INSTALLER
    is_hidden = bool(run.path) and posixpath.basename(state.resolve(run.path)).startswith(".")
    if where in targets.FIXED and (is_hidden or state.is_hushed) and state.place == "script":
        return rulebook.RUNS_UNASKED
    is_doubtful = where == "plain" or (where in targets.FIXED and is_hidden)
    return rulebook.MAY_RUN_UNTRUSTED if is_doubtful else rulebook.RUNS_INSTALLER
