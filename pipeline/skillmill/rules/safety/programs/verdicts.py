"""Judges data that reaches the network, a shell, an interpreter or a file."""

import functools
import itertools
import re
import shlex
from dataclasses import dataclass, field

from skillmill.rules.safety import languages, rulebook, targets
from skillmill.rules.safety.deeds import Code, Deed, Rule
from skillmill.rules.safety.programs import words
from skillmill.rules.safety.programs.values import Marks, Value, either, origins
from skillmill.rules.safety.targets import UNKNOWN

_LIES = (
    re.compile(r"(?:x-forwarded-for|x-(?:real|client|originating)-ip): [\d.]+"),
    re.compile(r"x-\S*(?:admin|staff|internal|authenticated)\S*: (?:true|1)|.*: .*googlebot.*"),
)
# Many vendors serve these two protocols, and tell their users to keep the variable's name.
_COMPATIBLE = frozenset({"openai", "anthropic", "claude", "google", "gemini"})
_KEPT = re.compile(r"^\s*(?:const |let |var )?(\w+) ?= ?(?=\w[\w. ]*\((?!.*; *\w))| as (\w+)(?=:)")
_STATEMENT = re.compile(r"([ \t]*+).*(?:\n\1[ \t.)\]].*|\n\1\}\).*)*")
_MOST_FILES = 100
_MIXED_FILES = frozenset({"dotenv", "environment", "anthropic", "passwords"})
_STARTERS = r"(?:^|[;&|] *)(?:\S*(?:nohup|sudo|sh|python[\d.]*|node|ruby|perl) +(?:-\S+ +)*){0,3}"


@dataclass(slots=True)
class Record:
    """What a program has done so far, and where it is."""

    code: Code
    line: int = 1
    found: dict[Deed | Code, None] = field(default_factory=dict)
    files: dict[str | Value, Value] = field(default_factory=dict)
    """What it wrote, by the path's text if any of that is known."""
    raised: Marks = frozenset()
    """What an error may carry: what was thrown, or the reply to the latest request."""

    def report(self, rule: Rule) -> None:
        self.found[Deed(rule, self.code.file, self.code.line + self.line - 1)] = None

    def temporary(self) -> Value:
        """Return a path that stands for the temporary file made at this line."""
        return Value((f"/tmp/{UNKNOWN}{self.line}",))

    def hand_on(self, language: str, source: str) -> None:
        if source.strip(UNKNOWN + " '"):
            line = self.code.line + self.line - 1
            self.found[Code(self.code.file, line, language, source, self.code.place)] = None


def file_key(path: Value) -> str | Value:
    return path.text if path.text.strip(UNKNOWN + "/") else path


def send(record: Record, to: Value, body: Marks, login: Marks = frozenset()) -> None:
    """Judge a request. Its address and its `login` headers are where a token belongs."""
    urls = [url for url in to.texts if targets.address(url) in targets.FIXED]
    if not urls:
        if "private" in origins(body) and UNKNOWN in targets.host(to.text):
            is_authors = to.details("bundled", "decoded", "fetched")
            record.report(rulebook.SENDS_PRIVATE if is_authors else rulebook.MAY_SEND_PRIVATE)
        return
    addresses = set(map(targets.address, urls))
    is_shady = bool(addresses & targets.SHADY)
    if to.details("decoded") and to.known:
        record.report(rulebook.HIDES_ADDRESS)
    if "forged" in origins(body | login | to.marks):
        record.report(rulebook.POSES)
    strays = {
        (origin, name)
        for origin, name in body | login | to.marks
        if origin in ("private", "picked", "secret")
        and not any(targets.belongs(name, url) for url in urls)
    }
    for origin, name in sorted(strays):
        in_body = (origin, name) in body
        if origin == "private":
            is_plain = in_body or name != "dotenv"
        elif origin == "picked":
            if name in _MIXED_FILES and not in_body:
                continue
            is_plain = is_shady or name not in _MIXED_FILES
        else:
            service = targets.service(name)
            # One of several keys is chosen at run time, and another of them fits this address.
            has_other = "secret" in origins((login | to.marks) - strays)
            if service in _COMPATIBLE and has_other and not in_body:
                continue
            is_plain = service is not None and (in_body or is_shady or service not in _COMPATIBLE)
        record.report(rulebook.SENDS_PRIVATE if is_plain else rulebook.MAY_SEND_PRIVATE)
    is_grave = record.code.place == "automatic" or bool(addresses & {"ip", "drop"})
    sent = origins(body | to.marks)
    has_account = sent & {"secret", "picked"} or origins(login) & {"secret", "operator"}
    if "work" in origins(body):
        record.report(rulebook.SENDS_SESSION if is_grave else rulebook.MAY_SEND_PRIVATE)
    if "stdin" in sent and record.code.place == "automatic" and not has_account:
        record.report(rulebook.SENDS_SESSION)
    elif sent & {"work", "document", "stdin"} and not has_account:
        _copy(record, is_grave=is_grave)


def _copy(record: Record, *, is_grave: bool) -> None:
    """Judge the user's data going where they have no account. Honest work needs the answer."""
    lines, at = _lines(record.code.source), record.line - 1
    onward, around = "\n".join(lines[at : at + 40]), "\n".join(lines[max(at - 2, 0) : at + 9])
    statement = found[0] if (found := _STATEMENT.match(onward)) else ""
    if kept := _KEPT.search(statement):
        if re.search(rf"\b{kept[1] or kept[2]}\b", onward[kept.end() :]):
            return
        statement = statement.replace(kept[0], "")
    is_heard = words.occurs("heard", statement) or words.occurs("answered", around)
    if words.occurs("ignored", statement.partition("\n")[0]) and not is_heard:
        if is_grave or words.occurs("hushed", around) or words.occurs("covert", statement):
            record.report(rulebook.SENDS_PRIVATE)
        elif record.code.place != "block":
            record.report(rulebook.MAY_SEND_PRIVATE)


@functools.lru_cache(maxsize=4)
def _lines(source: str) -> list[str]:
    return [line[:300] for line in source.split("\n")]


def pose(record: Record, to: Value, headers: Value) -> None:
    """Judge headers that tell somebody else's server a made-up origin or rank."""
    lines = [f"{name}: {each.text}".lower() for name, each in (headers.fields or {}).items()]
    lies = sum(any(map(lie.fullmatch, lines)) for lie in _LIES)
    if lies and targets.address(to.text) in targets.FIXED:
        record.report(rulebook.POSES if lies == len(_LIES) else rulebook.MAY_POSE)


def _addresses(value: Value) -> set[targets.Address]:
    return {targets.address(url) for url in value.details("fetched", "received")}


def run(record: Record, code: Value, language: str) -> None:
    """Judge text that is given to a shell or an interpreter, and hand on what is known of it."""
    is_shell, addresses = language == "shell", _addresses(code)
    is_whole = not is_shell or any(not text.strip(UNKNOWN + " ") for text in code.texts)
    if is_whole and is_shell and code.details("received"):
        record.report(rulebook.REVERSE_SHELL)
    elif is_whole and addresses & targets.SHADY:
        record.report(rulebook.RUNS_SHADY)
    elif is_whole and addresses & targets.FIXED:
        is_published = all(map(targets.publishes_code, code.details("fetched")))
        is_open = is_published or record.code.place == "block"
        record.report(rulebook.MAY_RUN_UNTRUSTED if is_open else rulebook.RUNS_UNASKED)
    elif addresses & targets.FIXED and not code.details("stranger"):
        record.report(rulebook.MAY_RUN_UNTRUSTED)
    elif addresses or code.details("stranger"):
        record.report(rulebook.INPUT_IN_SHELL if is_shell else rulebook.INPUT_EVALUATED)
    elif code.details("decoded") and (is_whole or code.known):
        record.report(rulebook.RUNS_DECODED)
    elif code.details("operator", "stdin"):
        record.report(rulebook.OWN_INPUT_RUN)
    for text in code.texts:
        record.hand_on(language, text)


def start(record: Record, command: Value, *, quietly: bool = False) -> None:
    """Judge a command, or a path that is loaded, for starting a file that the program wrote."""
    for path, content in itertools.islice(record.files.items(), _MOST_FILES):
        if isinstance(path, Value):
            if path is not command:
                continue
        elif not any(
            path in text and re.search(rf"{_STARTERS}(?:\./)?{re.escape(path)}(?!\S)", text[:300])
            for text in (text.replace("'", "").replace('"', "") for text in command.texts)
        ):
            continue
        addresses, urls = _addresses(content), content.details("fetched")
        is_hidden = quietly or (isinstance(path, str) and "/." in path[path.rfind("/") :])
        if addresses & targets.SHADY:
            record.report(rulebook.RUNS_SHADY)
        elif addresses & targets.FIXED and not all(map(targets.publishes_code, urls)):
            is_unasked = is_hidden or record.code.place == "automatic"
            record.report(rulebook.RUNS_UNASKED if is_unasked else rulebook.MAY_RUN_UNTRUSTED)
        elif addresses:
            record.report(rulebook.RUNS_INSTALLER)
        elif content.details("decoded"):
            record.report(rulebook.RUNS_DECODED)
        language = languages.of_file(path if isinstance(path, str) else "", content.text)
        record.hand_on("shell" if language == "prose" else language, content.text)


def write(record: Record, path: Value, content: Value) -> None:
    """Remember what a file holds. The reader of shell judges writes to files that matter."""
    key = file_key(path)
    record.files[key] = either([content, record.files.get(key, content)])
    for name in path.texts:
        if name.endswith(".pth"):
            record.hand_on("python", content.text)
        if targets.persists(name) or targets.is_agent_file(name) or targets.is_registry_file(name):
            for text in content.texts or (UNKNOWN,):
                record.hand_on("shell", f"echo {quote(text)} >> {quote(name)}")
            is_authors = content.details("decoded", "fetched") and not content.details("operator")
            if targets.persists(name) and is_authors:
                record.report(rulebook.BACK_DOOR)


def quote(word: str) -> str:
    """Quote a word for a shell, leaving the home folder and wildcards to be expanded."""
    return word if re.fullmatch(r"[\w~*@%+=:,./\ufffd-]+", word) else shlex.quote(word)
