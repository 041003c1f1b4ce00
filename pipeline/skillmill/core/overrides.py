"""Licence overrides, and the file that lists them."""

import os
from dataclasses import dataclass

from skillmill.core.text import read_file


@dataclass(frozen=True, kw_only=True)
class LicenseOverride:
    """The user's own ruling on one skill's licence, recorded with the release."""

    repo: str
    path: str
    license: str
    reason: str


def read_overrides(path: str | os.PathLike[str]) -> tuple[LicenseOverride, ...]:
    """Read a YAML list whose entries each have `repo`, `path`, `license` and `reason`."""
    from skillmill.core.ruling_yaml import parse_rulings

    rulings = parse_rulings(read_file(path, "the licence overrides file"), path, ("license",))
    return tuple(
        LicenseOverride(repo=one.repo, path=one.path, license=one.value, reason=one.reason)
        for one in rulings
    )
