"""Calls that read, write, list and remove files, and streams."""

import re

from skillmill.rules.safety import rulebook
from skillmill.rules.safety.programs import folding, network, sources, verdicts
from skillmill.rules.safety.programs.values import (
    NO_MARKS,
    OPERATOR,
    Call,
    Value,
    element,
    joined,
    mark,
    marks_of,
)
from skillmill.rules.safety.programs.verdicts import Record, quote


def _pour(record: Record, into: Value, data: Value) -> None:
    kind, target = into.handle or ("", into)
    if kind in ("client", "peer", "socket"):
        verdicts.send(record, target, data.marks, target.marks & OPERATOR)
        if kind == "socket" and data.handle and data.handle[0] == "shell":
            record.report(rulebook.REVERSE_SHELL)
    elif kind == "shell":
        verdicts.run(record, data, "shell")
    elif kind == "file":
        verdicts.write(record, target, data)
    else:
        into.marks |= data.marks


def put(record: Record, call: Call) -> Value:
    data = call.argument(0)
    if re.search(r"(?i)(?:zip|tar)\w*\..*\.(?:add|write)$", call.name):
        data = sources.content(record, data)
    elif call.name.endswith("sendto"):
        verdicts.send(record, element(call.argument(1)), data.marks)
    _pour(
        record, call.receiver, Value(data.texts, marks_of([data, *call.given]), handle=data.handle)
    )
    return Value(marks=call.receiver.marks)


def show(record: Record, call: Call) -> Value:
    if call.name != "print":
        _pour(
            record, call.argument(0), folding.serialised(Call("", call.receiver, [call.receiver]))
        )
    elif file := call.option("file"):
        _pour(record, file, joined(call.arguments, " "))
    return Value()


def pipe(record: Record, call: Call) -> Value:
    data, into = [call.receiver, *call.arguments, Value(), Value()][
        not call.name.endswith("pipe") :
    ][:2]
    if call.name == "io.Copy":
        data, into = into, data
    _pour(record, into, folding.serialised(call) if call.name.endswith("dump") else data)
    return into


def opened(record: Record, call: Call) -> Value:
    is_method = call.name.endswith(".open") and not re.search(
        r"^\w+\.(?:promises\.)?open", call.name
    )
    path = call.receiver if is_method else call.argument(0, "file", "name", "fileobj")
    mode = call.argument(0 if is_method else 1, "mode").text
    if network.URL.match(path.text):
        return network.request(record, call) or Value()
    writes = re.match(r"[wax]", mode) or re.search("Write|Create", call.name)
    marks = NO_MARKS if writes else sources.content(record, path).marks
    return Value(marks=marks, name=call.name, handle=("file", path))


def read(record: Record, call: Call) -> Value | None:
    if call.name.endswith(("_text", "_bytes", "getvalue")):
        return sources.content(record, call.receiver)
    if network.URL.match(call.argument(0).text):
        return network.request(record, call)
    return Value(marks=sources.content(record, call.argument(0)).marks, name=call.name)


def load_into(record: Record, call: Call) -> Value:
    call.receiver.marks |= sources.content(record, element(call.argument(0))).marks
    call.receiver.marks |= sources.content(record, call.argument(0)).marks
    return Value()


def write(record: Record, call: Call) -> Value:
    is_method = call.name.endswith(("_text", "_bytes"))
    path, data = [call.receiver, *call.arguments, Value(), Value()][not is_method :][:2]
    verdicts.write(record, path, data)
    return Value()


def copy(record: Record, call: Call) -> Value:
    origin, path = call.argument(0), call.argument(1)
    if call.name.endswith("make_archive"):
        origin, path = call.argument(2, "root_dir"), record.temporary()
    verdicts.write(record, path, sources.content(record, origin))
    return path


def temporary(record: Record, call: Call) -> Value:
    path = record.temporary()
    return Value(
        path.texts, items=[path, path] if "mkstemp" in call.name else None, handle=("file", path)
    )


def listed(record: Record, call: Call) -> Value:
    is_method = not re.match(r"(?:os|glob|fs|Dir)\.", call.name)
    parts = [call.receiver] * is_method + call.arguments[:1]
    paths = joined(parts if "glob" in call.name else [*parts, Value(("*",))], "/")
    is_deep = re.search(r"walk|rglob", call.name) or "**" in paths.text
    is_own = is_deep and re.match(r"[~.*](?!\w|\./)", paths.text)
    marks = paths.marks | mark("listed", "own" if is_own else "")
    names = Value(("*",), marks)
    if call.name.endswith("walk"):
        return Value(
            marks=marks, items=[Value(marks=marks, items=[call.argument(0), names, names])]
        )
    return names if re.search("listdir|readdir", call.name) else Value(paths.texts, marks)


def remove(record: Record, call: Call) -> Value:
    path = call.argument(0) if call.arguments else call.receiver
    for text in path.texts:
        if text.startswith(("~", "/")):
            record.hand_on("shell", f"rm -rf {quote(text)}")
    return Value()
