"""A person's word on one skill, and the YAML file that lists such words.

People edit the file too, so it is changed by whole lines, and all else in it stays as it is.
"""

import difflib
import functools
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, cast, get_args

import yaml

from skillmill.core import records
from skillmill.core.errors import UsageError
from skillmill.core.places import Places, read_place
from skillmill.core.rubric import CATEGORIES, RISKS, Risk
from skillmill.core.yaml_files import compose_yaml

Kind = Literal["keep", "drop", "category", "distinct_from", "license"]
KINDS: tuple[Kind, ...] = get_args(Kind)

_HEADING = "# Rulings on single skills, which every build applies. The reasons are published.\n"
_HASH = "the skill's content_hash, which is 32 hex digits"
_SHAPES = {
    "keep": ("[0-9a-f]{32}", _HASH),
    "drop": ("[0-9a-f]{32}|true|yes", f"true, or {_HASH}"),
    "category": ("|".join(CATEGORIES), f"one of {', '.join(CATEGORIES)}"),
    "distinct_from": ("[0-9a-f]{16}", "the other skill's id, which is 16 hex digits"),
    "license": (".+", "an SPDX expression"),
    "risk": ("|".join(RISKS), f"one of {', '.join(RISKS)}"),
}


@dataclass(frozen=True, kw_only=True, slots=True)
class Ruling:
    repo: str
    path: str
    kind: Kind
    value: str
    """For `keep` and `drop`, the content hash of what was read. Else the category, id or SPDX."""
    reason: str
    risk: Risk | None = None
    """For `keep`, the risk that was seen and accepted. None if the skill had not been scanned."""

    @property
    def skill_id(self) -> str:
        """The skill's id, if its place is spelt exactly. `locate` takes other spellings too."""
        return records.skill_id(self.repo, self.path)

    @property
    def question(self) -> str:
        """What it settles. A skill has one ruling on each question."""
        if self.kind == "distinct_from":
            return f"whether it duplicates {self.value}"
        return "whether it is released" if self.kind in ("keep", "drop") else f"its {self.kind}"


def spelt(key: str, typed: str) -> str:
    """Return the value of a kind of ruling, or of `risk`, as the file has it."""
    shape, expected = _SHAPES[key]
    value = " ".join(typed.split())
    value = {"category": value.upper(), "license": value}.get(key, value.lower())
    if not re.fullmatch(shape, value):
        raise UsageError(f"{key} must be {expected}, not {typed!r}")
    return value


def pardons(ruling: Ruling, content_hash: str, risk: Risk) -> bool:
    """Whether a ruling accepts this risk in these files. No pardon covers a credential."""
    accepted = ruling.risk is not None and RISKS.index(risk) <= RISKS.index(ruling.risk)
    return ruling.kind == "keep" and ruling.value == content_hash and accepted


def by_content(rulings: Iterable[Ruling]) -> dict[str, Ruling]:
    """Map a content hash to the keep or drop of those files, wherever they are. A drop wins."""
    verdicts = (ruling for ruling in rulings if ruling.kind in ("keep", "drop"))
    order = (None, *RISKS)
    ranked = sorted(verdicts, key=lambda ruling: (ruling.kind == "drop", order.index(ruling.risk)))
    return {ruling.value: ruling for ruling in ranked}


def locate(
    rulings: Iterable[Ruling], skills: Sequence[tuple[str, str]]
) -> Iterator[tuple[Ruling, int | str]]:
    """Yield each ruling with its skill's position, or with why it has none.

    `skills` holds repositories and paths. A ruling never reaches a second skill.
    """
    exact = {skill: at for at, skill in enumerate(skills)}
    places = functools.cache(lambda: Places(skills))
    for ruling in rulings:
        if (at := exact.get((ruling.repo, ruling.path))) is not None:
            yield ruling, at
            continue
        repo, path = read_place(ruling.repo), read_place(ruling.path)
        readings = (f"{repo}/{path}".rstrip("/"), *([path] if path.startswith(f"{repo}/") else []))
        matches = (places().at(place) or places().at(f"{place}/skill.md") for place in readings)
        found = next(filter(None, matches), [])
        if not found:
            yield ruling, f"matches no skill{places().hint(readings[-1])}"
        elif len(found) > 1:
            yield ruling, f"fits {len(found)} skills: spell it as {'/'.join(skills[found[0]])} is"
        else:
            yield ruling, found[0]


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
    fields = {"repo": ruling.repo, "path": ruling.path, ruling.kind: ruling.value}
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
