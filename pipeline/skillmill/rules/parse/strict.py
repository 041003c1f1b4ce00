"""Valid YAML to plain values, within limits.

The values are built from libyaml's events. No type is guessed, so `1.10` and `NO` stay the text
that was written; no tag constructs anything; and a limit is met before the work that it guards.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple, NoReturn, TypeAlias

import yaml

from skillmill.rules.parse.codes import Reason, Rejection, Repair

MAX_DEPTH = 32
MAX_ALIAS_CHARS = 256 * 1024
"""How much all aliases together may add, counting one more for each value."""

Value: TypeAlias = str | list["Value"] | dict[str, "Value"]

_Parser = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_STANDARD = "tag:yaml.org,2002:"
_PLAIN_TAG = re.compile(rf"{_STANDARD}(?:str|int|float|bool|null|timestamp|seq|map|set|omap|pairs)")
_TAG_NAME = re.compile(r"!{0,2}[A-Za-z][\w.,:/-]*")


class Invalid(Exception):
    """Not YAML, or YAML that says something no author meant."""


class _Node(NamedTuple):
    value: Value
    size: int
    height: int


def check_depth(depth: int) -> None:
    if depth > MAX_DEPTH:
        detail = f"the front matter is nested more than {MAX_DEPTH} levels deep"
        raise Rejection(Reason.YAML_TOO_DEEP, detail)


def _refuse_tag(tag: str, event: yaml.Event) -> NoReturn:
    """A tag may stand for another value than is written, so it is never just left off."""
    tag = tag.replace(_STANDARD, "!!")
    is_prose = isinstance(event, yaml.ScalarEvent) and not event.style and " " in event.value
    if not _TAG_NAME.fullmatch(tag) or (is_prose and not tag.startswith("!!")):
        raise Invalid  # `!important read this` is then taken word for word.
    detail = f"the YAML tag {tag[:80]} is not known; if it is part of the text, put that in quotes"
    raise Rejection(Reason.UNKNOWN_TAG, detail)


class Loader:
    """Loads one file's front matter, whole or in pieces that share anchors and limits."""

    def __init__(self, repairs: set[Repair]) -> None:
        self.repairs = repairs
        self._anchors: dict[str, _Node] = {}
        self._expanded = 0

    def load(self, text: str, depth: int = 0) -> Value:
        events: Iterator[yaml.Event] = yaml.parse(text, _Parser)
        try:
            nodes = [
                self._node(event, events, depth)
                for event in events
                if isinstance(event, yaml.NodeEvent)
            ]
        except (yaml.YAMLError, ValueError) as error:
            # libyaml reads ahead, so very deep brackets meet its own limit before ours.
            if "nesting depth" in (getattr(error, "problem", None) or ""):
                check_depth(MAX_DEPTH + 1)
            raise Invalid from error
        if len(nodes) > 1:
            raise Invalid
        return nodes[0].value if nodes else ""

    def _node(self, event: yaml.Event, events: Iterator[yaml.Event], depth: int) -> _Node:
        if isinstance(event, yaml.AliasEvent):
            return self._alias(event.anchor, depth)
        assert isinstance(event, yaml.ScalarEvent | yaml.CollectionStartEvent)
        if event.tag and not _PLAIN_TAG.fullmatch(event.tag):
            _refuse_tag(event.tag, event)
        if isinstance(event, yaml.ScalarEvent):
            node = _Node(self._text(event.value), len(event.value) + 1, 0)
        else:
            check_depth(depth + 1)
            children = []
            while not isinstance(child := next(events), yaml.CollectionEndEvent):
                children.append(self._node(child, events, depth + 1))
            values = [child.value for child in children]
            node = _Node(
                self._mapping(values) if isinstance(event, yaml.MappingStartEvent) else values,
                1 + sum(child.size for child in children),
                1 + max((child.height for child in children), default=0),
            )
        if event.anchor:
            self._anchors[event.anchor] = node
        return node

    def _alias(self, anchor: str | None, depth: int) -> _Node:
        if anchor is None or anchor not in self._anchors:
            raise Invalid
        node = self._anchors[anchor]
        self._expanded += node.size
        if self._expanded > MAX_ALIAS_CHARS:
            detail = f"YAML aliases expand to over {MAX_ALIAS_CHARS:,} characters"
            raise Rejection(Reason.ALIAS_EXPANSION, detail)
        check_depth(depth + node.height)
        return node

    def _text(self, text: str) -> str:
        if "\0" in text:  # The escape "\0" gets past the check on the file's bytes.
            self.repairs.add(Repair.CONTROL_CHARACTERS)
        # Without libyaml, PyYAML lets escaped surrogates through; encoding refuses them.
        return text.encode().decode().replace("\0", "")

    def _mapping(self, keys_and_values: list[Value]) -> dict[str, Value]:
        own: dict[str, Value] = {}
        merged: dict[str, Value] = {}
        for key, value in zip(keys_and_values[::2], keys_and_values[1::2], strict=True):
            if not isinstance(key, str):
                raise Invalid  # `{{name}}` is a placeholder, not a map whose key is a map.
            bases = value if isinstance(value, list) else [value]
            if key == "<<" and all(isinstance(base, dict) for base in bases):
                for base in reversed(bases):
                    merged.update(base if isinstance(base, dict) else {})
            else:
                self.put(own, key, value)
        return merged | own

    def put(self, mapping: dict[str, Value], key: str, value: Value) -> None:
        """Set a key. The last of several values wins."""
        if key in mapping:
            self.repairs.add(Repair.DUPLICATE_KEY)
        mapping[key] = value
