"""What a sync does with one skill's place, from three trees: recorded, found and wanted."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from skillmill.deliver.names import folded
from skillmill.deliver.trees import LINK, Tree, lineage
from skillmill.sources.exclusions import is_clutter

Recorded = Mapping[str, Sequence[str | None]]


@dataclass(frozen=True)
class Step:
    delete: list[str] = field(default_factory=list)
    write: list[str] = field(default_factory=list)
    obstacles: list[str] = field(default_factory=list)
    """The user's files. If there are any, nothing is done: a skill is never half old, half new."""


def plan_step(recorded: Recorded, found: Tree, wanted: Tree, force: bool, mark: str) -> Step:
    """Lose nothing that the user wrote, unless `force` is set and `mark` shows this is a skill."""
    is_link = any("/" not in path and kind == LINK for path, kind in found.items())
    if force and (is_link or folded(mark) in map(folded, found)):
        ours, obstacles = set(found), []
    else:
        ours = found.keys() & recorded.keys()
        foreign = [path for path in found if path not in ours and found[path] != wanted.get(path)]
        obstacles = foreign if is_link else _in_the_way(foreign, wanted)
        # A folder that was emptied is filled again, but one file fewer is an edit.
        if ours and not force:
            obstacles += [
                path
                for path, known in recorded.items()
                if found.get(path) not in (*known, wanted.get(path))
            ]
        # What is not in the record is taken over only if it already is the skill.
        if not recorded and not wanted.items() <= found.items():
            obstacles += [path for path in found if not is_clutter(path.partition("/")[2])]
    if obstacles:
        return Step(obstacles=sorted(set(obstacles)))
    write = [path for path in wanted if found.get(path) != wanted[path]]
    return Step(sorted(ours - wanted.keys()), sorted(write))


def _in_the_way(foreign: Sequence[str], wanted: Tree) -> list[str]:
    """Those that lie where a wanted file or folder must, or under a wanted file's name."""
    files = set(map(folded, wanted))
    needed = {part for path in files for part in lineage(path)}
    return [
        path
        for path in foreign
        if folded(path) in needed or not files.isdisjoint(lineage(folded(path)))
    ]


def under_way(recorded: Recorded, wanted: Tree, step: Step) -> dict[str, list[str | None]]:
    """Every state that the files pass through, so that a later run knows them for its own."""
    changing = {*step.delete, *step.write}
    states = {}
    for path in sorted({*recorded, *wanted}):
        passing = (wanted.get(path), None) if path in changing else (wanted.get(path),)
        states[path] = list(dict.fromkeys((*recorded.get(path, ()), *passing)))
    return states
