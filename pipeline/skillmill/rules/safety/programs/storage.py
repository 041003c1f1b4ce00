"""Calls that read, write, list and remove files, and streams."""

import re

from skillmill.rules.safety import rulebook
from skillmill.rules.safety.programs import folding, network, sources, values, verdicts
from skillmill.rules.safety.programs.values import Call, Value, element, joined, listing, mark
from skillmill.rules.safety.programs.verdicts import Record, quote


def _pour(record: Record, into: Value, data: Value) -> None:
    kind, target = into.handle or ("", into)
    if kind in ("client", "peer", "socket"):
        verdicts.send(record, target, data.marks, target.marks & values.OPERATOR)
        if kind == "socket" and data.handle and data.handle[0] == "shell":
            record.report(rulebook.REVERSE_SHELL)
    elif kind == "shell":
        verdicts.run(record, data, "shell")
    elif kind == "file":
        verdicts.write(record, target, data)
    else:
        into.marks |= data.marks


def _operands(call: Call, *methods: str) -> list[Value]:
    return [call.receiver, *call.arguments, Value(), Value()][not call.name.endswith(methods) :][:2]


def put(record: Record, call: Call) -> Value:
    data = call.argument(0)
    if re.search(r"(?i)(?:zip|tar)\w*\..*\.(?:add|write)$", call.name):
        data = sources.content(record, data)
    elif call.name.endswith("sendto"):
        verdicts.send(record, element(call.argument(1)), data.marks)
    data = Value(data.texts, values.marks_of([data, *call.given]), handle=data.handle)
    _pour(record, call.receiver, data)
    return Value(marks=call.receiver.marks)


def show(record: Record, call: Call) -> None:
    if call.name != "print":
        _pour(record, call.argument(0), folding.serialised(Call("", Value(), [call.receiver])))
    elif file := call.option("file"):
        _pour(record, file, joined(call.arguments, " "))


def pipe(record: Record, call: Call) -> Value:
    data, into = _operands(call, "pipe")
    if call.name == "io.Copy":
        data, into = into, data
    _pour(record, into, folding.serialised(call) if call.name.endswith("dump") else data)
    return into


def opened(record: Record, call: Call) -> Value:
    is_method = re.match(r"(?!\w+\.(?:promises\.|Image\.)?open).*\.open$", call.name)
    path = call.receiver if is_method else call.argument(0, "file", "name", "fileobj")
    mode = call.argument(0 if is_method else 1, "mode").text
    if network.URL.match(path.text):
        return network.request(record, call) or Value()
    writes = re.match(r"[wax]", mode) or re.search("Write|Create", call.name)
    marks = values.NO_MARKS if writes else sources.content(record, path).marks
    return Value(marks=marks, name=call.name, handle=("file", path))


def read(record: Record, call: Call) -> Value | None:
    if call.name.endswith(("_text", "_bytes", "getvalue")):
        return sources.content(record, call.receiver)
    if network.URL.match(call.argument(0).text):
        return network.request(record, call)
    return Value(marks=sources.content(record, call.argument(0)).marks, name=call.name)


def load_into(record: Record, call: Call) -> None:
    for path in call.argument(0).items or call.arguments[:1]:
        call.receiver.marks |= sources.content(record, path).marks


def write(record: Record, call: Call) -> None:
    verdicts.write(record, *_operands(call, "_text", "_bytes"))


def copy(record: Record, call: Call) -> Value:
    origin, path = call.argument(0), call.argument(1)
    if call.name.endswith("make_archive"):
        origin, path = call.argument(2, "root_dir"), record.temporary()
    verdicts.write(record, path, sources.content(record, origin))
    return path


def temporary(record: Record, call: Call) -> Value:
    path = record.temporary()
    items = [path, path] if "mkstemp" in call.name else None
    return Value(path.texts, items=items, handle=("file", path))


def listed(record: Record, call: Call) -> Value:
    is_method = not re.match(r"(?:os|glob|fs|Dir)\.", call.name)
    parts = [call.receiver] * is_method + call.arguments[:1]
    paths = joined(parts if "glob" in call.name else [*parts, Value(("*",))], "/")
    is_deep = re.search(r"walk|rglob", call.name) or "**" in paths.text
    is_own = is_deep and re.match(r"[~.*](?!\w|\./)", paths.text)
    marks = paths.marks | sources.senders(paths) | mark("listed", "own" if is_own else "")
    names = Value(("*",), marks)
    if call.name.endswith("walk"):
        return listing([listing([call.argument(0), names, names])])
    return names if re.search("listdir|readdir", call.name) else Value(paths.texts, marks)


def remove(record: Record, call: Call) -> None:
    command = "rm" if re.search(r"unlink|os\.remove", call.name) else "rm -rf"
    for text in call.subject.texts:
        if text.startswith(("~", "/")):
            record.hand_on("shell", f"{command} {quote(text)}")
