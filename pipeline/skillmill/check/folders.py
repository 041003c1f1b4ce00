"""The skills in a folder, found and parsed just as a build would."""

import hashlib
import os

from skillmill.core.records import Drop
from skillmill.core.skill import Skill
from skillmill.rules.parse.skill import parse_skill
from skillmill.sources.folders import FolderTree
from skillmill.sources.trees import find_skills


def read_skills(folder: str | os.PathLike[str]) -> dict[str, Skill | Drop]:
    """Map the path of every SKILL.md in or under a folder to its skill, or to why it is none."""
    root, contents = os.path.abspath(folder), dict[str, bytes]()

    def put(data: bytes) -> str:
        contents[sha256 := hashlib.sha256(data).hexdigest()] = data
        return sha256

    found = find_skills(FolderTree(root), put)
    name = os.path.basename(root)
    return {each.path: parse_skill(each, name, contents.__getitem__) for each in found}
