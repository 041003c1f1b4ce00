"""Reading and checking the sources of a build, without touching the network."""

import difflib
import json
import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import jmespath
import jsonschema
import yaml

from skillmill.core.columns import Named, named, read_map
from skillmill.core.config import OPTIONS, Listed
from skillmill.core.errors import UsageError
from skillmill.core.resources import data_path
from skillmill.core.text import printable
from skillmill.core.yaml_files import read_yaml
from skillmill.sources import addresses
from skillmill.sources.entries import Download, Key, Origin, Paging, Registry, Source
from skillmill.sources.mechanisms.discovery import MECHANISMS
from skillmill.sources.tables import parts
from skillmill.sources.trees import as_text

_SHIPPED = {"public": ("sources.yaml",), "sample": ("sample", "registry.yaml")}
_NESTED = {"key": Key, "paging": Paging, "download": Download}
_KINDS = {
    "object": "a mapping",
    "array": "a list",
    "string": "text",
    "integer": "a whole number",
    "boolean": "true or false",
}
_NAME_THEM = "name them in a registry file or a settings file"
_FORMATS = {
    "http-url": (addresses.is_http, "an http:// or https:// URL"),
    "jmespath": (jmespath.compile, "a JMESPath expression"),
    "regex": (re.compile, "a regular expression"),
    "variable": (str.isidentifier, "the name of an environment variable"),
}

Argument = str | os.PathLike[str] | Listed
_Given = tuple[dict[str, Any], Argument]
_Place = Iterable[str | int]


class _MistakeError(Exception):
    def __init__(self, place: _Place, message: str) -> None:
        super().__init__(message)
        self.place = list(place)


def load_sources(
    sources: Sequence[Argument], registry: str | None, mapped: Sequence[str] = ()
) -> Registry:
    """Join the sources that the user names with a registry: a file, `public` or `sample`.

    `mapped` is what `--map` says, for each table that has no `columns` of its own.
    """
    if not sources and not registry:
        raise UsageError(
            "name a folder or a git URL, or choose a registry: --registry sample (a few dozen "
            "skills), --registry public (the open ecosystem) or --registry FILE"
        )
    columns = read_map(mapped)
    loaded = _read(registry, columns) if registry else Registry(())
    arguments = _arguments(sources, {source.name.lower() for source in loaded.sources}, columns)
    joined = (*arguments, *loaded.sources)
    if columns and not any(source.mechanism == "table" for source in joined):
        raise UsageError("map names a table's columns, but no source is a .parquet or .jsonl file")
    return replace(loaded, sources=joined)


def _arguments(arguments: Sequence[Argument], taken: set[str], columns: Named) -> list[Source]:
    """Name each after its last part, or its last two where one would not tell them apart."""
    entries = _with_parts_joined([(_entry(argument), argument) for argument in arguments])
    # A place that is given twice in the same way is one source.
    distinct = {repr(entry): (entry, argument) for entry, argument in entries}.values()
    short = Counter(_name(entry, 1).lower() for entry, _ in distinct)
    short.update(taken)
    sources = []
    for entry, argument in distinct:
        name = _name(entry, 1 if short[_name(entry, 1).lower()] == 1 else 2)
        with _placed(argument):
            if name.lower() in taken:
                raise _MistakeError((), f"two sources would be called {name}: {_NAME_THEM}")
            origin: Origin = "file" if "tier" in entry else "argument"
            source = _source({"name": name} | entry, origin, columns)
            written = argument.entry["location"] if isinstance(argument, Listed) else argument
            for _, problem in _problems(source, entry | {"location": os.fspath(written)}):
                raise _MistakeError((), problem)
        taken.add(name.lower())
        sources.append(source)
    return sources


def _with_parts_joined(entries: Sequence[_Given]) -> list[_Given]:
    """Make one table of the numbered parts that a shell makes of `data/*.parquet`."""
    groups: dict[str | int, list[_Given]] = defaultdict(list)
    for at, (entry, argument) in enumerate(entries):
        is_plain = entry.keys() == {"location", "mechanism"}
        groups[(is_plain and parts.series(entry["location"])) or at].append((entry, argument))
    joined = []
    for series, group in groups.items():
        entry, argument = group[0]
        if len(files := sorted({each["location"] for each, _ in group})) > 1:
            entry = entry | {"location": series, "parts": tuple(files)}
        joined.append((entry, argument))
    return joined


def _entry(argument: Argument) -> dict[str, Any]:
    """Return it as a registry's entry with an absolute location, and at least a mechanism."""
    if not isinstance(argument, Listed):
        return _at(_located(os.fspath(argument), ""), {})
    with _placed(argument):
        for key in argument.entry.keys() & OPTIONS.keys():
            own = ", or call it columns" * (key == "map")
            raise _MistakeError((), f"{key} is a setting: move it above the first [[sources]]{own}")
        _validate({"sources": [{"name": "-", "mechanism": "folder"} | argument.entry]})
    return _at(_located(argument.entry["location"], argument.folder), argument.entry)


def _at(location: str, entry: dict[str, Any]) -> dict[str, Any]:
    is_bare = os.path.isfile(f"{location}/HEAD") and os.path.isdir(f"{location}/objects")
    mechanism = "git" if addresses.is_url(location) or is_bare else "folder"
    if "columns" in entry or parts.is_table(location):
        mechanism = "table"
    return {"mechanism": mechanism} | entry | {"location": location}


@contextmanager
def _placed(argument: object) -> Iterator[None]:
    try:
        yield
    except _MistakeError as mistake:
        place = f"{argument.place}: " if isinstance(argument, Listed) else ""
        raise UsageError(f"{place}{mistake}") from None


def _located(written: str, folder: str) -> str:
    if addresses.is_url(written):
        return written.rstrip("/")
    return os.path.abspath(os.path.join(folder, os.path.expanduser(written)))


def _name(entry: dict[str, Any], count: int) -> str:
    """A table is named as a folder of the same skills would be, so that they have the same ids."""
    is_short = entry["mechanism"] == "table" and count == 1
    if is_short and parts.is_on_hub(entry["location"]):
        return str(entry.get("name") or parts.name_on_hub(entry["location"]))
    location = parts.stem(entry["location"]) if is_short else entry["location"]
    return str(entry.get("name") or _last_parts(location, count))


def _last_parts(location: str, count: int) -> str:
    if addresses.is_url(location):
        location = addresses.shown(location).replace(":", "/")
    parts = location.replace(os.sep, "/").removesuffix(".git").strip("/").split("/")
    return as_text("/".join(parts[-count:])) or "root"


def _read(registry: str, columns: Named) -> Registry:
    registry = os.fspath(registry)
    path = data_path("registry", *_SHIPPED[registry]) if registry in _SHIPPED else Path(registry)
    data, root = read_yaml(path if registry in _SHIPPED else registry, "the registry")
    try:
        _validate(data)
        return _build(data, path.absolute().parent, columns, shipped=registry in _SHIPPED)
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


def _build(data: dict[str, Any], folder: Path, columns: Named, *, shipped: bool) -> Registry:
    sources: dict[str, Source] = {}
    for index, entry in enumerate(data["sources"]):
        origin: Origin = "shipped" if shipped else "file"
        if entry["mechanism"] == "table" and "tier" not in entry:
            origin = "argument"  # Its columns decide its tier.
        source = _source(entry, origin, columns, ["sources", index, "columns"])
        if not addresses.is_url(source.location):
            source = replace(source, location=_located(source.location, str(folder)))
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


def _source(entry: dict[str, Any], origin: Origin, columns: Named, place: _Place = ()) -> Source:
    nested = {key: kind(**entry[key]) for key, kind in _NESTED.items() if key in entry}
    if entry["mechanism"] == "table":
        try:
            nested["columns"] = named(entry["columns"].items()) if "columns" in entry else columns
        except UsageError as error:
            raise _MistakeError(place, str(error)) from None
    return Source(**entry | nested, origin=origin)


def _problems(source: Source, entry: dict[str, Any]) -> Iterator[tuple[str, str]]:
    """Yield each key that is wrong in a way that the schema cannot see, with what is wrong."""
    for key in entry:
        readers = [name for name, mechanism in MECHANISMS.items() if key in mechanism.keys]
        if readers and source.mechanism not in readers:
            yield key, f"{key} is only for {' and '.join(readers)}"
    if "name" in entry and (printable(source.name) != source.name or "\n" in source.name):
        yield "name", "name has an invisible character"
    if source.first_party and MECHANISMS[source.mechanism].lists_others:
        yield (
            "first_party",
            "first_party is only for a source that is itself a folder or repository",
        )
    if source.pages and not re.compile(source.pages).groups:
        yield "pages", "pages needs a group for owner/name"
    problem = MECHANISMS[source.mechanism].location_problem(source, entry["location"])
    if problem and not source.disabled:
        yield "location", problem
