"""The files within a bundle's archives, as if each archive were a folder."""

import hashlib
import re
import stat
from collections.abc import Callable, Iterator, Sequence

from skillmill.core import archives
from skillmill.core.records import File

# What macOS and Windows pack beside a file, under nearly its name.
_SIDECAR = re.compile(r"/\._[^/]*$|:Zone\.Identifier$")


def members(bundle: Sequence[File], load: Callable[[str], bytes]) -> Iterator[tuple[File, bytes]]:
    """Yield each member with its bytes. The safety gate withholds what cannot be unpacked."""
    budget, taken = archives.Budget(), set[str]()
    for file in bundle:
        packed = load(file.sha256) if file.sha256 else b""
        for path, mode, data in archives.walk(file.path, packed, budget):
            if _SIDECAR.search(path) or stat.S_ISLNK(mode & 0xFFFF):
                continue
            # An archive may hold a name twice, and neither may hide the other.
            while path in taken:
                path = f"{file.path}/{len(taken)}{path.removeprefix(file.path)}"
            taken.add(path)
            yield File(path, hashlib.sha256(data).hexdigest(), len(data), 0o100644), data
