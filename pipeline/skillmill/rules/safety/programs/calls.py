"""Follows a call: into the skill's own function, or through a library and its callbacks."""

import ast

from skillmill.rules.safety.programs import folding, library, members
from skillmill.rules.safety.programs.values import Call, Value, either, listing
from skillmill.rules.safety.programs.walk import Scope, Walk

_SENDERS = ("send", "public_send", "__send__")


def follow(walk: Walk, node: ast.Call, scope: Scope) -> Value:
    receiver = Value(())
    if isinstance(node.func, ast.Attribute):
        receiver = walk.value(node.func.value, scope)
        callee = members.get(receiver, Value((node.func.attr,)), called=True)
        if receiver.name in ("object", "module"):
            # A method that is not known does not return all that its object holds.
            receiver = Value(())
    else:
        callee = walk.value(node.func, scope)
        if scope.code.language == "php" and callee.known:
            callee = members.outside(callee.text)
    call = Call(callee.name, receiver, walk.items(node.args, scope))
    for keyword in node.keywords:
        value = walk.value(keyword.value, scope)
        call.keywords |= {keyword.arg: value} if keyword.arg else value.fields or {"": value}
    walk.at(node, scope)
    callee = _reflected(call, scope.code.language) or callee
    if call.name in ("require", "import", "__import__", "importlib.import_module"):
        library.call_outside(walk.record, Call("require", receiver, call.arguments))
        return walk.load(call.argument(0).text, scope)
    if call.name == "getattr":
        return either([members.get(call.argument(0), call.argument(1)), call.argument(2)])
    before = receiver.marks
    result = _apply(walk, callee, call)
    # A part that has changed goes back into the things around it.
    part = getattr(node.func, "value", None)
    if receiver.marks is not before and isinstance(part, ast.Attribute | ast.Subscript):
        walk.assign(part, receiver, scope)
    return result


def _reflected(call: Call, language: str) -> Value | None:
    """Turn a call that names its function at run time into a plain one, and return the function."""
    owner, _, name = call.name.rpartition(".")
    is_named = name == "call_user_func" or (language == "ruby" and name in _SENDERS)
    if is_named and call.argument(0).known and call.argument(0).text.isidentifier():
        call.name = call.argument(0).text
    elif name in ("call", "apply") and owner in ("eval", "Function") and language != "ruby":
        call.name = owner
    elif call.name in ("Reflect.construct", "Reflect.apply") and call.argument(0).name:
        call.name = call.argument(0).name
    else:
        return None
    call.arguments = [part for each in call.arguments[1:] for part in each.items or [each]]
    return Value(name=call.name)


def _apply(walk: Walk, callee: Value, call: Call) -> Value:
    if callee.function:
        return walk.enter(callee.function, call.arguments, call.keywords)
    if callee.name == "object" and callee.fields is not None:
        if (maker := callee.fields.get("__init__")) and maker.function:
            walk.enter(maker.function, call.arguments, call.keywords)
        else:
            slots = [name for name, each in callee.fields.items() if not each.function]
            callee.fields |= dict(zip(slots, call.arguments, strict=False)) | call.keywords
            callee.marks |= call.marks
        return callee
    if callee.handle and callee.handle[0] == "promise":
        callee.handle[1].marks |= call.marks
        return Value()
    result = library.call_outside(walk.record, call) or members.method(call)
    result = result or library.unknown_result(call)
    if call.name.endswith(".then") and call.argument(0).name in ("eval", "Function"):
        library.call_outside(walk.record, Call("eval", Value(), [call.receiver]))
    has_callback = any(each.function or each.name == "chr" for each in call.given)
    return _call_back(walk, call, result) if has_callback else result


def _call_back(walk: Walk, call: Call, result: Value) -> Value:
    """Call the functions that were handed to a library, with what it would hand them."""
    for index, callback in enumerate(call.arguments):
        if callback.name == "chr" and (codes := call.argument(index + 1)).items:
            return folding.characters(Call("chr", Value(), [codes]))
    given = call.option("args")
    for callback in [each for each in call.given if each.function]:
        if call.name == "Promise":
            walk.enter(callback.function, [Value(handle=("promise", result))], {})
        elif call.name.endswith(".map") and call.receiver.items:
            result = listing([walk.enter(callback.function, [x], {}) for x in call.receiver.items])
        else:
            if walk.record.code.language == "ruby" and call.name in ("get", "post"):
                callback.function.scope.names["params"] = members.outside("request.params")
            arguments = given.items if given and given.items else members.handed(call, result)
            returned = walk.enter(callback.function, arguments, {})
            if call.name.endswith(".then"):
                result = returned
            elif call.name.endswith((".filter", ".find", ".sort")):
                result = call.receiver
            else:
                result = Value(marks=result.marks | returned.marks, handle=result.handle)
    return result
