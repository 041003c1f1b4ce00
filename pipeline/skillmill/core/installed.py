"""A hash of a skill that its installed folder gives again, with `sha256sum` alone."""

import hashlib
import re
from collections.abc import Iterable

from skillmill.core.records import File

TERMS = re.compile(r"(?:LICEN[CS]E|COPYING|NOTICE)[^/]*")
"""The paths that the hash leaves out. `export` names every file that it adds like this."""


def files_hash(files: Iterable[File]) -> str:
    """Hash what `sha256sum` prints for the files that ship, in the order of their paths' bytes."""
    shipped = (file for file in files if file.sha256 and not TERMS.fullmatch(file.path))
    lines = (f"{file.sha256}  {file.path}\n" for file in sorted(shipped, key=lambda f: f.path))
    return hashlib.sha256("".join(lines).encode()).hexdigest()
