"""The skills in a folder, found and parsed just as a build would."""

import hashlib
import os

from skillmill.core.errors import UsageError
from skillmill.core.records import Drop
from skillmill.core.skill import Skill
from skillmill.rules.parse.skill import parse_skill
from skillmill.sources.folders import find_at
from skillmill.sources.records import CrawlError


def read_skills(folder: str | os.PathLike[str]) -> dict[str, Skill | Drop]:
    """Map the path of each SKILL.md in a folder or archive to its skill, or to why it is none."""
    root, contents = os.path.abspath(folder), dict[str, bytes]()

    def put(data: bytes) -> str:
        contents[sha256 := hashlib.sha256(data).hexdigest()] = data
        return sha256

    try:
        found = sorted(find_at(root, put).folders, key=lambda each: each.path)
    except CrawlError as error:
        raise UsageError(f"cannot read {os.fspath(folder)}: {error.detail}") from None
    name = os.path.basename(root)
    return {each.path: parse_skill(each, name, contents.__getitem__) for each in found}
