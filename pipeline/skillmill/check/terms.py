"""The settings and rulings that a check goes by. None comes from what is being checked."""

import os
from collections.abc import Sequence
from dataclasses import dataclass

from skillmill.check.changes import Changes
from skillmill.check.subjects import Subject
from skillmill.core import progress
from skillmill.core.config import DEFAULT_FILE, OPTIONS, read_keys, settings_of
from skillmill.core.errors import UsageError
from skillmill.core.places import fold, read_place
from skillmill.core.rulings import Kind, Ruling, by_content, from_overrides
from skillmill.core.settings import DEFAULT_WAREHOUSE, Settings
from skillmill.warehouse import storage
from skillmill.warehouse.layout import Layout

# The other keys name endpoints, models and lists, which are only for a build.
_KEYS = (
    *("min_body", "max_body", "min_description", "max_risk", "min_safety", "readme_licenses"),
    *("license_policy", "allow_license", "deny_license", "license_overrides"),
)


class Rulings:
    def __init__(self, rulings: Sequence[Ruling]) -> None:
        self.by_content = by_content(rulings)
        self._by_place: dict[tuple[str, str], Ruling] = {}
        for ruling in rulings:
            # A clone is named after its repository, and not after the owner.
            repo, path = read_place(ruling.repo).rpartition("/")[2], read_place(ruling.path)
            place = f"{repo}/{path}".removesuffix("skill.md").rstrip("/")
            self._by_place.setdefault((ruling.kind, place), ruling)

    def at(self, subject: Subject, kind: Kind) -> Ruling | None:
        """Return the ruling whose repository and path the skill's own place ends with."""
        source = subject.source
        parts = fold(f"{source.real if source.disk else source.repo}/{subject.home}").split("/")
        ends = ((kind, "/".join(parts[start:])) for start in range(len(parts)))
        found = next(filter(None, map(self._by_place.get, ends)), None)
        return found if subject.kind == "skill" else None


@dataclass(frozen=True)
class Terms:
    settings: Settings
    rulings: Rulings
    warehouse: str | None
    """The one to compare installed skills with, if there is any."""
    workers: int | None


def read_terms(
    config: str | None, rulings: str | None, warehouse: str | None, request: Changes
) -> Terms:
    """`request` is the change under review, which may not pardon itself."""
    keys = read_keys(config)
    if keys and config is None:
        progress.note(f"Using the settings in {DEFAULT_FILE}")
    settings = settings_of({key: keys[key] for key in _KEYS if key in keys})
    named = warehouse or os.environ.get(OPTIONS["warehouse"].env or "")
    location = named or keys.get("warehouse", DEFAULT_WAREHOUSE)
    if not storage.is_remote(location):
        location = os.path.abspath(os.path.expanduser(location))
    is_there = storage.is_remote(location) or os.path.exists(location)
    if warehouse and not is_there:
        raise UsageError(f"there is no warehouse at {warehouse}")
    if rulings and not storage.exists(rulings):
        raise UsageError(f"there is no file of rulings at {rulings}")

    ruled: Sequence[Ruling] = ()
    if (setting := rulings or keys.get("rulings")) or is_there:
        from skillmill.warehouse import ruling_files

        file = ruling_files.find_file(Layout(location), setting)
        ruled = ruling_files.read(file)
        chose_it = [] if rulings else [config or DEFAULT_FILE, *([] if setting else [location])]
        if (changed := next(filter(request.reach, [file, *chose_it]), None)) and ruled:
            name = os.path.relpath(changed)
            progress.note(f"warning: the change touches {name}, so no ruling pardons a skill")
            ruled = [ruling for ruling in ruled if ruling.kind != "keep"]
    ruled = [*from_overrides(settings.license_overrides), *ruled]
    # Until its first build, the default warehouse may hold nothing but rulings.
    is_built = is_there and (named or "warehouse" in keys or Layout(location).releases())
    return Terms(settings, Rulings(ruled), location if is_built else None, keys.get("workers"))
