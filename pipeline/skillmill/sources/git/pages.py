"""Telling the ref from the path in a link such as `/tree/release/2/skills/pdf`."""

import functools
from collections.abc import Callable, Sequence

from skillmill.sources.git.remotes import Remote
from skillmill.sources.records import NO_SUCH_REF, CrawlError

USUAL_REFS = ("HEAD", "main", "master")
_MOST_REF_PARTS = 5


def named_place(remote: Remote, pages: Sequence[str], *, pinned: bool) -> tuple[str, list[str]]:
    """Return the ref and the paths that the user's own links name."""
    exists = functools.cache(remote.head)
    # A pinned commit outlives its branch.
    refs = {_ref(page, exists) or (page.partition("/")[0] if pinned else "") for page in pages}
    if "" in refs:
        raise CrawlError("not_found", NO_SUCH_REF)
    if len(refs) > 1:
        raise CrawlError("refused", "its links name several refs, of which a build reads one")
    ref = refs.pop()
    return ref, [page[len(ref) + 1 :] for page in pages]


def listed_branch(remote: Remote, pages: Sequence[str]) -> str | None:
    """Return the branch that all of a list's links name, if it is still there.

    No other kind of ref will do: a host serves a fork's commits under the original's name.
    """
    if not pages or pages[0].partition("/")[0] in USUAL_REFS:
        return None
    branch = _ref(pages[0], lambda name: remote.head(f"refs/heads/{name}"))
    agree = branch and all(f"{page}/".startswith(f"{branch}/") for page in pages)
    return f"refs/heads/{branch}" if agree else None


def _ref(page: str, exists: Callable[[str], str | None]) -> str | None:
    parts = page.split("/")[:_MOST_REF_PARTS]
    starts = ("/".join(parts[: count + 1]) for count in range(len(parts)))
    return next((start for start in starts if start.isprintable() and exists(start)), None)
