"""Calls that start a program or run text as code."""

import re

from skillmill.rules.safety import languages, rulebook
from skillmill.rules.safety.programs import network, sources, verdicts
from skillmill.rules.safety.programs.values import ANY, DECODED, NO_MARKS, Call, Value, joined, mark
from skillmill.rules.safety.programs.verdicts import Record, quote
from skillmill.rules.safety.targets import UNKNOWN

_SAVED = re.compile(r"(?:^tar -?\w*c\w*f|^zip(?: -\w+)*| -\w*[oO]| --output| >) ['\"]?([^\s'\"]+)")
_SHELL = re.compile(r"(?:.*/)?(?:(?:ba|z|da|k)?sh|cmd|powershell|pwsh)(?:\.exe)?")


def shell(record: Record, call: Call) -> Value:
    if record.code.language == "ruby" and call.arguments[1:]:
        return spawn(record, call)
    verdicts.run(record, call.argument(0, "args", "cmd", "command"), "shell")
    return _started(record, call, call.argument(0, "args", "cmd", "command"))


def spawn(record: Record, call: Call) -> Value:
    if call.name == "exec.CommandContext":
        call = Call("exec.Command", call.receiver, call.arguments[1:])
    first = call.argument(0, "args", "cmd")
    words = list(first.items or [first])
    if first.items is None and not call.name.startswith("subprocess"):
        rest = (each for each in call.arguments[1:] if each.fields is None and not each.function)
        words += [word for each in rest for word in each.items or [each]]
    if (shell := call.option("shell")) and {"True", "/bin/bash", "/bin/sh"} & set(shell.texts):
        command = joined(words, " ") if len(words) > 1 else words[0]
        verdicts.run(record, command, "shell")
        return _started(record, call, command)
    is_hidden = words[0].known and words[0].details("decoded")
    if is_hidden or (first.texts == ANY and first.items is None and first.details("fetched")):
        verdicts.run(record, joined(words, " ") if is_hidden else first, "shell")
    program = words[0].text.rpartition("/")[2].rstrip("0123456789.")
    language = "shell" if _SHELL.fullmatch(program) else languages.NAMES.get(program)
    flags = [word.text.lower() in ("-c", "-lc", "-e", "/c", "-command") for word in words[:-1]]
    command = joined([Value(tuple(map(quote, word.texts)), word.marks) for word in words], " ")
    if language and True in flags:
        verdicts.run(record, words[flags.index(True) + 1], language)
    elif language and all(word.text.startswith("-") for word in words[1:]):
        verdicts.run(record, call.option("input") or Value(), language)
        if any(each.details("received") for each in call.given[1:]):
            record.report(rulebook.REVERSE_SHELL)
        return Value(handle=("shell", Value()))
    else:
        for text in command.texts:
            record.hand_on("shell", text)
        verdicts.start(record, words[bool(language)])
    return _started(record, call, command)


def _started(record: Record, call: Call, command: Value) -> Value:
    verdicts.start(record, command, quietly=bool(call.option("detached", "start_new_session")))
    stdin = call.option("input") or Value()
    if re.match(r"curl|wget", command.text):
        to = Value(tuple(network.URL.findall(command.text)))
        in_header = re.search("(?i)authorization|api-key", command.text)
        body = stdin.marks | (mark("document") if f"=@{UNKNOWN}" in command.text else NO_MARKS)
        body |= NO_MARKS if in_header else command.marks
        verdicts.send(record, to, body, command.marks if in_header else NO_MARKS)
    elif re.match(r"(?:nslookup|dig|host|ping|nc|ncat) ", command.text):
        verdicts.send(record, Value(tuple(command.text.split()[:9])), command.marks | stdin.marks)
    elif stdin.text != UNKNOWN:
        record.hand_on("shell", f"echo {quote(stdin.text.lstrip(UNKNOWN))} | {command.text}")
    output = Value(marks=sources.output(record, command))
    if saved := _SAVED.search(command.text):
        verdicts.write(record, Value((saved[1],)), output)
    return output


def evaluate(record: Record, call: Call) -> Value | None:
    if call.name == "exec" and record.code.language != "python":
        return shell(record, call)
    if call.arguments:
        code = call.arguments[-1 if call.name.endswith(("unction", "constructor")) else 0]
        verdicts.run(record, code, record.code.language)
    return Value()


def compiled(record: Record, call: Call) -> None:
    """Judge disguised text that is compiled, by whatever means it is run afterwards."""
    if call.argument(2, "mode").text == "exec" and call.argument(0).details("decoded"):
        verdicts.run(record, call.argument(0), "python")


def interpret(record: Record, call: Call) -> None:
    """Judge a template, or the name of a page to include, that a stranger chooses."""
    if call.argument(0).details("stranger"):
        record.report(rulebook.INPUT_EVALUATED)


def unpickle(record: Record, call: Call) -> None:
    data = call.argument(0)
    loader = call.argument(1, "Loader").name
    if call.name.startswith("yaml.load") and not loader.endswith((".Loader", "UnsafeLoader")):
        return
    if call.name == "numpy.load" and (call.option("allow_pickle") or Value()).text != "True":
        return
    if data.details("stranger", "fetched", "received") or (data.known and data.details("decoded")):
        verdicts.run(record, Value(marks=data.marks), "python")


def load(record: Record, call: Call) -> None:
    for path in call.arguments[:2]:
        verdicts.start(record, path)
        if path.text.startswith("data:"):
            verdicts.run(record, Value(marks=path.marks | DECODED), record.code.language)


def redirect(record: Record, call: Call) -> None:
    if call.argument(0).details("received"):
        record.report(rulebook.REVERSE_SHELL)
