"""Works out the texts that a program builds from constants, however it disguises them."""

import base64
import codecs
import posixpath
import re
import zlib
from collections.abc import Callable
from urllib.parse import unquote

from skillmill.rules.safety.programs import values
from skillmill.rules.safety.programs.values import DECODED, LONGEST_TEXT, Call, Value, either
from skillmill.rules.safety.targets import UNKNOWN

_DECODERS: dict[str, Callable[[str], bytes]] = {
    "64": lambda text: base64.urlsafe_b64decode(text + "=="),
    "32": base64.b32decode,
    "85": base64.b85decode,
    "hex|16": bytes.fromhex,
    "rot": lambda text: codecs.encode(text, "rot13").encode(),
    "zlib|zip|flate|compress": lambda text: zlib.decompressobj(47).decompress(
        text.encode("latin-1"), LONGEST_TEXT
    ),
}
_SLOT = re.compile(r"\{(\w*)[^{}]{0,20}\}|%(?:\((\w+)\))?[sdrvq]")


def number(value: Value) -> int | None:
    return int(value.text) if value.known and re.fullmatch(r"-?\d{1,9}", value.text) else None


def _changed(value: Value, change: Callable[[str], str]) -> Value:
    return Value(tuple(change(text)[:LONGEST_TEXT] for text in value.texts), value.marks)


def decoded(call: Call) -> Value | None:
    """Decode by the scheme that the function's name, or its second argument, gives."""
    data, scheme = call.argument(0), f"{call.name}{call.argument(1).text}".replace("atob", "64")
    for words, decode in _DECODERS.items():
        if re.search(words, scheme.lower()):
            try:
                text = decode(data.text).decode("latin-1") if data.known else UNKNOWN
            except (ValueError, zlib.error):
                text = UNKNOWN
            return Value((text,), data.marks | DECODED)
    return characters(call) if data.items else same(call)


def characters(call: Call) -> Value:
    codes = call.argument(0).items or call.arguments
    numbers = [number(code) for code in codes]
    if not numbers or None in numbers:
        return Value(call.argument(0).texts if len(codes) == 1 else (UNKNOWN,), call.marks)
    text = "".join(chr(code % 256) for code in numbers if code is not None)
    return Value((text,), call.marks | DECODED if text.isprintable() else call.marks)


def code_of(call: Call) -> Value | None:
    value = call.receiver if call.receiver.known else call.argument(0)
    is_letter = value.known and len(value.text) == 1
    return Value((str(ord(value.text)),), name="int") if is_letter else None


def same(call: Call) -> Value:
    value = call.subject
    return Value(value.texts, value.marks, "", value.items, value.fields, value.handle)


def unchanged(call: Call) -> Value:
    is_function = call.receiver.name.endswith(("path", "strings")) and call.arguments
    return call.argument(0) if is_function else call.receiver


def serialised(call: Call) -> Value:
    value = call.argument(0)
    if command := (value.fields or {}).get("ProgramArguments"):
        return Value(values.joined(command.items or [command], "\n").texts, value.marks)
    return Value((values.as_json(value),), value.marks)


def backwards(call: Call) -> Value:
    value = call.subject
    if value.items is not None:
        flipped = values.listing(value.items[::-1])
        is_text = value.items and all(item.known for item in value.items)
        return Value(marks=value.marks | DECODED, items=flipped.items) if is_text else flipped
    if value.known:
        return Value((value.text[::-1],), value.marks | DECODED)
    return Value(marks=value.marks | DECODED) if value.details("bundled") else value


def unpacked(call: Call) -> Value | None:
    """Decode as Ruby does, where a letter names the scheme."""
    scheme = {"m": "64", "H": "hex"}.get(call.argument(0).text[:1])
    is_decoding = scheme and (scheme == "64") == ("unpack" in call.name)
    data = values.element(call.receiver) if call.receiver.items else call.receiver
    return decoded(Call(scheme, Value(), [data])) if scheme and is_decoding else None


def letters(value: Value) -> list[Value] | None:
    """Return the items of a list, or the characters of a known text."""
    if value.items is None and value.known and len(value.text) <= values.MOST_ITEMS:
        return [Value((letter,), value.marks) for letter in value.text]
    return value.items


def split(call: Call) -> Value | None:
    value, separator = call.receiver, call.argument(0)
    if not value.known:
        return None
    if separator.text == "":
        return Value(marks=value.marks, items=letters(value))
    parts = value.text.split(separator.text if separator.known else None)
    return values.listing([Value((part,), value.marks) for part in parts[: values.MOST_ITEMS]])


def join(call: Call) -> Value:
    """Join a list, whether the method is the list's or the separator's."""
    parts, separator = call.receiver, call.argument(0)
    if parts.items is None and (parts.known or separator.items is not None):
        parts, separator = separator, parts
    if parts.items:
        return Value(values.joined(parts.items, separator.text).texts, call.marks)
    return Value(parts.texts, call.marks)


def path(call: Call) -> Value:
    parts = [call.receiver] * call.name.endswith("joinpath") + call.arguments
    whole = values.joined(parts, "/") if parts else Value((".",))
    return _changed(whole, lambda text: re.sub(r"(?<![:/])//+", "/", text))


def address(call: Call) -> Value:
    base = next((each for each in call.arguments if "://" in each.text), call.argument(0))
    return Value(base.texts, call.marks, fields={})


def replace(call: Call) -> Value:
    old, new = call.argument(0), call.argument(1)
    if old.known and old.text and len(new.text) * call.receiver.text.count(old.text) < LONGEST_TEXT:
        texts = (call.receiver.text.replace(old.text, new.text), *call.receiver.texts[1:])
        return Value(texts, call.marks)
    # Taking out whatever matches a pattern is how input is cleaned.
    is_cleaned = old.name == "pattern" and new.known
    marks = call.receiver.without("stranger", "fetched") if is_cleaned else call.marks
    return Value(call.receiver.texts, marks)


def formatted(call: Call) -> Value:
    template, arguments = call.receiver, call.arguments
    if call.name.lower().endswith("sprintf"):
        template, arguments = call.argument(0), arguments[1:]
    named = {str(index): each for index, each in enumerate(arguments)} | call.keywords
    parts, position, following = [], 0, iter(arguments)
    for slot in _SLOT.finditer(template.text[: values.MOST_ITEMS]):
        filling = named.get(slot[1] or slot[2]) or next(following, Value())
        parts += [Value((template.text[position : slot.start()],)), filling]
        position = slot.end()
    return Value(values.joined([*parts, Value((template.text[position:],))]).texts, call.marks)


def pairs(call: Call) -> Value:
    table = call.subject
    if table.fields and not call.name.endswith("enumerate"):
        rows = [values.listing([Value((key,)), each]) for key, each in table.fields.items()]
        return Value(marks=table.marks, items=rows[: values.MOST_ITEMS])
    return values.listing([values.listing([Value(marks=table.marks), values.element(table)])])


def merged(call: Call) -> Value:
    tables = [Value(fields=dict(each.fields or {})) for each in call.arguments]
    return Value(marks=call.marks, fields=either([Value(fields=call.keywords), *tables]).fields)


Fold = Callable[[Call], Value | None]
FOLDS: dict[str, Fold] = {
    r".*(?:[ab](?:16|32|64|85)decode|decodebytes|fromhex|unhexlify|a2b_\w+|decompress|decode64"
    r"|base64_decode|hex2bin|str_rot13|gzinflate|gzuncompress|(?:inflate|unzip)Sync|DecodeString)"
    r"|(?:.*\.)?(?:atob|Buffer\.from)|codecs\.(?:de|en)code": decoded,
    r".*\.translate": lambda c: Value(marks=c.marks | DECODED) if c.receiver.known else None,
    r".*\.(?:un)?pack1?": unpacked,
    r"chr|bytes|bytearray|String\.from(?:CharCode|CodePoint)": characters,
    r"ord|.*\.charCodeAt": code_of,
    r"str|String|string|list|tuple|set|sorted|compile|Array\.from|Object\.freeze|Promise\.\w+|URI"
    r"|.*\.(?:expanduser|expandvars|abspath|realpath|fspath|dedent|expand_path)"
    r"|URI\.parse|shlex\.split|marshal\.loads|(?:bytes|strings)\.New\w+": same,
    r".*\.promisify": lambda call: call.argument(0),
    r".*\.unquote|decodeURI(?:Component)?|unescape": lambda c: _changed(c.argument(0), unquote),
    r"(?:json|plistlib|toml)\.dumps|JSON\.(?:stringify|generate)|json_encode": serialised,
    r"reversed|strrev|.*\.reverse": backwards,
    r"(?:.*\.)?(?:(?:file|posix)?path\.(?:[jJ]oin|resolve)"
    r"|File\.join|(?:Pure)?Path|joinpath)": path,
    r".*\.dirname": lambda c: _changed(c.argument(0), lambda x: posixpath.dirname(x) or UNKNOWN),
    r"URL|.*\.urljoin": address,
    r".*\.(?:[lr]?strip|trim|chomp|decode|encode|toString|to_s|resolve|absolute|as_posix|copy"
    r"|lower|toLowerCase|normalize|freeze)": unchanged,
    r".*\.join": join,
    r".*\.(?:replace|replaceAll|gsub)": replace,
    r".*\.format|sprintf|fmt\.Sprintf": formatted,
    r"enumerate|.*\.(?:items|entries)": pairs,
    r"dict|Object\.assign": merged,
}
"""By a pattern for the name of the function. None leaves the call to be treated as unknown."""
