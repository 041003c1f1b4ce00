"""Reading and checking the sources of a build, without touching the network."""

import difflib
import json
import os
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import jmespath
import jsonschema
import yaml

from skillmill.core.errors import UsageError
from skillmill.core.resources import data_path
from skillmill.core.text import printable
from skillmill.sources import addresses
from skillmill.sources.entries import Download, Key, Paging, Registry, Source
from skillmill.sources.trees import as_text

_SHIPPED = {"public": ("sources.yaml",), "sample": ("sample", "registry.yaml")}
_GIT_SCHEMES = ("https", "http", "ssh", "git", "file")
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
    locations = list(dict.fromkeys(map(_argument_location, arguments)))
    short = Counter(_last_parts(location, 1).lower() for location in locations)
    short.update(taken)
    sources = []
    for location in locations:
        name = _last_parts(location, 1 if short[_last_parts(location, 1).lower()] == 1 else 2)
        if name.lower() in taken:
            raise UsageError(f"two sources would be called {name}: name them in a registry file")
        taken.add(name.lower())
        source = Source(name=name, mechanism="folder", location=location, origin="argument")
        is_bare = os.path.isfile(f"{location}/HEAD") and os.path.isdir(f"{location}/objects")
        is_git = addresses.is_url(location) or is_bare
        sources.append(replace(source, mechanism="git") if is_git else source)
    return sources


def _argument_location(argument: str) -> str:
    argument = os.fspath(argument)
    if addresses.is_url(argument):
        if problem := _git_url_problem(argument):
            raise UsageError(problem)
        return argument.rstrip("/")
    if problem := _folder_problem(os.path.expanduser(argument), argument):
        raise UsageError(problem)
    return os.path.abspath(os.path.expanduser(argument))


def _last_parts(location: str, count: int) -> str:
    if addresses.is_url(location):
        location = addresses.shown(location).replace(":", "/")
    parts = location.replace(os.sep, "/").removesuffix(".git").strip("/").split("/")
    return as_text("/".join(parts[-count:])) or "root"


def _folder_problem(path: str, written: str) -> str | None:
    if not os.path.isdir(path):
        if os.path.exists(path):
            return f"{written} is a file, not a folder (a registry goes after --registry)"
        return f"the folder {written} does not exist"
    return None if os.access(path, os.R_OK | os.X_OK) else f"the folder {written} cannot be read"


def _git_url_problem(url: str) -> str | None:
    parts, shown = addresses.split(url), addresses.shown(url)
    if not parts or parts.scheme not in _GIT_SCHEMES:
        return f"{shown} is not a git URL: it must start with one of {', '.join(_GIT_SCHEMES)}"
    if parts.scheme == "file":
        return None
    address = addresses.repository(url)
    if not address:
        return f"{shown} does not name a repository"
    if addresses.host(url) == "github.com" and parts.path.strip("/").count("/") > 1:
        return f"{shown} is a page within a repository: give {address.url} (a registry can set ref)"
    return None


def _read(registry: str) -> Registry:
    registry = os.fspath(registry)
    path = data_path("registry", *_SHIPPED[registry]) if registry in _SHIPPED else Path(registry)
    try:
        text = path.read_bytes()
        root = _compose(text)
        data = yaml.safe_load(text)
    except OSError as error:
        raise UsageError(f"cannot read the registry {registry}: {error.strerror}") from None
    except yaml.MarkedYAMLError as error:
        mark, start = error.problem_mark, error.context_mark
        context = f" ({error.context} from line {start.line + 1})" if start else ""
        line = mark.line + 1 if mark else 1
        raise UsageError(f"{registry}, line {line}: {error.problem}{context}") from None
    except yaml.reader.ReaderError as error:
        line = text.count(b"\n", 0, error.position) + 1
        raise UsageError(f"{registry}, line {line}: not UTF-8 text ({error.reason})") from None
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{registry} is not valid YAML: {error}") from None
    try:
        _validate(data)
        return _build(data, path.absolute().parent, shipped=registry in _SHIPPED)
    except _MistakeError as mistake:
        raise UsageError(f"{registry}, line {_line(root, mistake.place)}: {mistake}") from None


def _compose(text: bytes) -> yaml.Node | None:
    """Parse for line numbers, and refuse a repeated key, of which YAML would keep the last."""
    root: yaml.Node | None = yaml.compose(text, yaml.SafeLoader)
    pending, seen = [root], set()
    while pending:
        node = pending.pop()
        if id(node) in seen:
            continue
        seen.add(id(node))
        if isinstance(node, yaml.SequenceNode):
            pending += node.value
        elif isinstance(node, yaml.MappingNode):
            names = set()
            for key, value in node.value:
                if str(key.value) in names:
                    problem = f"{key.value} is given twice"
                    raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
                names.add(str(key.value))
                pending.append(value)
    return root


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
        case "enum" if "dependentSchemas" in (path := list(error.absolute_schema_path)):
            key = path[path.index("dependentSchemas") + 1]
            return _MistakeError([*place[:-1], key], f"{key} is only for {' and '.join(rule)}")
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
        if source.name.lower() in sources:
            raise _MistakeError(["sources", index, "name"], f"two sources are called {source.name}")
        if printable(source.name) != source.name or "\n" in source.name:
            raise _MistakeError(["sources", index, "name"], "name has an invisible character")
        if source.pages and not re.compile(source.pages).groups:
            raise _MistakeError(["sources", index, "pages"], "pages needs a group for owner/name")
        if not addresses.is_url(source.location):
            path = os.path.abspath(folder / os.path.expanduser(source.location))
            source = replace(source, location=path)
        if not source.disabled and (problem := _location_problem(source, entry["location"])):
            raise _MistakeError(["sources", index, "location"], problem)
        sources[source.name.lower()] = source
    tiers = {}
    for key, tier in data.get("tiers", {}).items():
        address = addresses.repository(str(key))
        tiers[(address.name if address else str(key)).lower()] = tier
    return Registry(tuple(sources.values()), tiers, data.get("github_mirror"))


def _location_problem(source: Source, written: str) -> str | None:
    if source.mechanism not in ("folder", "git", "awesome_list"):
        return None
    if not addresses.is_url(source.location):
        if source.is_document and os.path.isfile(source.location):
            return None
        return _folder_problem(source.location, written)
    if source.mechanism == "folder":
        return "a folder's location is a path; for a URL, use the mechanism git"
    return None if source.is_document else _git_url_problem(source.location)
