"""The file behind `--license-overrides`."""

import os
from dataclasses import fields

import yaml

from skillmill.core.errors import UsageError
from skillmill.core.settings import LicenseOverride
from skillmill.core.text import read_file

_KEYS = [field.name for field in fields(LicenseOverride)]


def read_overrides(path: str | os.PathLike[str]) -> tuple[LicenseOverride, ...]:
    """Read a YAML list whose entries each have `repo`, `path`, `license` and `reason`."""
    text = read_file(path, "the licence overrides file")
    try:
        entries = yaml.load(text, yaml.BaseLoader)  # every scalar stays a string
    except yaml.YAMLError as error:
        cause = " ".join(str(error).replace('in "<unicode string>", ', "at ").split())
        raise UsageError(f"{path} is not valid YAML: {cause}") from None
    if not isinstance(entries, list | None):
        raise UsageError(f"{path} must be a list of entries with {', '.join(_KEYS)}")
    return tuple(
        _override(entry, f"{path}, entry {number}") for number, entry in enumerate(entries or (), 1)
    )


def _override(entry: object, where: str) -> LicenseOverride:
    if not isinstance(entry, dict):
        raise UsageError(f"{where}: expected a mapping with {', '.join(_KEYS)}")
    if unknown := sorted(entry.keys() - set(_KEYS)):
        raise UsageError(f"{where}: unknown key {unknown[0]!r}")
    for key in _KEYS:
        if not isinstance(entry.get(key), str) or not entry[key].strip():
            raise UsageError(f"{where}: {key} must be given, as text")
    return LicenseOverride(**entry)
