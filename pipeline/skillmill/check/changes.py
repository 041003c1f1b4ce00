"""Which skills a change touches."""

import os
import subprocess
from collections.abc import Iterable
from pathlib import Path

from skillmill.check.subjects import Subject
from skillmill.core.errors import UsageError
from skillmill.sources.addresses import shown
from skillmill.sources.checkouts import GIT, git_variables
from skillmill.sources.trees import above


class Changes:
    def __init__(self, paths: Iterable[str]) -> None:
        """A path may be of a file that is gone, of a link, or of a whole folder."""
        places = [Path(os.path.abspath(path)) for path in paths]
        # A new link brings in a skill whose own files are old.
        self._paths = {os.path.realpath(place) for place in places}
        self._paths |= {os.path.join(os.path.realpath(p.parent), p.name) for p in places}
        self._folders = {folder for path in self._paths for folder in above(path)}

    def reach(self, path: str) -> bool:
        """Whether a path has changed, or something in it, or a link or a folder above it."""
        real = os.path.realpath(path)
        places = (each.rstrip("/") for each in (real, *above(real)))
        return os.path.join(real, "") in self._folders or not self._paths.isdisjoint(places)

    def touch(self, subject: Subject) -> bool:
        home = subject.source.real + subject.home
        files = (*subject.folder.files, *subject.extras)
        places = [subject.real, *(home + file.path for file in files)]
        return any(map(self.reach, [home, *places] if subject.kind == "skill" else places))


def changes_since(ref: str, paths: Iterable[str]) -> tuple[list[str], list[str]]:
    """Return what differs from where HEAD left `ref`, and all that git does not track."""
    found = [_changes(ref, top) for top in set(map(_top, paths))]
    return [p for each, _ in found for p in each], [p for _, each in found for p in each]


def _top(path: str) -> str:
    failure = f"{shown(path)} is not in a git repository, which --changed-since needs"
    if not os.path.exists(path):
        raise UsageError(failure)
    folder = path if os.path.isdir(path) else os.path.dirname(path) or "."
    return _git(folder, failure, "rev-parse", "--show-toplevel").removesuffix("\n")


def _changes(ref: str, top: str) -> tuple[list[str], list[str]]:
    advice = "name a commit, and fetch the history, as `fetch-depth: 0` does in a workflow"
    failure = f"git cannot tell where HEAD left {ref}: {advice}"
    base = _git(top, failure, "merge-base", "--end-of-options", ref, "HEAD").strip()

    def listed(*command: str) -> list[str]:
        return [f"{top}/{name}" for name in _git(top, failure, *command).split("\0") if name]

    plain = ("--no-renames", "--no-ext-diff", "--ignore-submodules=none")
    return (
        listed("diff", "--name-only", "-z", *plain, base, "--"),
        listed("ls-files", "-z", "--others", "--directory", "--no-empty-directory"),
    )


def _git(folder: str, failure: str, *arguments: str) -> str:
    command, variables = [*GIT, *arguments], git_variables()
    try:
        done = subprocess.run(command, cwd=folder, env=variables, capture_output=True, check=True)
    except subprocess.CalledProcessError:
        raise UsageError(failure) from None
    except FileNotFoundError:
        raise UsageError("git is needed for --changed-since, and is not on PATH") from None
    return os.fsdecode(done.stdout)
