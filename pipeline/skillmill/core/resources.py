"""Files that ship with the package."""

from pathlib import Path

PACKAGE = Path(__file__).parent.parent


def data_path(*parts: str) -> Path:
    """Locate a file under `registry/`, `schemas/` or `warehouse/`, in a wheel or a checkout."""
    packaged = PACKAGE / "_data"
    return (packaged if packaged.is_dir() else PACKAGE.parent.parent).joinpath(*parts)
