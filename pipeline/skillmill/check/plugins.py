"""The plugins of a tree: the hooks, servers, commands and agents that come with its skills."""

import json
import os
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from skillmill.check.disk import git_top
from skillmill.check.leads import led_to
from skillmill.check.subjects import Source, Subject
from skillmill.core.records import File, Folder
from skillmill.sources import limits
from skillmill.sources.exclusions import is_clutter, is_private
from skillmill.sources.files import Files
from skillmill.sources.trees import LINK, above, as_text

_MARKS = (
    *(".*-plugin/plugin.json", ".*-plugin/marketplace.json"),
    *("gemini-extension.json", "hooks/hooks.json"),
)
_MARK = re.compile(
    r"(?<![^/])(?:\.[a-z]+-plugin/(?:plugin|marketplace)\.json|gemini-extension\.json"
    r"|hooks/hooks\.json)$"
)
_LOADED = (
    *("hooks", "commands", "agents", "bin", "monitors", "output-styles"),
    *(".mcp.json", "mcp.json", ".lsp.json", "settings.json"),
)
_KEYS = (
    *("hooks", "commands", "agents", "outputStyles"),
    *("mcpServers", "lspServers", "contextFileName"),
)
_MOST_ABOVE = 4
"""As in `plugin/skills/group/topic/name`."""


def find_plugins(source: Source, skills: Sequence[Subject] = ()) -> Iterator[Subject]:
    """Leave out a plugin that has nothing but skills, or that is all part of one."""
    files = source.files
    scanned = {skill.home + file.path for skill in skills for file in skill.folder.files}
    marks: dict[str, list[str]] = defaultdict(list)
    for path in files.paths:
        if (mark := _MARK.search(path)) and not is_clutter(path):
            marks[path[: mark.start()]].append(path)
    for home in _listed(files, marks) - marks.keys():
        marks[home] = []
    for home, manifests in sorted(marks.items()):
        entries = sorted({*_loaded(files, home, manifests)})
        is_inline = any(isinstance(v, dict) and v for m in manifests for v in _declared(files, m))
        if (entries or is_inline) and not scanned.issuperset([*entries, *manifests]):
            yield _plugin(source, home, manifests, entries)


def plugin_above(folder: str) -> str | None:
    """Return the folder of the nearest plugin that holds this one."""
    top = git_top(folder)
    for parent in Path(folder).parents[:_MOST_ABOVE]:
        if parent == Path.home() or (top and not parent.is_relative_to(top)):
            break
        if any(os.path.isfile(path) for mark in _MARKS for path in parent.glob(mark)):
            return str(parent)
    return None


def _plugin(source: Source, home: str, manifests: list[str], entries: list[str]) -> Subject:
    files = source.files
    starts = list(dict.fromkeys([*sorted(manifests, key=_rank), *entries]))
    if len(starts) > limits.BUNDLE_FILES:
        refusal = "bundle_too_large", f"it has over {limits.BUNDLE_FILES:,} files for hosts to load"
        return Subject(source, starts[0], Folder(as_text(starts[0]), (), refusal=refusal), home)
    files.prepare(starts)

    def may_take(path: str, _: bool) -> bool:
        is_the_users = is_private(path) and not source.ships(home, path)
        return not is_the_users and files.modes[files.real(path)] != LINK

    def named(paths: list[str]) -> tuple[File, ...]:
        names = (as_text(posixpath.relpath(f"/{path}", f"/{home}")) for path in paths)
        return tuple(replace(files.stored(p), path=n) for p, n in zip(paths, names, strict=True))

    scripts = named(led_to(files, home, starts, may_take))
    return Subject(source, starts[0], Folder(as_text(starts[0]), named(starts)), home, scripts)


def _rank(manifest: str) -> tuple[bool, str]:
    return not manifest.endswith("/plugin.json"), manifest


def _loaded(files: Files, home: str, manifests: list[str]) -> Iterator[str]:
    """Yield what a host loads by convention, or because a manifest points to it."""
    declared = (one for m in manifests for value in _declared(files, m) for one in _list(value))
    for name in {*_LOADED, *(one for one in declared if isinstance(one, str))}:
        path = posixpath.normpath(home + name)
        if not path.startswith(home) or f"{path}/" == home:
            continue
        if path in files.modes:
            files.prepare([path])
            folder = files.target(path) if files.modes[path] == LINK else None
            if not folder or not folder.endswith("/"):
                yield path
                continue
        else:
            folder = f"{path}/"
        yield from (p for p in files.under(folder) if not is_clutter(p))


def _declared(files: Files, manifest: str) -> list[Any]:
    top = _json(files, manifest)
    entries = [top, *(each for each in _list(top.get("plugins")) if isinstance(each, dict))]
    return [entry[key] for entry in entries for key in _KEYS if key in entry]


def _listed(files: Files, marks: dict[str, list[str]]) -> set[str]:
    """A plugin that a marketplace lists needs no manifest of its own."""
    homes = set()
    for home, manifests in marks.items():
        for entry in (each for m in manifests for each in _list(_json(files, m).get("plugins"))):
            if isinstance(entry, dict) and isinstance(entry.get("source"), str):
                homes.add(next(above(f"{posixpath.normpath(home + entry['source'])}/")))
    return set(filter(files.is_folder, homes))


def _json(files: Files, path: str) -> dict[str, Any]:
    try:
        value = json.loads(files.text(path))
    except (ValueError, RecursionError):
        return {}
    return value if isinstance(value, dict) else {}


def _list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]
