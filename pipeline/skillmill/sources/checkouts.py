"""Which files of a folder belong to the git checkout that holds it: those not ignored."""

import functools
import os
import re
import subprocess
import unicodedata
from pathlib import Path

from pathspec import GitIgnoreSpec

from skillmill.sources import trees

# A checkout's own settings could name a file monitor, which git would run.
GIT = ("git", "-c", "core.fsmonitor=false")
_LIST = (*GIT, "ls-files", "-ztco", "--exclude-standard")
# Inside a git hook these would point git at another repository.
_HOOK_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR")


class Checkout:
    """All paths are absolute."""

    def __init__(self, top: str, folder: str) -> None:
        self.top, self._folder = top, folder
        self._listed = _list(top, folder)
        self._rules = functools.cache(_rules_in)

    def ignores(self, path: str, *, is_folder: bool = False) -> bool:
        if self._listed is not None:
            return self._key(path) not in self._listed
        # Without git, or in another user's checkout, the .gitignore files still say it.
        within = os.path.relpath(path, self.top)
        for folder in trees.above(within):
            name = within[len(folder) :] + ("/" if is_folder else "")
            verdict = self._rules(os.path.join(self.top, folder)).check_file(name).include
            if verdict is not None:
                return verdict
        return False

    def may_track(self, path: str) -> bool:
        return self._listed is None or self._listed.get(self._key(path), False)

    def ignores_all(self) -> bool:
        if self._listed is not None:
            return not self._listed
        folders = (Path(self._folder), *Path(self._folder).parents)
        below = (str(folder) for folder in folders if Path(self.top) in folder.parents)
        return any(self.ignores(folder, is_folder=True) for folder in below)

    def _key(self, path: str) -> str:
        return _composed(path[len(self._folder) :].lstrip("/"))


def checkout_of(folder: str) -> Checkout | None:
    """None outside git, and for a folder that git ignores whole: whoever names that wants it."""
    parents = (Path(folder), *Path(folder).parents)
    top = next((str(each) for each in parents if os.path.exists(each / ".git")), None)
    checkout = Checkout(top, folder) if top else None
    return None if checkout and top != folder and checkout.ignores_all() else checkout


def git_variables() -> dict[str, str]:
    """The environment for running `GIT` in somebody's checkout."""
    return {name: value for name, value in os.environ.items() if name not in _HOOK_VARIABLES}


def _list(top: str, folder: str) -> dict[str, bool] | None:
    """Map each file and folder that is not ignored to whether git tracks it."""
    variables = git_variables()
    variables |= {"GIT_ALLOW_PROTOCOL": "none", "GIT_CEILING_DIRECTORIES": os.path.dirname(top)}
    try:
        done = subprocess.run(_LIST, cwd=folder, env=variables, capture_output=True, check=True)
    except (OSError, subprocess.CalledProcessError):
        return None
    lines = _composed(os.fsdecode(done.stdout)).split("\0")[:-1]
    files = {line[2:].rstrip("/"): line[0] != "?" for line in lines}
    folders = {each[:-1] for one in {*map(trees.folder_of, files)} for each in trees.above(one)}
    return dict.fromkeys(folders, True) | files


def _composed(path: str) -> str:
    """On macOS, git composes the accents that the disk keeps apart."""
    return unicodedata.normalize("NFC", path)


def _rules_in(folder: str) -> GitIgnoreSpec:
    files = filter(os.path.isfile, (f"{folder}.git/info/exclude", f"{folder}.gitignore"))
    lines = (line for f in files for line in Path(f).read_text("utf-8-sig", "replace").splitlines())
    return GitIgnoreSpec.from_lines(filter(_is_well_formed, lines), backend="simple")


def _is_well_formed(pattern: str) -> bool:
    """To git, any other pattern matches nothing."""
    try:
        GitIgnoreSpec.from_lines([pattern], backend="simple")
    except (ValueError, re.error):
        return False
    return True
