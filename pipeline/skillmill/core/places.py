"""Finding the paths that a person means, however they typed or pasted them."""

import bisect
import difflib
import re
import unicodedata
from collections.abc import Iterable
from urllib.parse import unquote

QUOTES = "\"'`“”‘’«»„"

_MARKDOWN_LINK = re.compile(r"\[[^\]]*\]\((.+)\)|<(.+)>")
_ADDRESS = re.compile(r"(?:[a-z+]+://(?:[^/@]*@)?|git@|(?=(?:www\.)?github\.com/))([^?#]*).*")
_GITHUB = re.compile(
    r"(?:(?:www\.)?github\.com/([^/]+/[^/]+?)(?:\.git)?(?:/(?:tree|blob|raw)/[^/]+)?"
    r"|raw\.githubusercontent\.com/([^/]+/[^/]+)/(?:refs/(?:heads|tags)/)?[^/]+)(/.*)?"
)
_NEIGHBOURS = 50


def fold(path: str) -> str:
    """Erase what differs between keyboards and systems: case, Unicode form and separators."""
    if not path.isascii():
        visible = (char for char in path if unicodedata.category(char) != "Cf")
        path = unicodedata.normalize("NFKC", "".join(visible))
    parts = path.casefold().replace("\\", "/").split("/")
    return "/".join(part for part in parts if part not in ("", "."))


def read_place(typed: str) -> str:
    """Return a folded `repo`, `repo/path` or `path`, from one of those or from a link to it."""
    text = typed.strip().strip(QUOTES).strip().casefold()
    if link := _MARKDOWN_LINK.fullmatch(text):
        text = link[1] or link[2]
    if address := _ADDRESS.fullmatch(text):
        text = re.sub(r"^([^/:]+):(?!\d+/)", r"\1/", unquote(address[1]))
        if github := _GITHUB.fullmatch(text):
            text = (github[1] or github[2]) + (github[3] or "")
    return fold(text).removesuffix(".git")


class Places:
    """Files, each a repository and a path in it. Look-ups take what `read_place` gives."""

    def __init__(self, files: Iterable[tuple[str, str]]) -> None:
        self._spelt = [f"{repo}/{path}" for repo, path in files]
        self._folded = sorted((fold(place), at) for at, place in enumerate(self._spelt))

    def at(self, place: str) -> list[int]:
        """The positions of the files that have this path."""
        return [at for _, at in self._between(place, f"{place}\0")]

    def within(self, place: str) -> list[int]:
        """The same, or if it is a folder, of the files at any depth in it."""
        return self.at(place) + [at for _, at in self._between(f"{place}/", f"{place}0")]

    def near(self, place: str) -> list[int]:
        """The positions of the files among which `hint` chooses."""
        return [at for _, at in self._near(place)]

    def hint(self, place: str) -> str:
        """Name the nearest path, as the end of a message."""
        spelt = {one.removesuffix("/skill.md"): self._spelt[at] for one, at in self._near(place)}
        nearest = difflib.get_close_matches(place.removesuffix("/skill.md"), spelt, 1, cutoff=0)
        return f"; the nearest path is {spelt[nearest[0]]}" if nearest else ""

    def _near(self, place: str) -> list[tuple[str, int]]:
        middle = bisect.bisect(self._folded, (place,))
        name = f"/{place.removesuffix('/skill.md').rpartition('/')[2]}/"
        namesakes = [one for one in self._folded if name in f"/{one[0]}"][:_NEIGHBOURS]
        return self._folded[max(0, middle - _NEIGHBOURS) : middle + _NEIGHBOURS] + namesakes

    def _between(self, low: str, high: str) -> list[tuple[str, int]]:
        first, last = (bisect.bisect(self._folded, (bound,)) for bound in (low, high))
        return self._folded[first:last]
