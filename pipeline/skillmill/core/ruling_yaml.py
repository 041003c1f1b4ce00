"""The YAML file that lists rulings.

People edit it too, so it is changed by whole lines, and all else in it stays as it is.
"""

import difflib
import functools
import re
from collections.abc import Callable, Iterable, Sequence
from typing import cast

import yaml

from skillmill.core.errors import UsageError
from skillmill.core.rubric import Risk
from skillmill.core.rulings import KINDS, Kind, Ruling, spelt
from skillmill.core.yaml_files import compose_yaml

_HEADING = "# Rulings on single skills, which every build applies. The reasons are published.\n"


def parse_rulings(text: str, file: object, kinds: Sequence[Kind] = KINDS) -> tuple[Ruling, ...]:
    """Read a file's text, or raise a UsageError that names the line."""
    first: dict[tuple[str, str, str], tuple[Ruling, int]] = {}
    for ruling, lines in _entries(text, str(file), tuple(kinds)):
        key = ruling.repo, ruling.path, ruling.question
        earlier, line = first.setdefault(key, (ruling, lines.start))
        if earlier != ruling:
            raise UsageError(
                f"{file}, lines {line + 1} and {lines.start + 1}: {ruling.repo}/{ruling.path} "
                f"has two rulings on {ruling.question}; remove one"
            )
    return tuple(ruling for ruling, _ in first.values())


def revise(text: str, file: object, remove: Callable[[Ruling], bool], add: Iterable[Ruling]) -> str:
    """Return a file's text without some rulings, and with others at its end."""
    entries, lines = _entries(text, str(file), KINDS), text.splitlines(keepends=True)
    listed = all(re.match(r"\s*-\s", lines[span.start]) for _, span in entries)
    if not listed or any(re.match(r"\[|```|\.\.\.", line) for line in lines):
        raise UsageError(f"{file} can be changed only as a plain list, of `- repo:` entries alone")
    gone = {line for ruling, span in entries if remove(ruling) for line in span}
    # The blank line that set an entry apart goes with it.
    gone |= {line - 1 for line in gone if line and not lines[line - 1].strip()}
    indent = re.split(r"\S", lines[entries[0][1].start])[0] if entries else ""
    rest = "".join(line for at, line in enumerate(lines) if at not in gone) if text else _HEADING
    added = "".join(_written(ruling, indent) for ruling in add)
    revised = rest + ("\n" if added and not rest.endswith("\n") else "") + added
    if gone:
        parse_rulings(revised, file)  # another entry may have referred to one that is gone
    return revised


def _written(ruling: Ruling, indent: str) -> str:
    value = True if ruling.kind == "drop" and not ruling.names_files else ruling.value
    fields: dict[str, object] = {"repo": ruling.repo, "path": ruling.path, ruling.kind: value}
    fields |= {"risk": ruling.risk} if ruling.risk else {}
    entry = [fields | {"reason": ruling.reason}]
    written = yaml.safe_dump(entry, sort_keys=False, allow_unicode=True, width=2**30)
    return "\n" + "".join(indent + line for line in written.splitlines(keepends=True))


@functools.lru_cache(4)
def _entries(text: str, file: str, kinds: tuple[Kind, ...]) -> list[tuple[Ruling, range]]:
    """Return each ruling with its lines, counted from 0."""
    root = compose_yaml(text, file)
    if root is None or root.value == "":
        return []
    if not isinstance(root, yaml.SequenceNode):
        raise UsageError(f"{file} must be a list of entries that each start with `- repo:`")
    entries = []
    for node in root.value:
        try:
            ruling = _ruling(node, kinds)
        except UsageError as error:
            raise UsageError(f"{file}, line {node.start_mark.line + 1}: {error}") from None
        # A mapping's own end is the start of whatever follows it, past any comments.
        end = (node if node.flow_style else node.value[-1][1]).end_mark
        entries.append((ruling, range(node.start_mark.line, end.line + bool(end.column))))
    return entries


def _ruling(node: yaml.Node, kinds: Sequence[Kind]) -> Ruling:
    either = " or ".join(kinds)
    if not isinstance(node, yaml.MappingNode):
        raise UsageError(f"expected a mapping with repo, path, reason, and {either}")
    fields = {str(key.value): value.value for key, value in node.value}
    known = ["repo", "path", "reason", *kinds, *(["risk"] if "keep" in fields else [])]
    if unknown := [key for key in fields if key not in known]:
        close = difflib.get_close_matches(unknown[0].lower(), known, 1)
        raise UsageError(f"unknown key {unknown[0]!r}" + (f" (is it {close[0]}?)" if close else ""))
    given = [kind for kind in kinds if kind in fields]
    if len(given) != 1:
        raise UsageError(f"an entry has exactly one of these: {', '.join(kinds)}")
    for key in ("repo", "path", "reason", *fields):
        if not isinstance(fields.get(key), str) or not fields[key].strip():
            raise UsageError(f"{key} must be given, as text")
    return Ruling(
        repo=fields["repo"],
        path=fields["path"],
        kind=given[0],
        value=spelt(given[0], fields[given[0]]),
        reason=fields["reason"].strip(),
        risk=cast(Risk, spelt("risk", fields["risk"])) if "risk" in fields else None,
    )
