"""Licences written for programs to read: in a manifest, and as SPDX tags."""

import json
import posixpath
import re
from typing import Any

from skillmill.core.text import decode
from skillmill.rules.license.passages import unfenced

_TAG_NAME = "SPDX-License-Identifier:"
# A tag is a comment on a line of its own. Within a string or a sentence it is only talked about.
_TAG = re.compile(
    rf"(?:[\s#/*;%!<>{{(\[.'-]|\"\"\"|@?(?i:rem) |:: )*{_TAG_NAME}[ \t]*([\w(][\w.+:() -]*)"
    r"""(?:[\s*/>#%})\]-]|\"\"\"|''')*"""
)
_MARKDOWN = (".md", ".mdx", ".markdown")


def manifest_license(data: bytes) -> str | None:
    """Return the `license` of a manifest. Raise ValueError if it may have one and is malformed."""
    return _license(_fields(data))


def plugin_licenses(data: bytes) -> dict[str, str]:
    """Return the `license` that a marketplace gives each plugin of its own, by the folder."""
    fields = _fields(data)
    plugins, metadata = fields.get("plugins"), fields.get("metadata")
    root = str(metadata.get("pluginRoot", "")) if isinstance(metadata, dict) else ""
    found = {}
    for plugin in plugins if isinstance(plugins, list) else ():
        if isinstance(plugin, dict) and isinstance(plugin.get("source"), str):
            # Plugins may share a folder, and then each lists its skills.
            skills = plugin.get("skills")
            for skill in skills if isinstance(skills, list) and skills else [""]:
                folder = posixpath.normpath(posixpath.join(root, plugin["source"], str(skill)))
                if license := _license(plugin):
                    found[folder] = license
    return found


def _fields(data: bytes) -> dict[str, Any]:
    text = decode(data) or data.decode("ascii", "replace")
    if not re.search(r"""(?i)licen[cs]es?["']?\s*:""", text):
        return {}
    try:
        fields = json.loads(text)
    except (ValueError, RecursionError):
        raise ValueError("is not valid JSON") from None
    return fields if isinstance(fields, dict) else {}


def _license(fields: dict[str, Any]) -> str | None:
    stated = [value for key, value in fields.items() if re.fullmatch("(?i)licen[cs]es?", key)]
    # npm once had objects, and lists of them.
    listed = [one for value in stated for one in (value if isinstance(value, list) else [value])]
    return "\n".join(filter(None, map(_name, listed))) or None


def spdx_tags(path: str, data: bytes) -> list[str]:
    """Return the distinct expressions with which a file is tagged."""
    if _TAG_NAME.encode() not in data and not data.startswith((b"\xff\xfe", b"\xfe\xff")):
        return []
    text = decode(data) or data.decode("ascii", "replace")
    lines = unfenced(text) if path.lower().endswith(_MARKDOWN) else text.splitlines()
    tags = (_TAG.fullmatch(line) for line in lines if _TAG_NAME in line and len(line) < 300)
    return list(dict.fromkeys(tag[1].rstrip(" -") for tag in tags if tag))


def _name(value: Any) -> str | None:
    if isinstance(value, dict):
        value = value.get("type") or value.get("name") or value.get("url")
    return value.encode(errors="replace").decode() if isinstance(value, str) else None
