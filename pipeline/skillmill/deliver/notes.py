"""What whoever exports skills should know of them, on standard error."""

import os
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path

from skillmill.core import progress
from skillmill.core.hosts import skill_folders
from skillmill.deliver.names import folded
from skillmill.deliver.subsets import Chosen, rows_of
from skillmill.warehouse.database import Database
from skillmill.warehouse.missing import missing_files

_REFUSED = {
    "file_name": "its file is not called SKILL.md",
    "syntax": "its front matter is not strict YAML",
    "name_missing": "it has no name",
}
_MODIFIED = "SELECT skill_id FROM (FROM skills WHERE modified)"
# Claude Code loads a skill's folder as a plugin, if it has a plugin's manifest.
_SELF_STARTING = r"""
SELECT skill_id, what FROM (
    SELECT skill_id, min(path) AS what FROM files
    WHERE regexp_full_match(path, '\.\w+-plugin/plugin\.json|hooks/hooks\.json')
    GROUP BY skill_id
    UNION ALL
    SELECT skill_id, 'hooks in its front matter' FROM skills
    WHERE json_exists(front_matter, 'hooks')
)
"""


def note_written(database: Database, skills: Mapping[str, Chosen], new: Collection[str]) -> None:
    """Tell of skills, given by folder. Only a doubt is repeated for those that are not `new`."""
    names = {skills[name].skill_id: name for name in new}
    for skill_id, path, cause in missing_files(database, list(names)) if names else ():
        progress.note(f"{names[skill_id]}: {path} is not in the release ({cause})")
    for row in rows_of(database, _SELF_STARTING, list(names)):
        progress.note(
            f"{names[row['skill_id']]} has {row['what']}, "
            "so a host may run its hooks or servers without asking"
        )
    for row in rows_of(database, _MODIFIED, list(names)):
        progress.note(f"{names[row['skill_id']]} is modified: personal data in it was redacted")
    namesakes = defaultdict(list)
    for name, skill in skills.items():
        namesakes[folded(skill.name)].append(name)
        if skill.risk in ("suspect", "dangerous"):
            why = f"skillmill why {skill.skill_id}"
            progress.note(f"{name} is {skill.risk}: read `{why}` before you use it")
        if name in new and (faults := [_REFUSED[i] for i in skill.spec_issues if i in _REFUSED]):
            progress.note(f"{name}: a host or an installer may pass it over, since {faults[0]}")
    for shared in namesakes.values():
        if len(shared) > 1 and any(name in new for name in shared):
            progress.note(
                f"name clash: {', '.join(sorted(shared))} share the name "
                f"{skills[shared[0]].name}, so an agent may load just one"
            )


def note_rivals(host: str, folders: Iterable[Path]) -> None:
    """Tell of skills that the host also finds under the same name, in this project or the home."""
    others = dict.fromkeys(skill_folders(host, Path.cwd()) + skill_folders(host))
    for folder in folders:
        for rival in (other / folder.name for other in others):
            if os.path.isfile(rival / "SKILL.md") and rival.resolve() != folder.resolve():
                progress.note(f"name clash: {host} also finds {rival}, and may load that instead")
