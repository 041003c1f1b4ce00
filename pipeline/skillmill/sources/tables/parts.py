"""Which files make up a table."""

import fnmatch
import glob
import os
import re
from collections.abc import Iterable, Iterator

from skillmill.sources.trees import is_skill_file

SUFFIX = re.compile(r"(?i)\.(?:parquet|(?:jsonl|ndjson)(?:\.gz|\.zst)?)$")

_PATTERN = re.compile(r"[*?\[]")
_NUMBER = re.compile(r"(?<![a-z0-9])(?:part[-_]\d+|\d+-of-\d+|0\d\d+)")
_PAPERS = re.compile(r"(?i)(?:readme|licen[cs]e|citation|dataset_infos?)(?:\.\w+)?")
_RELEASE = "data/skills"


def is_on_hub(location: str) -> bool:
    return location.startswith("hf://")


def name_on_hub(location: str) -> str:
    """A bare `OWNER/NAME` would pass for a repository on GitHub."""
    repo = location.removeprefix("hf://").removeprefix("datasets/").split("/")[:2]
    return "/".join(["huggingface.co/datasets", *repo]).partition("@")[0]


def is_table(location: str) -> bool:
    """Tell a table from a folder of skills, where no entry says which it is."""
    if not os.path.isdir(location):
        return is_on_hub(location) or bool(SUFFIX.search(location))
    found = False
    for name in _walk(_inner(location)):
        if is_skill_file(name):
            return False
        if not _is_aside(name) and not _PAPERS.fullmatch(name):
            if not SUFFIX.search(name):
                return False
            found = True
    return found


def series(location: str) -> str | None:
    """Return what the numbered parts of a table share, such as `train-00001-of-00004.parquet`."""
    folder, name = os.path.split(location)
    shared, numbers = _NUMBER.subn("*", name)
    is_part = numbers and SUFFIX.search(name) and os.path.isfile(location)
    return os.path.join(folder, shared) if is_part else None


def on_disk(location: str) -> list[str]:
    """List the files that a path or a pattern names, in order."""
    if os.path.isdir(location):
        folder = _inner(location)
        return [os.path.join(folder, name) for name in _tables(_walk(folder))]
    found = [location] if os.path.exists(location) else glob.glob(location, recursive=True)
    return sorted(path for path in found if SUFFIX.search(path) and os.path.isfile(path))


def among(names: Iterable[str], place: str) -> list[str]:
    """The same within a listing of files, where `place` is relative to its top."""
    names = list(names)
    if place in names:
        return [place] if SUFFIX.search(place) else []
    if _PATTERN.search(place):
        return _tables(fnmatch.filter(names, place))
    prefix = place and f"{place}/"
    if f"{prefix}manifest.json" in names and any(n.startswith(prefix + _RELEASE) for n in names):
        prefix += f"{_RELEASE}/"
    inner = _tables(name.removeprefix(prefix) for name in names if name.startswith(prefix))
    return [prefix + name for name in inner]


def stem(location: str) -> str:
    """Return the folder in which a pattern looks, or a file's path less its suffix."""
    if (found := _PATTERN.search(location)) and not os.path.exists(location):
        return location[: found.start()].rpartition("/")[0]
    return SUFFIX.sub("", location)


def _inner(folder: str) -> str:
    """A release stands for its table `skills`."""
    skills = os.path.join(folder, _RELEASE)
    return skills if os.path.isfile(f"{folder}/manifest.json") and os.path.isdir(skills) else folder


def _tables(names: Iterable[str]) -> list[str]:
    return sorted(name for name in names if SUFFIX.search(name) and not _is_aside(name))


def _is_aside(name: str) -> bool:
    """Spark, Arrow and the Hub's client keep their own notes under such names."""
    return any(part.startswith((".", "_")) for part in name.split("/"))


def _walk(folder: str) -> Iterator[str]:
    """Name its files, and its links to folders, which are not followed."""
    for parent, folders, files in os.walk(folder):
        folders[:] = [name for name in folders if name != ".git"]
        links = [name for name in folders if os.path.islink(os.path.join(parent, name))]
        yield from (os.path.relpath(os.path.join(parent, name), folder) for name in files + links)
