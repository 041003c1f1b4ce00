"""A person's word on one skill: what it may say, which skill it is about, and what it pardons."""

import functools
import itertools
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, get_args

from skillmill.core import records
from skillmill.core.errors import UsageError
from skillmill.core.overrides import LicenseOverride
from skillmill.core.places import Places, read_place
from skillmill.core.rubric import CATEGORIES, RISKS, Risk

Kind = Literal["keep", "drop", "category", "distinct_from", "license"]
KINDS: tuple[Kind, ...] = get_args(Kind)

_MOST_HINTS = 10
"""A hint is slow to find, and a source that is gone may leave thousands of rulings behind."""
_LOST = "matches no skill"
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
    def names_files(self) -> bool:
        """Whether `value` is a content hash. `drop: true` is about a place alone."""
        return self.kind in ("keep", "drop") and self.value not in ("true", "yes")

    @property
    def question(self) -> str:
        """What it settles. A skill has one ruling on each question."""
        if self.kind == "distinct_from":
            return f"whether it duplicates {self.value}"
        return "whether it is released" if self.kind in ("keep", "drop") else f"its {self.kind}"


Placed = tuple[Ruling, int | str]
"""A ruling with its skill's position, or with why it has none."""


def spelt(key: str, typed: str) -> str:
    """Return the value of a kind of ruling, or of `risk`, as the file has it."""
    shape, expected = _SHAPES[key]
    value = " ".join(typed.split())
    value = {"category": value.upper(), "license": value}.get(key, value.lower())
    if not re.fullmatch(shape, value):
        raise UsageError(f"{key} must be {expected}, not {typed!r}")
    return value


def from_overrides(overrides: Iterable[LicenseOverride]) -> list[Ruling]:
    return [
        Ruling(repo=one.repo, path=one.path, kind="license", value=one.license, reason=one.reason)
        for one in overrides
    ]


def obstacle(stage: str | None, reason: str | None) -> str | None:
    """Say why no ruling can keep a skill that was dropped so, if none can."""
    if stage == "deny":
        return "it is taken down, which only a change to --deny lifts"
    if stage == "parse":
        return f"it could not be read as a skill ({reason})"
    if reason == "alias":
        return "it is only a link, so rule on the skill that it leads to"
    if reason == "credential":
        return "it holds a credential, which must be removed at its source"
    return None


def pardons(ruling: Ruling, content_hash: str, risk: Risk) -> bool:
    """Whether a ruling accepts this risk in these files. No pardon covers a credential."""
    accepted = ruling.risk is not None and RISKS.index(risk) <= RISKS.index(ruling.risk)
    return ruling.kind == "keep" and ruling.value == content_hash and accepted


def by_content(rulings: Iterable[Ruling]) -> dict[str, Ruling]:
    """Map a content hash to the keep or drop of those files, wherever they are. A drop wins."""
    verdicts = (ruling for ruling in rulings if ruling.names_files)
    order = (None, *RISKS)
    ranked = sorted(verdicts, key=lambda ruling: (ruling.kind == "drop", order.index(ruling.risk)))
    return {ruling.value: ruling for ruling in ranked}


def locate(rulings: Iterable[Ruling], skills: Sequence[tuple[str, str]]) -> Iterator[Placed]:
    """Find each ruling among repositories and paths. It never reaches a second skill."""
    exact = {skill: at for at, skill in enumerate(skills)}
    places, lost = functools.cache(lambda: Places(skills)), itertools.count()
    for ruling in rulings:
        if (at := exact.get((ruling.repo, ruling.path))) is not None:
            yield ruling, at
            continue
        readings = _readings(ruling)
        matches = (places().at(place) or places().at(f"{place}/skill.md") for place in readings)
        found = next(filter(None, matches), [])
        if not found:
            hint = places().hint(readings[-1]) if next(lost) < _MOST_HINTS else ""
            yield ruling, f"{_LOST}{hint}"
        elif len(found) > 1:
            yield ruling, f"fits {len(found)} skills: spell it as {'/'.join(skills[found[0]])} is"
        else:
            yield ruling, found[0]


def within_reach(rulings: Iterable[Ruling], skills: Sequence[tuple[str, str]]) -> set[int]:
    """Return the positions of all skills that `locate` could take some ruling to be about."""
    exact, places, found = {skill: at for at, skill in enumerate(skills)}, Places(skills), set()
    for ruling in rulings:
        found.add(exact.get((ruling.repo, ruling.path), -1))
        for place in _readings(ruling):
            found.update(places.at(place), places.at(f"{place}/skill.md"))
    return found - {-1}


def hinted_places(rulings: Iterable[Ruling], skills: Sequence[tuple[str, str]]) -> list[str]:
    """Return the places for which `locate` names the nearest path."""
    lost = (ruling for ruling, at in locate(rulings, skills) if str(at).startswith(_LOST))
    return [_readings(ruling)[-1] for ruling in itertools.islice(lost, _MOST_HINTS)]


def _readings(ruling: Ruling) -> list[str]:
    repo, path = read_place(ruling.repo), read_place(ruling.path)
    return [f"{repo}/{path}".rstrip("/"), *([path] if path.startswith(f"{repo}/") else [])]


def follow_moves(placed: Sequence[Placed], content_hashes: Sequence[str]) -> list[Placed]:
    """Take each keep or drop whose skill is gone to the first place that has the same files."""
    ruled = {at for ruling, at in placed if ruling.kind in ("keep", "drop")}
    lost = [ruling for ruling, at in placed if ruling.names_files and isinstance(at, str)]
    wanted, free = {ruling.value for ruling in lost}, defaultdict(list)
    for at, content_hash in enumerate(content_hashes):
        if content_hash in wanted and at not in ruled:
            free[content_hash].append(at)
    drops_first = sorted(lost, key=lambda ruling: (ruling.kind, ruling.repo, ruling.path))
    moved = {ruling: free[ruling.value].pop(0) for ruling in drops_first if free[ruling.value]}
    return [(ruling, moved.get(ruling, at)) for ruling, at in placed]
