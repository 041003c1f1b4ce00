"""Files that ship with the package, and digests of its own code for cache keys."""

import functools
import hashlib
from pathlib import Path

_PACKAGE = Path(__file__).parent


def data_path(*parts: str) -> Path:
    """Locate a file under `registry/`, `schemas/` or `warehouse/`, in a wheel or a checkout."""
    packaged = _PACKAGE / "_data"
    return (packaged if packaged.is_dir() else _PACKAGE.parent.parent).joinpath(*parts)


@functools.cache
def code_version(*parts: str) -> str:
    """Digest modules or folders of the package, so that a cache never outlives its rules."""
    digest = hashlib.sha256()
    for part in parts:
        top = _PACKAGE / part
        for file in sorted(top.rglob("*")) if top.is_dir() else [top]:
            if not file.is_dir() and "__pycache__" not in file.parts:
                digest.update(file.read_bytes())
    return digest.hexdigest()[:16]
