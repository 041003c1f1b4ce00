"""What a sync does at each skill's place, and why, as rows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

from skillmill.deliver.record import Written
from skillmill.deliver.steps import Step
from skillmill.deliver.subsets import Chosen
from skillmill.deliver.trees import Tree
from skillmill.warehouse.database import Database
from skillmill.warehouse.departures import departures

_FILES_NAMED = 5


class Change(NamedTuple):
    change: Literal["added", "updated", "removed", "kept", "clash"]
    skill_id: str | None
    folder: str
    reason: str
    detail: str


@dataclass(frozen=True)
class Place:
    name: str
    path: str
    was: Written | None
    skill: Chosen | None
    found: Tree
    wanted: Tree
    step: Step

    @property
    def is_leaving(self) -> bool:
        """Whether the skill that was here is to go, though another may take its place."""
        return bool(self.was and (not self.skill or self.skill.skill_id != self.was.skill_id))

    @property
    def now(self) -> Written | None:
        """What the record says once the step is done."""
        if not self.skill:
            return None
        files = {path: [fingerprint] for path, fingerprint in sorted(self.wanted.items())}
        return Written.model_validate(self.skill._asdict() | {"files": files})

    @property
    def is_outdated(self) -> bool:
        """Whether the release differs from the record."""
        was, now = self.was, self.now
        return not (was and now and (was.skill_id, was.files) == (now.skill_id, now.files))

    @property
    def is_due(self) -> bool:
        return self.is_outdated or bool(self.step.write or self.step.delete)


def describe(database: Database, places: Sequence[Place], top: Path) -> list[Change]:
    leaving = [place.was for place in places if place.was and place.is_leaving]
    reasons = departures(database, [dict(was) for was in leaving]) if leaving else {}
    for place in places:
        if place.skill:
            reasons[place.skill.skill_id] = "renamed", f"now {place.path}"
    return [row for place in places for row in _rows(place, str(top / place.path), reasons)]


def _rows(place: Place, folder: str, reasons: dict[str, tuple[str, str]]) -> Iterator[Change]:
    was, skill, step = place.was, place.skill, place.step
    if was and place.is_leaving:
        reason, detail = reasons.get(was.skill_id, ("not_chosen", "it is still released"))
        if step.obstacles:
            yield Change("kept", was.skill_id, folder, reason, f"{detail}; {_edits(place)}")
            return
        if left := sorted(place.found.keys() - {*step.delete, *place.wanted}):
            detail += f"; your own files stay: {_listed(left)}"
        yield Change("removed", was.skill_id, folder, reason, detail)
        was = None
    if not skill:
        return
    if step.obstacles and was:
        reason = "changed" if place.is_outdated else "edited"
        yield Change("kept", skill.skill_id, folder, reason, _edits(place))
    elif step.obstacles:
        detail = f"not written by a sync: {_listed(step.obstacles)}"
        yield Change("clash", skill.skill_id, folder, "name_taken", detail)
    elif not was:
        reason = "new" if step.write else "already_there"
        yield Change("added", skill.skill_id, folder, reason, f"from {skill.repo}")
    elif place.is_due:
        reason = "changed" if place.is_outdated else "restored"
        detail = _listed(sorted(step.write + step.delete))
        yield Change("updated", skill.skill_id, folder, reason, detail)


def _edits(place: Place) -> str:
    return f"edited here: {_listed(place.step.obstacles)}"


def _listed(paths: Sequence[str]) -> str:
    named = ", ".join(path.partition("/")[2] or path for path in paths[:_FILES_NAMED])
    more = len(paths) - _FILES_NAMED
    return f"{named} and {more:,} more" if more > 0 else named
