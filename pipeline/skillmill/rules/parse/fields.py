"""One type for each field that later stages use, out of the many shapes that authors write."""

import re

from skillmill.rules.parse.strict import Value

_NULLS = frozenset({"", "~", "null", "Null", "NULL"})
_LICENSE_KEYS = frozenset({"license", "licence", "licenses", "licences", "spdx-license-identifier"})
_LICENSE_PARTS = ("spdx", "spdx_id", "spdx-id", "id", "type", "name", "file", "url")


def text_of(value: Value | None) -> str:
    """Flatten a value to prose. YAML's words for nothing give the empty string."""
    if isinstance(value, list):
        return "\n".join(filter(None, map(text_of, value)))
    if isinstance(value, dict):
        return "\n".join(f"{key}: {text}" for key in value if (text := text_of(value[key])))
    text = (value or "").strip()
    return "" if text in _NULLS else text


def license_of(fields: dict[str, Value]) -> str | None:
    """What the front matter says of its licence. Several statements must all hold."""
    for scope in (fields, fields.get("metadata")):
        if isinstance(scope, dict):
            stated = [value for key, value in scope.items() if key.lower() in _LICENSE_KEYS]
            if text := _license_text(stated):
                return text
    return None


def _license_text(value: Value) -> str:
    if isinstance(value, dict):
        named = (_license_text(value[part]) for part in _LICENSE_PARTS if part in value)
        return next(filter(None, named), "") or _license_text(list(value.values()))
    if isinstance(value, list):
        parts = list(dict.fromkeys(filter(None, map(_license_text, value))))
        if len(parts) == 1:
            return parts[0]
        return " AND ".join(f"({part})" if " or " in part.lower() else part for part in parts)
    return text_of(value)


def tags_of(value: Value | None) -> list[str]:
    if isinstance(value, dict):
        return tags_of(list(value.values()))
    if isinstance(value, list):
        return list(dict.fromkeys(tag for item in value for tag in tags_of(item)))
    words = re.split(r"[,;，、\n]|\s(?=#\w)", text_of(value).strip("[]"))
    tags = (word.strip().strip("\"'").removeprefix("#") for word in words)
    return list(dict.fromkeys(filter(None, tags)))


def tools_of(value: Value | None) -> list[str]:
    """Split at commas and spaces, except within the parentheses of `Bash(git log:*)`."""
    if isinstance(value, dict):
        return list(value)
    if isinstance(value, list):
        # Joined first, since YAML cuts `[Bash(a, b)]` at the comma.
        value = ", ".join(map(text_of, value))
    text = text_of(value).strip("[]")
    tools, start, depth = [], 0, 0
    for mark in re.finditer(r"[(),\s]", text):
        if mark[0] in "()":
            depth = max(0, depth + (1 if mark[0] == "(" else -1))
        elif not depth:
            tools.append(text[start : mark.start()])
            start = mark.end()
    tools.append(text[start:])
    return list(dict.fromkeys(filter(None, (tool.strip("\"'") for tool in tools))))
