"""Filters and judges of the user's own: what they are, what they take and what a judge returns.

These three classes are public. They are smaller than the values that our own rules use, so that
those stay free to change.
"""

import functools
import numbers
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, get_args

from skillmill.core.errors import UsageError
from skillmill.core.rubric import CATEGORIES, Facet

LABEL = "plugin:"
_NAME = re.compile(r"[\w.-]{1,64}")


@dataclass(frozen=True, kw_only=True)
class Skill:
    """What a plug-in sees: all that is in a skill's folder, and nothing of where that lies."""

    name: str
    description: str
    body: str
    """The Markdown after the front matter, with Unix line ends."""
    front_matter: Mapping[str, Any] = field(default_factory=dict)
    """Every field. Scalars are the text that was written; `tags` and `allowed-tools` are lists."""
    files: Mapping[str, bytes] = field(default_factory=dict)
    """The SKILL.md and its bundle, by path within the folder. Each is read when it is asked for."""


@dataclass(frozen=True, kw_only=True)
class Opinion:
    """What a judge of your own returns. The embedded judge decides whatever is left out."""

    category: str | None = None
    utility: int | None = None
    robustness: int | None = None
    safety: int | None = None
    """It counts only where it is lower than the safety scan's."""
    tags: Sequence[str] | None = None
    """They follow the author's own."""

    def __post_init__(self) -> None:
        if self.category not in (None, *CATEGORIES):
            listed = ", ".join(CATEGORIES)
            raise UsageError(f"category must be one of {listed}, not {self.category!r}")
        for facet in get_args(Facet):
            if (score := getattr(self, facet)) is not None:
                is_number = isinstance(score, numbers.Real) and not isinstance(score, bool)
                if not is_number or score not in range(11):
                    raise UsageError(f"{facet} must be a whole number from 0 to 10, not {score!r}")
                object.__setattr__(self, facet, int(score))
        if self.tags is not None:
            tags = _listed(self.tags)
            if not all(isinstance(tag, str) for tag in tags):
                raise UsageError(f"tags must be a list of strings, not {self.tags!r}")
            object.__setattr__(self, "tags", tags)


@dataclass(frozen=True)
class Plugin:
    """A filter or a judge whose answers are cached under its name and the version that you state.

    With no version it is asked again in every build, as a bare function is.
    """

    function: Callable[[Skill], Any] = field(repr=False)
    _: KW_ONLY
    version: str | None = None
    name: str = ""
    """By default the function's own."""

    def __post_init__(self) -> None:
        if not callable(self.function):
            raise UsageError(f"a plug-in is a function of a Skill, not {self.function!r}")
        name = self.name or _name_of(self.function)
        if name == "<lambda>":
            if self.version is not None:
                raise UsageError("a lambda has no name to cache its answers under: give it name=")
            name = "lambda"
        if not isinstance(name, str) or not _NAME.fullmatch(name):
            raise UsageError(f"a plug-in's name is up to 64 letters, digits, _, . or -: {name!r}")
        object.__setattr__(self, "name", name)
        if self.version is not None:
            object.__setattr__(self, "version", str(self.version))

    def __call__(self, skill: Skill) -> Any:
        return self.function(skill)


def as_plugin(given: Callable[[Skill], Any]) -> Plugin:
    return given if isinstance(given, Plugin) else Plugin(given)


def as_filters(given: Any) -> tuple[Plugin, ...]:
    filters = tuple(map(as_plugin, _listed(given or ())))
    keys = [(one.name, one.version) for one in filters if one.version is not None]
    for name, version in keys:
        if keys.count((name, version)) > 1:
            raise UsageError(f"two filters are called {name}, and would share a cache: give name=")
    return filters


def label(plugin: Plugin) -> str:
    """Name a plug-in in a table, where it cannot be taken for a reason or a judge of ours."""
    return LABEL + plugin.name


def _listed(given: Any) -> tuple[Any, ...]:
    return tuple(given) if isinstance(given, Iterable) and not isinstance(given, str) else (given,)


def _name_of(function: Any) -> str:
    if isinstance(function, functools.partial):
        return _name_of(function.func)
    return getattr(function, "__name__", type(function).__name__)
