"""Reading and changing the parts of objects, lists and tables."""

import ast
import copy
import re
from typing import Any

from skillmill.rules.safety.programs import folding, sources, values
from skillmill.rules.safety.programs.values import STRANGER, Call, Value, either, element
from skillmill.rules.safety.programs.verdicts import Record, quote, send
from skillmill.rules.safety.targets import UNKNOWN

_GLOBAL = re.compile(r"^(?:builtins|__builtins__|globalThis|global|window|Kernel)\.|\.default$")
_INTERPRETERS = {"sys.executable": "python", "process.execPath": "node", "Dir.home": "~"}
_ROUTES = frozenset({"get", "post", "put", "all", "use", "HandleFunc", "GET", "POST"})
_NOT_TEXT = ("int", "float", "bool")
_ADDERS = frozenset({"append", "push", "add", "insert", "unshift", "attach"})


def outside(name: str) -> Value:
    """Return something that the skill's own code does not define."""
    name = _GLOBAL.sub("", name[-100:])
    if name in _INTERPRETERS:
        return Value((_INTERPRETERS[name],), name=name)
    return Value(marks=sources.of_name(name), name=name)


def get(whole: Value, key: Value, *, called: bool = False) -> Value:
    if whole.fields is not None:
        if found := [whole.fields[text] for text in key.texts if text in whole.fields]:
            if not called or found[0].function or found[0].name:
                return either(found)
        elif whole.name in ("object", "module"):
            return Value(name=f"self.{key.text}")
        elif not key.known and whole.fields:
            return element(whole)
    if called:
        return Value(name=_GLOBAL.sub("", f"{whole.name}.{key.text}"[-100:]))
    if key.text == "constructor":
        return Value(name="Function")
    if whole.items and not key.text.isidentifier():
        index = folding.number(key)
        is_there = index is not None and 0 <= index < len(whole.items)
        return whole.items[index or 0] if is_there else element(whole)
    if key.text == "name" and whole.handle and whole.handle[0] == "file":
        return whole.handle[1]
    result = sources.part(whole, key)
    if whole.fields and not whole.fields.keys() & {UNKNOWN}:
        # A key that is not there does not hold what the other keys do.
        result.marks -= values.marks_of(whole.fields.values())
    if whole.name and key.known and not whole.marks >= sources.ENVIRONMENT:
        named = outside(f"{whole.name}.{key.text}")
        named.marks |= result.marks
        result = result if result.texts != named.texts and not named.known else named
    result.handle = whole.handle
    return result


def put(record: Record, whole: Value, key: Value, value: Value) -> None:
    if whole.name in ("os.environ", "process.env", "ENV"):
        if "://" in value.text:
            record.hand_on("shell", f"export {quote(key.text)}={quote(value.text)}")
        return
    if whole.handle and whole.handle[0] == "peer" and key.text in ("body", "data"):
        send(record, whole.handle[1], value.marks)
    if key.text == "src" and (value.marks >= sources.FORM or value.details("private")):
        send(record, value, value.marks)
    if key.text == "alg" and value.text.lower() == "none":
        whole.marks |= values.mark("forged")
    if whole.fields is None:
        whole.fields = {}
    if key.text == "exports" and whole.name == "module":
        whole.fields |= value.fields or {}
        whole.function = value.function
    old = whole.fields.get(key.text)
    whole.fields[key.text] = either([value, old]) if old and old is not value else value
    whole.marks |= value.marks


def method(call: Call) -> Value | None:
    """Return the result of a method of lists and tables, or None if it is no such method."""
    name, whole = call.name.rpartition(".")[2], call.receiver
    if name in ("get", "fetch", "pop") and call.arguments:
        found = get(whole, call.arguments[0])
        return either([found, call.arguments[1]]) if call.arguments[1:] else found
    if name == "setdefault":
        whole.fields = whole.fields or {}
        whole.marks |= call.marks
        return whole.fields.setdefault(call.argument(0).text, call.argument(1))
    if name == "values" and whole.fields:
        return Value(marks=whole.marks, items=list(whole.fields.values()))
    if name == "concat" and whole.items is not None:
        added = [item for each in call.arguments for item in each.items or [each]]
        return Value(marks=call.marks, items=[*whole.items, *added][: values.MOST_ITEMS])
    if name == "update":
        whole.fields = (whole.fields or {}) | (call.argument(0).fields or {}) | call.keywords
    elif name == "extend" or name in _ADDERS:
        more = call.argument(0)
        added = call.arguments if name in _ADDERS else more.items or [element(more)]
        if whole.items is not None and len(whole.items) < values.MOST_ITEMS:
            whole.items = [*whole.items, *added]
    elif name not in ("set", "set_content", "add_attachment", "add_field"):
        return None
    whole.marks = call.marks
    return Value(marks=whole.marks)


def handed(call: Call, result: Value) -> list[Value]:
    """Return the arguments with which a library calls back."""
    name, receiver = call.name.rpartition(".")[2], call.receiver
    if name == "then":
        return [receiver]
    is_message = call.argument(0).text.startswith("message") and "process" not in call.name
    if name in ("on", "once") and (is_message or receiver.name in ("req", "request")):
        return [Value(marks=receiver.marks | STRANGER)]
    if name == "createServer" or (name in _ROUTES and call.argument(0).text.startswith("/")):
        request = Value(marks=STRANGER, name="request")
        return [Value(), request] if name == "HandleFunc" else [request]
    if receiver.items or receiver.details("listed"):
        return [element(receiver)]
    return [result] * 2 if result.marks or result.handle else []


def outline(value: Value) -> object:
    """Return enough of an argument to tell whether a function was read with it already."""
    parts = value.items or (value.fields or {}).values()
    return value.texts, value.name, value.function, *(part.texts for part in parts)


def with_defaults(node: Any, source: str) -> Any:
    """Return a function whose parameters of text come from a source when nothing calls it."""
    node, default = copy.copy(node), ast.Name(source)
    node.args = copy.copy(node.args)
    node.args.defaults, node.args.kw_defaults = (
        [None if getattr(each.annotation, "id", "") in _NOT_TEXT else default for each in names]
        for names in (node.args.args, node.args.kwonlyargs)
    )
    return node
