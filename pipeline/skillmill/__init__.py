"""Turn scattered agent skills into a corpus that can be trusted and redistributed.

The names in `__all__` are the whole public API; every module is private. Each is imported on
first use, so that reading a warehouse never waits for Beam.
"""

import importlib

TYPE_CHECKING = False  # spares `skillmill sql` the import of `typing`
if TYPE_CHECKING:
    from skillmill.building import BuildResult, build, start_build
    from skillmill.crawl.options import CrawlOptions
    from skillmill.errors import RunError, SkillmillError, UsageError
    from skillmill.match.search import Match, Searcher
    from skillmill.settings import LLM, LicenseOverride, Settings
    from skillmill.stages import (
        DeduplicateSkills,
        EmitRelease,
        FilterSkills,
        GateLicenses,
        JudgeSkills,
        ParseSkills,
    )
    from skillmill.warehouse.reader import Warehouse, open_warehouse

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

# From the lightest to the heaviest.
_HOMES = (
    "errors",
    "settings",
    "warehouse.reader",
    "crawl.options",
    "match.search",
    "building",
    "stages",
)


def __getattr__(name: str) -> object:
    if name in __all__:
        for home in _HOMES:
            if found := vars(importlib.import_module(f"{__name__}.{home}")).get(name):
                return found
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
