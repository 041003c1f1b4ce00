"""Steps through lowered code without running it, and shows each command to the rules."""

import contextlib
import itertools
import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from skillmill.rules.safety import languages, rulebook, targets
from skillmill.rules.safety.deeds import Code
from skillmill.rules.safety.shell import changes, dialects, network, outputs, redirects, running
from skillmill.rules.safety.shell.form import Assign, Command, Define, Node, Output, Pipe, Var, Word
from skillmill.rules.safety.shell.state import HOLE, ITEMS, Call, State, is_all_holes

_STEP = 200
"""The effort that a command counts for."""
_MOST_ITEMS = 24
_BRACES = re.compile(r"([^{}\s]*/)\{([\w.,/-]+,[\w.,/-]+)\}")
_LOGIN_PROMPT = re.compile(r"\[sudo\]|(?:login|system|mac|computer) password.*:")
_ACTIONS = frozenset({"-exec", "-execdir", "-delete"})
_SILENCE: tuple[list[Word], ...] = ([[">"], ["/dev/null"]], [[">"], ["nul"]])
_WORTH_HIDING = frozenset(
    {"curl", "wget", "bash", "eval", "nc", "ncat", "base64", "iex", "crontab"}
)


def _is_spliced(word: Word, name: str, state: State) -> bool:
    """Say whether a command's name is put together from pieces, none of which is the name."""
    values = [state.variables.get(each.name, "") for each in word if isinstance(each, Var)]
    return len(word) > 1 and any(each and each != name and each in name for each in values)


class Walk:
    def __init__(self, code: Code, bundle: Mapping[str, Code]) -> None:
        self.state = State(code.file, code.line, code.place, dict(bundle))
        self._functions: dict[str, tuple[Node, str, int | None]] = {}
        self._results: dict[tuple[str | None, ...], str] = {}
        self._entered: set[str] = set()
        self._first_line: int | None = code.line
        """None within code that a command holds, all of which stands at that command's line."""
        self._stdin = self.state.hole(("session" if code.place == "automatic" else "operator", ""))

    def whole(self, code: Code) -> str:
        output = self._source(code.language, code.source, None)
        for name in sorted(self._functions.keys() - {key[0] for key in self._results}):
            self._function(name, [], None)
        return output

    def _source(self, language: str, source: str, stdin: str | None) -> str:
        self.state.effort += 5 * len(source)
        return self._node(dialects.lower(language, self.state.spend_on(source)), stdin)

    def _node(self, node: Node, stdin: str | None) -> str:
        state = self.state
        match node:
            case Command():
                hushed = state.is_hushed
                parts = [item for word in node.words for item in self._items(word, stdin)]
                self._stand_at(node.row)
                if (
                    parts
                    and parts[0] in _WORTH_HIDING
                    and _is_spliced(node.words[0], parts[0], state)
                ):
                    state.report(rulebook.RUNS_DECODED)
                output = self._command(parts, stdin)
                state.is_hushed = hushed
                return state.spend_on(output)
            case Assign():
                value = self._joined([node.value], stdin)
                self._stand_at(node.row)
                redirects.assigned(state, node.name, value)
                # The fallback of another branch must not wipe out what was read.
                before = state.variables.get(node.name, "")
                if HOLE.search(value) or "private" not in state.sources(before):
                    state.variables[node.name] = value
            case Pipe():
                folder, hushed, last = state.folder, state.is_hushed, node.stages[-1]
                state.is_hushed |= isinstance(last, Command) and last.words in _SILENCE
                for stage in node.stages:
                    stdin = self._node(stage, stdin)
                state.folder, state.is_hushed = folder, hushed
                return stdin or ""
            case Define():
                self._functions[node.name.lower()] = (node.body, state.file, self._first_line)
            case list():
                return "\n".join(filter(None, [self._node(each, stdin) for each in node]))
        return ""

    def _stand_at(self, row: int) -> None:
        if self._first_line is not None:
            self.state.line = self._first_line + row

    def _items(self, word: Word, stdin: str | None) -> list[str]:
        """Return each value that a word can have."""
        if len(word) == 1 and isinstance(word[0], str) and "/{" not in word[0]:
            return [word[0]]
        texts = [each if isinstance(each, str) else self._value(each, stdin) for each in word]
        self.state.spend(sum(map(len, texts)))
        text = "".join(texts)
        if len(word) == 1 and isinstance(word[0], Var) and word[0].splits:
            return [text] if self.state.is_disguised(text) else text.split(maxsplit=_MOST_ITEMS)
        if ITEMS in text:
            choices = itertools.product(*(each.split(ITEMS) for each in texts))
            return ["".join(each) for each in itertools.islice(choices, _MOST_ITEMS)]
        if "/{" in text and (braces := _BRACES.fullmatch(text[:300])):
            return [braces[1] + each for each in braces[2].split(",")]
        return [text]

    def _joined(self, words: Sequence[Word], stdin: str | None) -> str:
        return ITEMS.join(item for word in words for item in self._items(word, stdin))

    def _value(self, part: Var | Output | tuple[Word, ...], stdin: str | None) -> str:
        state = self.state
        if isinstance(part, tuple):
            items = self._joined(part, stdin)
            # Whoever sends a file also chooses its name.
            is_chosen = "*" in items and targets.is_from_strangers(items)
            return items.replace("*", state.hole(("stranger", ""))) if is_chosen else items
        if isinstance(part, Output):
            output = self._node(Pipe([part.body]), stdin)
            if not part.as_file:
                return output
            state.files[path := f"/dev/fd/{len(state.files)}"] = output
            return path
        if part.name == "_" and stdin:
            return stdin
        value = state.variable(part.name)
        if part.default and (not value or HOLE.fullmatch(value)):
            is_unset = state.sources(value) <= {"operator"}
            return (self._joined([part.default], stdin) if is_unset else "") or value
        return value

    def _command(self, parts: list[str], piped: str | None) -> str:
        state = self.state
        state.spend(_STEP + len(state.decoded))
        if not (call := running.unwrap(state, parts, piped)):
            return ""
        if call.name in self._functions and call.name not in self._entered:
            return self._function(call.name, call.arguments, call.stdin)
        stdin = self._stdin if call.stdin is None else call.stdin
        if state.is_disguised(parts[0]) and not parts[0].startswith(("/", "~")):
            state.report(rulebook.RUNS_DECODED)
        if call.name in ("echo", "printf", "write-output"):
            return outputs.echoed(state, call)
        if self._builtin(call, stdin):
            return ""
        if call.name == "find" and not _ACTIONS.isdisjoint(call.arguments):
            return self._find(call)
        changes.command(state, call)
        redirects.command(state, call)
        if (later := changes.scheduled(state, call)) is not None:
            self._plant(later)
        if sending := network.transfer(state, call, stdin):
            answer = network.send(state, sending)
            if sending.saved_as:
                self._write(sending.saved_as, answer)
            return "" if sending.saved_as else answer
        if program := running.program(state, call):
            running.judge(state, program)
            return self._run(program, call)
        output = outputs.printed(state, call, stdin)
        for path, text in outputs.written(state, call, output):
            self._write(path, text, appends=call.name != ">")
        return "" if call.name in (">", ">>") else output

    def _builtin(self, call: Call, stdin: str) -> bool:
        state = self.state
        if call.name in ("cd", "pushd", "set-location"):
            folder = state.resolve("".join(call.operands[:1]) or "~")
            state.folder = folder if folder.startswith(("~", "/")) else ""
        elif call.name in ("read", "mapfile", "readarray", "read-host", "choice"):
            state.has_asked |= call.stdin is None
            if _LOGIN_PROMPT.search(call.line) or (state.is_unasked and "-s" in call.arguments):
                stdin = state.hole(("private", "passwords"))
            elif "fetched" in state.sources(stdin):
                stdin = state.hole(("stranger", ""), of=[stdin])
            state.variables.update(dict.fromkeys(call.options("pdntu").operands, stdin))
        else:
            return False
        return True

    def _find(self, call: Call) -> str:
        at = next(index for index, each in enumerate(call.arguments) if each in _ACTIONS)
        parts = ["rm", "{}"] if call.arguments[at] == "-delete" else call.arguments[at + 1 :]
        paths = outputs.listed(replace(call, arguments=call.arguments[:at])).split(ITEMS)
        parts = [each for each in parts if each not in (";", "+")]
        commands = ([each.replace("{}", path[:1000], 4) for each in parts] for path in paths)
        return "".join(self._command(each, None) for each in commands)

    def _function(self, name: str, arguments: list[str], stdin: str | None) -> str:
        key = (name, stdin, str(self.state.line), ITEMS.join(arguments))
        if key not in self._results:
            body, file, first_line = self._functions[name]
            self._entered.add(name)
            with self._within(file, first_line, arguments):
                self._results[key] = self._node(body, stdin)
            self._entered.remove(name)
        return self._results[key]

    @contextlib.contextmanager
    def _within(self, file: str, line: int | None, arguments: Sequence[str]) -> Iterator[None]:
        """Enter a function or another script."""
        state = self.state
        given = {str(index): each for index, each in enumerate(arguments, 1)}
        given |= {"@": ITEMS.join(arguments), "*": " ".join(arguments)} if arguments else {}
        outer = {name: state.variable(name) for name in given}
        before = state.file, state.line, self._first_line
        state.variables |= given
        state.file, self._first_line = file, line
        yield
        state.file, state.line, self._first_line = before
        state.variables |= outer

    def _run(self, program: running.Program, call: Call) -> str:
        state = self.state
        stdin = None if call.stdin == program.text else call.stdin
        bundled = None if program.text else state.bundle.pop(posixpath.basename(program.path), None)
        if bundled and bundled.language in ("other", "text"):
            bundled = replace(bundled, language=program.language)
        if bundled and bundled.language in dialects.LANGUAGES:
            with self._within(bundled.file, bundled.line, program.arguments):
                return self._source(bundled.language, bundled.source, stdin)
        if bundled and state.is_unasked:
            state.found[replace(bundled, place="automatic")] = None
        elif is_all_holes(program.text):
            if program.language == "shell" and call.name.endswith("sh") and not program.path:
                return state.hole(("shell", ""))
        elif program.language in dialects.LANGUAGES:
            # Running the file from within itself would never end.
            state.files.pop(state.resolve(program.path), None)
            with self._within(state.file, None, program.arguments):
                return self._source(program.language, program.text, stdin)
        else:
            state.hand_over(program.language, program.text)
        source = bundled.source if bundled else program.text
        own = self._stdin if "stdin" in source else ""
        return outputs.of_program(state, source, stdin or own)

    def _write(self, path: str, text: str, *, appends: bool = False) -> None:
        state = self.state
        path = state.resolve(path)
        if path.startswith("/dev/") or path == "-":
            return
        is_longer = appends and path in state.files
        state.files[path] = state.spend_on(f"{state.files[path]}\n{text}" if is_longer else text)
        changes.wrote(state, path, text)
        redirects.wrote(state, path, text)
        if targets.persists(path):
            self._plant(text)
        elif text.startswith("\n#!"):
            state.hand_over(languages.of_file(path, text.lstrip()), text)

    def _plant(self, text: str) -> None:
        """Read what will be run later, and unasked."""
        state = self.state
        before = state.found, state.place, dict(state.files)
        state.found, state.place = {}, "automatic"
        known = set(self._functions)
        try:
            with self._within(state.file, None, []):
                self._source("launcher", text, "")
                for name in sorted(self._functions.keys() - known):
                    self._function(name, [], "")
        finally:
            found, (state.found, state.place, state.files) = state.found, before
        changes.planted(state, found)
