"""The files that may state a folder's licence from above it, in the git checkout that holds it."""

import os
import subprocess
from collections.abc import Callable, Iterator
from pathlib import Path

from skillmill.core.legal_files import covered_folder, is_license_file
from skillmill.core.records import File
from skillmill.core.resources import data_path
from skillmill.sources import limits, trees
from skillmill.sources.exclusions import is_private

_PLACES = ("*", "LICEN[CS]ES/*", ".github/*", ".github/plugin/*", ".*plugin/*")


def files_above(folder: str, put: Callable[[bytes], str]) -> tuple[File, ...]:
    """Store them under paths such as `../LICENSE`.

    There are none for a folder that git ignores, nor for one with a licence file of its own,
    which is a project in itself. The bundled sample stands for other people's repositories.
    """
    root = Path(folder).resolve()
    if root.is_relative_to(data_path("registry").resolve()):
        return ()
    top = next((each for each in (root, *root.parents) if os.path.exists(each / ".git")), root)
    if top == root or any(map(is_license_file, _stating(root))) or _ignores(top, root) is not False:
        return ()
    return tuple(
        _store(parent / name, "../" * height + name, top, put)
        for height, parent in enumerate(root.parents[: len(root.parts) - len(top.parts)], 1)
        for name in sorted(_stating(parent))
        if not _ignores(top, parent / name)
    )


def _stating(folder: Path) -> Iterator[str]:
    for place in _PLACES:
        names = (str(path.relative_to(folder)) for path in folder.glob(place))
        yield from (n for n in names if covered_folder(n) == "" and os.path.isfile(folder / n))


def _ignores(top: Path, path: Path) -> bool | None:
    """None if git cannot say."""
    # A checkout's own settings could name a file monitor, which git would run.
    command = ["git", "-c", "core.fsmonitor=false", "check-ignore", "--quiet", "--", str(path)]
    try:
        status = subprocess.run(command, cwd=top, capture_output=True, check=False).returncode
    except OSError:
        return None
    return {0: True, 1: False}.get(status)


def _may_follow(target: Path, top: Path) -> bool:
    if not target.is_relative_to(top):
        return False
    within = target.relative_to(top)
    return not (".git" in within.parts or is_private(str(within)) or _ignores(top, target))


def _store(location: Path, path: str, top: Path, put: Callable[[bytes], str]) -> File:
    path = trees.as_text(path)
    try:
        if location.resolve() != location and not _may_follow(location.resolve(), top):
            problem = "a link that leads to no file in the repository"
        elif location.stat().st_size > limits.FILE_BYTES:
            problem = f"larger than {limits.mib(limits.FILE_BYTES)}"
        else:
            data = location.read_bytes()
            return File(path, put(data), len(data), trees.REGULAR)
    except OSError as error:
        problem = f"cannot be read: {error.strerror}"
    return File(path, None, 0, trees.REGULAR, problem)
