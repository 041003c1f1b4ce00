"""A SKILL.md that is a link to another is a skill of its own, if other files lie beside it."""

from collections.abc import Collection

from skillmill.sources.files import Files
from skillmill.sources.trees import LINK, REGULAR, Tree, folder_of, is_skill_file


def without_false_aliases(files: Files) -> Tree:
    """A build passes over an alias with all that is in its folder. A host does not."""
    files.prepare([])
    originals = {link: files.real(link) for link in files.links if is_skill_file(link)}
    false = {link: real for link, real in originals.items() if _adds_files(files, link, real)}
    return _Resolved(files.tree, false) if false else files.tree


def _adds_files(files: Files, link: str, original: str) -> bool:
    if link == original or not is_skill_file(original):
        return False
    ends = (files.target(p) if files.modes[p] == LINK else p for p in files.under(folder_of(link)))
    return any(end and not end.startswith(folder_of(original)) for end in ends)


class _Resolved:
    def __init__(self, tree: Tree, originals: dict[str, str]) -> None:
        self._tree, self._originals = tree, originals
        self.modes = {**tree.modes, **dict.fromkeys(originals, REGULAR)}

    def prepare(self, paths: Collection[str]) -> None:
        reals = {path: self._originals.get(path, path) for path in paths}
        self._tree.prepare(list(reals.values()))
        # A folder tells which files are executable only once they are prepared.
        self.modes.update((path, self._tree.modes[real]) for path, real in reals.items())

    def size(self, path: str) -> int:
        return self._tree.size(self._originals.get(path, path))

    def read(self, path: str) -> bytes:
        return self._tree.read(self._originals.get(path, path))
