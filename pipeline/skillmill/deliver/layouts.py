"""The shapes of an export: plain folders, and what hosts' own installers read."""

import hashlib
import json
import shutil
import zipfile
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from skillmill.core.hosts import DISCOVERY_0_2
from skillmill.core.text import one_line
from skillmill.deliver.names import distinct_names, safe_name, slug
from skillmill.deliver.subsets import Chosen
from skillmill.deliver.trees import sha256_of, survey

Listed = dict[str, Any]
"""A skill's entry in an index."""

_DESCRIPTION = 1024
"""Installers pass over a longer one, and count in UTF-16."""


@dataclass(frozen=True)
class Index:
    """The JSON file in which an installer finds the skills."""

    path: str
    key: str
    """Holds the list of entries, each of which has a `name`."""
    link: tuple[str, str]
    """The key of an entry that leads to its skill, and that key's value."""
    header: Callable[[Path], dict[str, Any]]
    """Gives the other keys of a new index, from the export's folder."""
    pack: Callable[[Path, str, Chosen], Listed]
    """Finishes the skill of that name, whose files are under that folder, and describes it."""

    def entry(self, top: Path, name: str, skill: Chosen) -> Listed:
        key, link = self.link
        return self.pack(top, name, skill) | {key: link.format(name)}


@dataclass(frozen=True)
class Layout:
    name: str
    top: str = "."
    """The folder that has a place for each skill. Paths below start there; `{0}` is its name."""
    place: str = "{0}"
    files: str = "{0}"
    """Where the skill's own files are written."""
    mark: str = "{0}/skill.md"
    """In any letter case, the file that shows a place to hold a skill."""
    spell: Callable[[str, str], str] = safe_name
    index: Index | None = None

    def named(
        self, skills: Sequence[Chosen], earlier: Mapping[str, str], taken: Collection[str] = ()
    ) -> dict[str, Chosen]:
        """Name skills after themselves. Those that would share a name add their ids."""
        choices = {
            skill.skill_id: (self.spell(skill.name, ""), self.spell(skill.name, skill.skill_id))
            for skill in skills
        }
        names = distinct_names(choices, earlier, taken)
        return {names[skill.skill_id]: skill for skill in skills}


def json_bytes(document: object) -> bytes:
    return f"{json.dumps(document, indent=2, ensure_ascii=False)}\n".encode(errors="replace")


def _plugin(top: Path, name: str, skill: Chosen) -> Listed:
    """The skill lies below its plugin's root, so none of its files is run as a hook or a server."""
    # Claude Code updates a plugin only when its version differs.
    version = hashlib.sha256(json.dumps(survey(top, name), sort_keys=True).encode()).hexdigest()
    about = {"name": name, "description": _description(skill)}
    about |= {"license": skill.license} if skill.license else {}
    manifest = top / name / ".claude-plugin/plugin.json"
    manifest.parent.mkdir()
    manifest.write_bytes(
        json_bytes(about | {"version": version[:12], "author": {"name": skill.repo}})
    )
    return about


def _marketplace(folder: Path) -> dict[str, Any]:
    # The prefix keeps clear of the names that Claude Code reserves, such as `agent-skills`.
    return {
        "name": slug(f"skillmill-{folder.resolve().name}"),
        "owner": {"name": "skillmill"},
        "description": "Skills exported from a skillmill release",
        "forceRemoveDeletedPlugins": True,
    }


def _archive(top: Path, name: str, skill: Chosen) -> Listed:
    """A zip, since the `skills` installer misreads long paths in a tar. It holds no times."""
    packed = top / f"{name}.zip"
    with zipfile.ZipFile(packed, "x") as archive:
        for path in sorted(survey(top, name, only=())):
            member = zipfile.ZipInfo(path.removeprefix(f"{name}/"))
            member.external_attr = (top / path).stat().st_mode << 16
            archive.writestr(member, (top / path).read_bytes(), zipfile.ZIP_DEFLATED)
    shutil.rmtree(top / name)
    about = {"name": name, "type": "archive", "description": _description(skill)}
    return about | {"digest": f"sha256:{sha256_of(packed)}"}


def _description(skill: Chosen) -> str:
    units = one_line(skill.description).encode("utf-16-le")[: 2 * _DESCRIPTION]
    return units.decode("utf-16-le", errors="ignore")


FOLDERS = Layout("folders")
_MARKETPLACE = Layout(
    "claude-marketplace",
    top="plugins",
    files="{0}/skills/{0}",
    mark="{0}/skills/{0}/skill.md",
    spell=slug,
    index=Index(
        ".claude-plugin/marketplace.json",
        "plugins",
        ("source", "./plugins/{0}"),
        _marketplace,
        _plugin,
    ),
)
_WELL_KNOWN = Layout(
    "well-known",
    top=".well-known/agent-skills",
    place="{0}.zip",
    mark="{0}.zip",
    spell=slug,
    index=Index(
        ".well-known/agent-skills/index.json",
        "skills",
        ("url", "{0}.zip"),
        lambda _: {"$schema": DISCOVERY_0_2},
        _archive,
    ),
)
LAYOUTS = {layout.name: layout for layout in (FOLDERS, _MARKETPLACE, _WELL_KNOWN)}
