"""Turn scattered agent skills into a corpus that can be trusted and redistributed.

The names in `__all__` are the whole public API; every module is private. Each is imported on
first use, so that reading a warehouse never waits for Beam.
"""

import importlib

TYPE_CHECKING = False  # spares `skillmill sql` the import of `typing`
if TYPE_CHECKING:
    from skillmill.build.driver import BuildResult, build, start_build
    from skillmill.core.errors import RunError, SkillmillError, UsageError
    from skillmill.core.settings import LLM, LicenseOverride, Settings
    from skillmill.search.searcher import Match, Searcher
    from skillmill.sources.records import CrawlOptions
    from skillmill.stages.transforms import (
        DeduplicateSkills,
        EmitRelease,
        FilterSkills,
        GateLicenses,
        JudgeSkills,
        ParseSkills,
    )
    from skillmill.warehouse.reader import Warehouse, open_warehouse

_HOMES = {
    "BuildResult": "build.driver",
    "CrawlOptions": "sources.records",
    "DeduplicateSkills": "stages.transforms",
    "EmitRelease": "stages.transforms",
    "FilterSkills": "stages.transforms",
    "GateLicenses": "stages.transforms",
    "JudgeSkills": "stages.transforms",
    "LLM": "core.settings",
    "LicenseOverride": "core.settings",
    "Match": "search.searcher",
    "ParseSkills": "stages.transforms",
    "RunError": "core.errors",
    "Searcher": "search.searcher",
    "Settings": "core.settings",
    "SkillmillError": "core.errors",
    "UsageError": "core.errors",
    "Warehouse": "warehouse.reader",
    "build": "build.driver",
    "open_warehouse": "warehouse.reader",
    "start_build": "build.driver",
}
__all__ = [
    "LLM",
    "BuildResult",
    "CrawlOptions",
    "DeduplicateSkills",
    "EmitRelease",
    "FilterSkills",
    "GateLicenses",
    "JudgeSkills",
    "LicenseOverride",
    "Match",
    "ParseSkills",
    "RunError",
    "Searcher",
    "Settings",
    "SkillmillError",
    "UsageError",
    "Warehouse",
    "build",
    "open_warehouse",
    "start_build",
]

# Python binds a package to its parent once, at its first import. Doing that now, and unbinding it,
# keeps the package `build` from ever hiding the function `build`.
importlib.import_module(f"{__name__}.build")
del globals()["build"]


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
