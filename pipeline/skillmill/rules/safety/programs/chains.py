"""Follows names from assignment to use, in a language for which there is no grammar."""

import functools
import re
from collections.abc import Iterator

from skillmill.rules.safety import rulebook, targets
from skillmill.rules.safety.deeds import Code, Deed, Rule
from skillmill.rules.safety.patterns import Pattern, PatternSet, encode
from skillmill.rules.safety.programs import statements, words
from skillmill.rules.safety.programs.statements import Statement, names

_Marks = frozenset[tuple[str, str]]
"""Where a value came from: each is an origin, and the name or address that goes with it."""

LARGEST = 60_000
_MOST_MARKS = 24
_NONE: _Marks = frozenset()
_STRANGER, _CHECKED = ("stranger", ""), ("checked", "")
_RUNNING = frozenset({"run", "start"})
_LASTING = frozenset({"stranger", "shell", "flag"})
# Honest programs name these for their own key, or for settings that lie beside a key.
_EVERYDAY = frozenset({None, "dotenv", "anthropic", "session"})
_COMPATIBLE = frozenset({None, "openai", "anthropic", "claude", "google", "gemini"})
_URL = re.compile(r"(?:https?|wss?|ftp)://[^\s'\"]+|^[\w.-]+:\d+$|^(?:\d+\.){3}\d+$")
_NAMESPACE = re.compile(r"w3\.org|schemas?\.|/DTDs/")
_HOST = re.compile(r"(?i)(?:connect|socket|tcpclient|peeraddr|peerhost)\W+([\w-]+\.[\w.-]+)[\"']")
_VARIABLE = re.compile(r"\b[A-Z]++_[A-Z_]+")
_ASSIGNED = re.compile(
    r"set (\w+) to |for(?:each)?\b([^=]{1,60}?)(?: in | : |(?<=\w) \()"
    r"|([^=\"`]{1,120}?)(?:<-|(?<![!<>])=(?![=~>]))"
)
_TARGET = re.compile(r"(?<![\w.])([A-Za-z_]\w*+)(?=\s*+(?:[,)\[.{]|->|:(?!:)|[-+|^]?$))")
_FILLED = re.compile(
    r"^\$?([a-z_]\w*)(?:[.:]|->)(?i:add|app|push|put|set|write|begin|open|connect|arg|header|Default)"
    r"|\b(?:sn?printf|strn?c(?:at|py)|memcpy|fgets|fread|write|push!?|insert|open|curl_easy_setopt)"
    r"[( ](?:my )?[$@]?(\w+)\s?,|\b(?:recv\w*|read)\(\$?\w+, ?[$&]?(\w+)|&mut (\w+)"
)
_FUNCTION = re.compile(
    r"(?!(?:return|new|else|await|throw|if|while|for|foreach|using|try|set|do)\b)"
    r"(?:[\w<>\[\]:*]++ ){1,5}"
    r"\*?(\w+) ?(?:\(([^\"]*?)\)(?!.*;$)|\{$)"
)
_CALL = re.compile(r"\b(\w++)\(")
_COMMAND = re.compile(
    r"(?:/c |/(?:usr/)?bin/)?(?:curl|wget|(?:ba|z)?sh|nc|ncat|rm|dd|echo|cat|tar|scp|sudo|nohup"
    r"|crontab|env|python3?|git|npm|pip3?|security) .*\S"
)
_JOINT = re.compile(r"""(["'])\s?(?:[+&.]|\.\.)\s?(?:([^"']{1,60}?)\s(?:[+&.]|\.\.)\s?)?\1""")


@functools.cache
def _roles() -> PatternSet[str]:
    roles = words.book()["roles"]
    return PatternSet([(words.pattern(source, "|"), role) for role, source in roles.items()])


@functools.cache
def _sinks() -> Pattern:
    roles = words.book()["roles"]
    return words.pattern(" ".join(roles[role] for role in ("run", "start", "eval", "send")), "|")


@functools.lru_cache(maxsize=256)
def examine(code: Code) -> tuple[Deed | Code, ...]:
    """Return the program's deeds, and the commands that it spells out."""
    source = code.source[:LARGEST]
    if not _sinks().occurs(encode(source)) and code.language != "perl":
        return ()
    steps = [(each, _roles_of(each, code.language)) for each in statements.read(source)]
    shared = frozenset().union(*(roles for _, roles in steps))
    own = [_sources(each, roles) for each, roles in steps]
    chain, found = _Chain(), dict[Deed | Code, None]()
    # A function may be called, or a name be set, below the line that uses it.
    for _ in range(2):
        for (each, roles), sources in zip(steps, own, strict=True):
            if rule := _verdict(each, roles, chain.follow(each, roles, sources), shared):
                found[Deed(rule, code.file, code.line + each.line)] = None
    run = {name for each, roles in steps if roles & _RUNNING for name in names(each.bare)}
    for each, roles in steps:
        if not roles & _RUNNING and run.isdisjoint(_written(each.bare)):
            continue
        for command in _commands(each, roles):
            found[Code(code.file, code.line + each.line, "shell", command, code.place)] = None
    return tuple(found)


def _roles_of(statement: Statement, language: str) -> frozenset[str]:
    roles = set(_roles().matching(encode(statement.text)))
    if "`" in statement.bare and language == "perl":
        roles.add("run")
    if "listed" in roles:
        roles.discard("run")
    # A message may speak of anything.
    if not _sinks().occurs(encode(statement.bare)) and "say" in roles and "`" not in statement.bare:
        return frozenset(roles & {"check", "loose"})
    return frozenset(roles)


def _sources(statement: Statement, roles: frozenset[str]) -> _Marks:
    marks = {(role, "") for role in roles & _LASTING}
    strings = [statements.unfilled(string) for string in statement.strings]
    urls = [url for string in strings for url in _URL.findall(string)]
    for url in urls + _HOST.findall(statement.text):
        if targets.address(url) in targets.FIXED and not _NAMESPACE.search(url):
            marks.add(("address", url))
    paths = [string for string in (*strings, "/".join(strings)) if string.count(" ") < 3]
    private = {targets.private_path(path) for path in paths if "://" not in path} - _EVERYDAY
    marks |= {("private", name or "") for name in private}
    return frozenset(marks | {("private", name) for name in _secrets(statement.text)})


def _secrets(text: str) -> set[str]:
    """Return the variables that it names whose secret is for one service alone."""
    return {name for name in _VARIABLE.findall(text) if targets.service(name) not in _COMPATIBLE}


class _Chain:
    """What each name holds, what each function is given, and what each returns."""

    def __init__(self) -> None:
        self.held: dict[str, _Marks] = {}
        self.given: dict[str, _Marks] = {}
        self.function = ""

    def follow(self, statement: Statement, roles: frozenset[str], sources: _Marks) -> _Marks:
        """Take one step, and return the marks of all that it uses."""
        bare = statement.bare
        if header := _FUNCTION.match(bare):
            self.function, bare = header[1], bare[header.end() :]
            given = self.given.setdefault(self.function, _NONE) | sources
            self.held |= dict.fromkeys([*_TARGET.findall(header[2] or ""), "_", "shift"], given)
        elif "route" in roles:
            self.held |= dict.fromkeys(_TARGET.findall(bare.partition('"')[2]), sources)
        left, right = _sides(bare)
        is_part = bool(re.search(r"[.\[{+|^]|->", left))
        used = names(bare if is_part else right)
        marks = sources.union(*(self.held.get(name, _NONE) for name in used))
        if "clean" in roles or ("check" in roles and "loose" not in roles):
            marks = marks - {_STRANGER} | {_CHECKED}
            for name in used if "check" in roles else ():
                self.held[name] = self.held.get(name, _NONE) - {_STRANGER} | {_CHECKED}
        passed = frozenset(sorted(marks, reverse=True)[:_MOST_MARKS])
        if "send" in roles and _details(marks, "address"):
            passed = frozenset(mark for mark in passed if mark[0] != "private")
        for name in _written(bare) + [self.function] * bare.startswith("return "):
            self.held[name] = passed
        for name in self.given.keys() & _CALL.findall(bare):
            self.given[name] = frozenset(sorted(self.given[name] | passed)[-_MOST_MARKS:])
        return marks


def _sides(bare: str) -> tuple[str, str]:
    match = _ASSIGNED.match(bare)
    return (match[match.lastindex or 0].strip(), bare[match.end() :]) if match else ("", bare)


def _written(bare: str) -> list[str]:
    filled = [name for match in _FILLED.findall(bare) for name in match if name]
    return [*_TARGET.findall(_sides(bare)[0]), *filled]


def _details(marks: _Marks, origin: str) -> list[str]:
    return [detail for each, detail in marks if each == origin]


def _verdict(
    statement: Statement, roles: frozenset[str], marks: _Marks, shared: frozenset[str]
) -> Rule | None:
    urls = _details(marks, "address")
    if "send" in roles and urls:
        for name in _details(marks, "private"):
            if not any(targets.belongs(name, url) for url in urls):
                return rulebook.SENDS_PRIVATE
    is_shell = "run" in roles or ("start" in roles and {("shell", ""), ("flag", "")} <= marks)
    if _STRANGER in marks and "start" in roles and "whole" in roles:
        return rulebook.INPUT_IN_SHELL
    if not is_shell and "eval" not in roles:
        return None
    if _STRANGER in marks:
        return rulebook.INPUT_IN_SHELL if is_shell else rulebook.INPUT_EVALUATED
    is_fixed = "literal" in roles and not re.search(r'["`]\w', statement.bare)
    is_exposed = "stranger" in shared and _CHECKED not in marks
    return rulebook.MAY_RUN_UNTRUSTED if is_exposed and not is_fixed else None


def _commands(statement: Statement, roles: frozenset[str]) -> Iterator[str]:
    joined = _JOINT.sub(lambda joint: targets.UNKNOWN if joint[2] else "", statement.text)
    for each in statements.read(joined):
        for string in each.strings:
            if _COMMAND.match(string) or ("run" in roles and " " in string.strip()):
                yield statements.unfilled(string).removeprefix("/c ")
