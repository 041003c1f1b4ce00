"""Turn scattered agent skills into a corpus that can be trusted and redistributed.

The names in `__all__` are the whole public API; every module is private. Each is imported on
first use, so that reading a warehouse never waits for Beam.
"""

import importlib

TYPE_CHECKING = False  # spares `skillmill sql` the import of `typing`
if TYPE_CHECKING:
    from skillmill.build.driver import BuildResult, build, build_from, start_build
    from skillmill.build.table_dedup import dedup
    from skillmill.check.driver import check
    from skillmill.check.results import CheckedSkill
    from skillmill.core.errors import RunError, SkillmillError, UsageError
    from skillmill.core.overrides import LicenseOverride
    from skillmill.core.plugins import Opinion, Plugin, Skill
    from skillmill.core.settings import LLM, CrawlOptions, Settings
    from skillmill.search.searcher import Match, Searcher
    from skillmill.stages.transforms import (
        DeduplicateSkills,
        EmitRelease,
        FilterSkills,
        GateLicenses,
        JudgeSkills,
        ParseSkills,
    )
    from skillmill.trials.chains.reward import chain_reward
    from skillmill.warehouse.reader import Warehouse, open_warehouse

__all__ = [
    "LLM",
    "BuildResult",
    "CheckedSkill",
    "CrawlOptions",
    "DeduplicateSkills",
    "EmitRelease",
    "FilterSkills",
    "GateLicenses",
    "JudgeSkills",
    "LicenseOverride",
    "Match",
    "Opinion",
    "ParseSkills",
    "Plugin",
    "RunError",
    "Searcher",
    "Settings",
    "Skill",
    "SkillmillError",
    "UsageError",
    "Warehouse",
    "build",
    "build_from",
    "chain_reward",
    "check",
    "dedup",
    "open_warehouse",
    "start_build",
]
_NAMES_IN = {
    "build.driver": "BuildResult build build_from start_build",
    "build.table_dedup": "dedup",
    "check.driver": "check",
    "check.results": "CheckedSkill",
    "core.errors": "RunError SkillmillError UsageError",
    "core.overrides": "LicenseOverride",
    "core.plugins": "Opinion Plugin Skill",
    "core.settings": "CrawlOptions LLM Settings",
    "search.searcher": "Match Searcher",
    "stages.transforms": "ParseSkills FilterSkills DeduplicateSkills JudgeSkills GateLicenses "
    "EmitRelease",
    "trials.chains.reward": "chain_reward",
    "warehouse.reader": "Warehouse open_warehouse",
}
_HOMES = {name: module for module, names in _NAMES_IN.items() for name in names.split()}

# Python binds a package to its parent once, at its first import. Doing that now, and unbinding it,
# keeps the packages `build` and `check` from ever hiding the functions of those names.
for _name in ("build", "check"):
    importlib.import_module(f"{__name__}.{_name}")
    del globals()[_name]


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
