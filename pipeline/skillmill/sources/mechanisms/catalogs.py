"""JSON catalogs: plain ones, Claude Code marketplaces and well-known indexes."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from skillmill.core.hosts import DISCOVERY_0_2
from skillmill.sources import addresses, targets
from skillmill.sources.entries import Source
from skillmill.sources.http.web import Web, joined
from skillmill.sources.mechanisms import items
from skillmill.sources.mechanisms.protocol import Mechanism
from skillmill.sources.records import CrawlError
from skillmill.sources.targets import Find, PassedOver, Target

_SKILL_NAME = re.compile(r"(?=.{1,64}$)[a-z0-9]+(-[a-z0-9]+)*")


class JSONCatalog(Mechanism):
    keys = (*items.KEYS, "format")

    def discover(self, web: Web) -> Iterator[Find]:
        source = web.source
        reply = web.get(source.location)
        data = reply.json()
        shape = source.format or _format(source, data)
        if shape == "marketplace":
            for plugin in items.items_of(replace(source, items="plugins"), data):
                yield _plugin(plugin, source.location, reply.url)
        elif shape == "well_known":
            schema = items.query('"$schema"', data)
            if schema not in (None, DISCOVERY_0_2):
                raise CrawlError("malformed", f"the index has an unknown $schema, {schema!r:.200}")
            for skill in items.items_of(replace(source, items="skills"), data):
                yield _published(skill, source.location, reply.url, has_digests=bool(schema))
        else:
            yield from items.read_items(source, items.items_of(source, data), reply.url)


def _format(source: Source, data: Any) -> str:
    if source.items or source.repository or source.download:
        return "plain"
    if items.query("plugins", data):
        return "marketplace"
    return "well_known" if "/.well-known/" in source.location else "plain"


def _plugin(plugin: Any, location: str, base: str) -> Find:
    """Find a plugin's repository. It is read whole, at a branch's head, so no pin is used."""
    name = items.name_of(plugin)
    found = None
    match items.query("source", plugin):
        case str(link) if addresses.is_url(link):
            found = targets.repository_in(link)
        case str():
            top = re.sub(r"(/\.claude-plugin)?/[^/]*$", "", addresses.shown(location))
            if own := targets.repository_in(top):
                found = replace(own, own=True)
        case {"source": "github", "repo": link} | {"source": "url" | "git-subdir", "url": link}:
            found = targets.repository_in(link)
            if found and isinstance(ref := items.query("source.ref", plugin), str):
                found = replace(found, pages=(ref,))
        case {"source": "archive", "url": link, **rest}:
            found = items.archive(base, name, link, rest.get("sha256"))
        case {"source": "command"}:
            return PassedOver("plugins made by a command, which is never run", name)
        case {"source": "npm"}:
            return PassedOver("npm packages", name)
    return found or PassedOver("plugins with no usable source", name)


def _published(skill: Any, location: str, base: str, *, has_digests: bool) -> Find:
    name = items.query("name", skill)
    if not isinstance(name, str) or not _SKILL_NAME.fullmatch(name):
        return PassedOver("skills with an invalid name", items.name_of(skill))
    repo = f"{addresses.host(location)}/{name}"
    match skill:
        case {"files": [*files]} if not has_digests and all(isinstance(f, str) for f in files):
            return Target("files", repo, joined(base, f"{name}/"), own=True, files=tuple(files))
        case {"type": "skill-md" | "archive" as kind, "url": link, "digest": str(sha256)} if sha256:
            if found := items.archive(base, name, link, sha256):
                if not found.is_download:
                    return found
                return replace(
                    found, kind="archive" if kind == "archive" else "file", repo=repo, own=True
                )
    return PassedOver("skills of an unknown type, or without files or a digest", name)
