"""Reading and checking the sources of a build, without touching the network."""

import difflib
import json
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import jmespath
import jsonschema
import yaml

from skillmill.core.errors import UsageError
from skillmill.core.resources import data_path
from skillmill.core.text import printable
from skillmill.core.yaml_files import read_yaml
from skillmill.sources import addresses
from skillmill.sources.entries import Download, Key, Paging, Registry, Source
from skillmill.sources.mechanisms.discovery import MECHANISMS
from skillmill.sources.trees import as_text

_SHIPPED = {"public": ("sources.yaml",), "sample": ("sample", "registry.yaml")}
_NESTED = {"key": Key, "paging": Paging, "download": Download}
_KINDS = {"object": "a mapping", "array": "a list", "string": "text", "integer": "a whole number"}
_FORMATS = {
    "http-url": (addresses.is_http, "an http:// or https:// URL"),
    "jmespath": (jmespath.compile, "a JMESPath expression"),
    "regex": (re.compile, "a regular expression"),
    "variable": (str.isidentifier, "the name of an environment variable"),
}

_Place = Iterable[str | int]


class _MistakeError(Exception):
    def __init__(self, place: _Place, message: str) -> None:
        super().__init__(message)
        self.place = list(place)


def load_sources(sources: Sequence[str], registry: str | None) -> Registry:
    """Join SOURCE arguments with a registry: a file, `public` or `sample`."""
    if not sources and not registry:
        raise UsageError(
            "name a folder or a git URL, or choose a registry: --registry sample (a few dozen "
            "skills), --registry public (the open ecosystem) or --registry FILE"
        )
    loaded = _read(registry) if registry else Registry(())
    arguments = _arguments(sources, taken={source.name.lower() for source in loaded.sources})
    return replace(loaded, sources=(*arguments, *loaded.sources))


def _arguments(arguments: Sequence[str], taken: set[str]) -> list[Source]:
    """Name each after its last part, or its last two where one would not tell them apart."""
    locations = {_argument_location(written): written for written in map(os.fspath, arguments)}
    short = Counter(_last_parts(location, 1).lower() for location in locations)
    short.update(taken)
    sources = []
    for location, written in locations.items():
        name = _last_parts(location, 1 if short[_last_parts(location, 1).lower()] == 1 else 2)
        if name.lower() in taken:
            raise UsageError(f"two sources would be called {name}: name them in a registry file")
        taken.add(name.lower())
        is_bare = os.path.isfile(f"{location}/HEAD") and os.path.isdir(f"{location}/objects")
        mechanism = "git" if addresses.is_url(location) or is_bare else "folder"
        sources.append(Source(name=name, mechanism=mechanism, location=location, origin="argument"))
        if problem := MECHANISMS[mechanism].location_problem(sources[-1], written):
            raise UsageError(problem)
    return sources


def _argument_location(written: str) -> str:
    is_url = addresses.is_url(written)
    return written.rstrip("/") if is_url else os.path.abspath(os.path.expanduser(written))


def _last_parts(location: str, count: int) -> str:
    if addresses.is_url(location):
        location = addresses.shown(location).replace(":", "/")
    parts = location.replace(os.sep, "/").removesuffix(".git").strip("/").split("/")
    return as_text("/".join(parts[-count:])) or "root"


def _read(registry: str) -> Registry:
    registry = os.fspath(registry)
    path = data_path("registry", *_SHIPPED[registry]) if registry in _SHIPPED else Path(registry)
    data, root = read_yaml(path if registry in _SHIPPED else registry, "the registry")
    try:
        _validate(data)
        return _build(data, path.absolute().parent, shipped=registry in _SHIPPED)
    except _MistakeError as mistake:
        raise UsageError(f"{registry}, line {_line(root, mistake.place)}: {mistake}") from None


def _line(node: yaml.Node | None, place: _Place) -> int:
    line = node.start_mark.line if node else 0
    for step in place:
        if isinstance(node, yaml.SequenceNode):
            key = node = node.value[step]
        elif isinstance(node, yaml.MappingNode):
            key, node = next((pair for pair in node.value if pair[0].value == step), (node, None))
        else:
            break
        line = key.start_mark.line
    return line + 1


def _validate(data: Any) -> None:
    schema = json.loads(data_path("schemas", "registry.schema.json").read_bytes())
    schema["$defs"]["source"]["properties"]["mechanism"] = {"enum": list(MECHANISMS)}
    formats = jsonschema.FormatChecker(())
    for name, (check, _) in _FORMATS.items():
        formats.checks(name, raises=(ValueError, re.error))(
            lambda value, check=check: not isinstance(value, str) or bool(check(value))
        )
    errors = jsonschema.Draft202012Validator(schema, format_checker=formats).iter_errors(data)
    # A misspelt key is also a missing one, and the spelling is the more useful thing to report.
    if first := min(errors, key=lambda e: e.validator != "additionalProperties", default=None):
        raise _explain(first)


def _explain(error: jsonschema.ValidationError) -> _MistakeError:
    """Word a schema error without quoting free text, which may hold a credential."""
    place = list(error.absolute_path)
    subject = "the registry" if not place else place[-1]
    subject = "a source" if isinstance(subject, int) else subject
    rule: Any = error.validator_value
    found: Any = error.instance
    schema: Any = error.schema
    match error.validator:
        case "additionalProperties":
            unknown = next(key for key in found if key not in schema["properties"])
            close = difflib.get_close_matches(str(unknown).lower(), schema["properties"], 1)
            hint = f" (is it {close[0]}?)" if close else ""
            return _MistakeError([*place, unknown], f"{subject} has no key {unknown}{hint}")
        case "enum":
            message = f"must be one of {', '.join(rule)}, not {found!r}"
        case "required":
            message = f"needs {' and '.join(key for key in rule if key not in found)}"
        case "type" if not place:
            message = "must be a mapping with a list of sources"
        case "type":
            message = f"must be {_KINDS[rule]}"
        case "format":
            message = f"must be {_FORMATS[rule][1]}"
        case "minimum":
            message = f"must be at least {rule}"
        case _:
            message = "is not valid" if found else "is empty"
    return _MistakeError(place, f"{subject} {message}")


def _build(data: dict[str, Any], folder: Path, *, shipped: bool) -> Registry:
    sources: dict[str, Source] = {}
    for index, entry in enumerate(data["sources"]):
        nested = {key: kind(**entry[key]) for key, kind in _NESTED.items() if key in entry}
        source = Source(**entry | nested, origin="shipped" if shipped else "file")
        if not addresses.is_url(source.location):
            path = os.path.abspath(folder / os.path.expanduser(source.location))
            source = replace(source, location=path)
        if source.name.lower() in sources:
            raise _MistakeError(["sources", index, "name"], f"two sources are called {source.name}")
        for key, problem in _problems(source, entry):
            raise _MistakeError(["sources", index, key], problem)
        sources[source.name.lower()] = source
    tiers = {}
    for key, tier in data.get("tiers", {}).items():
        address = addresses.repository(str(key))
        tiers[(address.name if address else str(key)).lower()] = tier
    return Registry(tuple(sources.values()), tiers, data.get("github_mirror"))


def _problems(source: Source, entry: dict[str, Any]) -> Iterator[tuple[str, str]]:
    """Yield each key that is wrong in a way that the schema cannot see, with what is wrong."""
    for key in entry:
        readers = [name for name, mechanism in MECHANISMS.items() if key in mechanism.keys]
        if readers and source.mechanism not in readers:
            yield key, f"{key} is only for {' and '.join(readers)}"
    if printable(source.name) != source.name or "\n" in source.name:
        yield "name", "name has an invisible character"
    if source.pages and not re.compile(source.pages).groups:
        yield "pages", "pages needs a group for owner/name"
    problem = MECHANISMS[source.mechanism].location_problem(source, entry["location"])
    if problem and not source.disabled:
        yield "location", problem
