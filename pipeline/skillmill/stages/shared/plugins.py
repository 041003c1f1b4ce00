"""Asking a plug-in about skills: in any process, once for each content, and failing in one line."""

import functools
import json
import pickle
import posixpath
import reprlib
import traceback
import uuid
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import cloudpickle
import polars as pl

from skillmill.core import plugins
from skillmill.core.errors import RunError, UsageError
from skillmill.core.plugins import Plugin
from skillmill.core.settings import Settings, own_filters, own_judge
from skillmill.core.skill import Skill
from skillmill.core.text import one_line
from skillmill.engine.run import Run
from skillmill.rules.safety.credentials import redact
from skillmill.stages.shared import results
from skillmill.warehouse import shards
from skillmill.warehouse.cache import open_cache

_LONGEST_CAUSE = 400


def packed(settings: Settings) -> Settings:
    """Pickle the plug-ins now, so that one that cannot travel is refused before any work."""
    judge = own_judge(settings)
    return replace(
        settings,
        filters=[_pack("filter", one) for one in own_filters(settings)],
        judge=_pack("judge", judge) if judge else settings.judge,
    )


def answers(
    run: Run, role: str, plugin: Plugin, rows: pl.DataFrame, plain: Callable[[Any], Any]
) -> list[Any]:
    """Return the answer for each row. `plain` makes an answer fit for JSON, or refuses it."""
    cache = None
    if plugin.version is not None:
        # No code of ours is in the key: a judge may be paid for, and its author has the say.
        cache = open_cache(run.layout, "plugins", role, plugin.name, plugin.version)
    keys = results.keys(rows)
    found = dict(cache.values(keys)) if cache else {}
    keyed = rows.with_columns(key=pl.Series(keys, dtype=pl.String))
    new = keyed.filter(~pl.col("key").is_in(list(found)))
    for batch in new.unique("key", keep="first", maintain_order=True).iter_slices(results.BATCH):
        fresh, skills = {}, shards.skills(run.layout, batch)
        try:
            for key, repo, skill in zip(batch["key"], batch["repo"], skills, strict=True):
                fresh[key] = json.dumps(ask(role, plugin, repo, skill, plain))
        finally:
            if cache:
                cache.store(fresh)
        found |= fresh
    return [json.loads(found[key]) for key in keys]


def unexpected(answer: Any, wanted: str) -> UsageError:
    return UsageError(f"it must return {wanted}, not {reprlib.repr(answer)}")


def ask(role: str, plugin: Plugin, repo: str, skill: Skill, plain: Callable[[Any], Any]) -> Any:
    failure = f"the {role} {plugin.name} failed on {posixpath.join(repo, skill.path)}"
    shown = plugins.Skill(
        name=skill.name,
        description=skill.description,
        body=skill.body,
        front_matter=skill.front_matter,
        files=_Files(skill),
    )
    try:
        return plain(plugin(shown))
    except UsageError as error:
        raise UsageError(_line(failure, str(error))) from error
    except (Exception, SystemExit) as error:
        cause = f"{type(error).__name__}{_place(error)}: {error}".removesuffix(": ")
        raise RunError(_line(failure, cause)) from error


def _line(failure: str, cause: str) -> str:
    """An exception may quote the skill."""
    return one_line(f"{failure}: {redact(cause)[:_LONGEST_CAUSE]}")


def _place(error: BaseException) -> str:
    """Name the line of the plug-in's own function, which is the first that is not ours."""
    for frame in traceback.extract_tb(error.__traceback__):
        if frame.filename not in (__file__, plugins.__file__):
            return f" in {frame.name}, line {frame.lineno}"
    return ""


class _Files(Mapping[str, bytes]):
    def __init__(self, skill: Skill) -> None:
        self._load = skill.load
        self._stored = {file.path: file.sha256 for file in skill.files if file.sha256}

    def __getitem__(self, path: str) -> bytes:
        return self._load(self._stored[path])

    def __contains__(self, path: object) -> bool:
        return path in self._stored

    def __iter__(self) -> Iterator[str]:
        return iter(self._stored)

    def __len__(self) -> int:
        return len(self._stored)

    def __repr__(self) -> str:
        return repr(list(self))


@dataclass(frozen=True)
class _Pickled:
    """A function as it was when the build began. Only a process that calls it unpickles it."""

    data: bytes
    build: str = field(default_factory=lambda: uuid.uuid4().hex)

    def __call__(self, skill: plugins.Skill) -> Any:
        return _unpickled(self)(skill)


def _pack(role: str, plugin: Plugin) -> Plugin:
    try:
        return replace(plugin, function=_Pickled(cloudpickle.dumps(plugin.function)))
    except Exception as error:
        raise UsageError(
            f"the {role} {plugin.name} cannot be sent to the workers ({one_line(str(error))}): "
            "open clients, files and locks inside it, or define it in a module that they can import"
        ) from error


@functools.lru_cache(maxsize=16)
def _unpickled(function: _Pickled) -> Any:
    try:
        return pickle.loads(function.data)
    except ImportError as error:
        raise UsageError(f"a worker cannot import it ({error}): install its module") from error
