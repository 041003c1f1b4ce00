"""A settings file, joined with the environment and the flags into the arguments of a build."""

import difflib
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from skillmill.core import beam_args
from skillmill.core.errors import UsageError
from skillmill.core.options import Option, check_options, option, options_of
from skillmill.core.settings import DEFAULT_WAREHOUSE, KEY_VARIABLE, LLM, CrawlOptions, Settings

DEFAULT_FILE = "skillmill.toml"


@dataclass(frozen=True)
class Listed:
    """A source in a settings file. `sources.registry` checks it."""

    entry: dict[str, Any]
    folder: str
    """What a path in it is relative to."""
    place: str
    """The file and the source's number, for a message."""


@dataclass(frozen=True, kw_only=True)
class Config:
    """The arguments of `build`."""

    sources: tuple[str | Listed, ...] = ()
    registry: str | None = option(None, "A registry of sources.", "FILE|public|sample")
    warehouse: str = option(
        DEFAULT_WAREHOUSE,
        "A folder, or a gs:// or s3:// URL. To read, also a release: its folder or hf:// name.",
        "DIR",
        env="SKILLMILL_WAREHOUSE",
    )
    settings: Settings
    crawl_options: CrawlOptions
    workers: int | None = option(None, "Processes to use; by default every core.", least=1)
    partitions: int | None = option(
        None, "Tasks in each shuffle; by default one for 12,000 files.", least=1
    )
    beam_args: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        check_options(self)


OPTIONS = options_of(Config) | options_of(CrawlOptions) | options_of(Settings) | options_of(LLM)
"""Every setting that has a flag, by key."""

_LISTS = ("sources", "beam_args")
_KINDS = {bool: "true or false", int: "a whole number", float: "a number", str: "text in quotes"}
_THIS_MACHINE = re.compile(r"https?://(localhost|127\.0\.0\.1|\[::1\])(:[0-9]+)?(/|\Z)")
_SECRET = re.compile(r"(?i)(?:^|[_-])(?:api_?)?(?:key|token|secret|password)$")


def read_config(path: str | os.PathLike[str] | None, **flags: Any) -> Config:
    """Read a settings file; None reads ./skillmill.toml if there is one.

    `flags` are named as keys are, and may include `filters`, which no file can. They win over the
    environment, which wins over the file.
    """
    for key in flags.keys() - {*OPTIONS, *_LISTS, "filters"}:
        raise UsageError(_unknown(key))
    given = read_keys(path) | flags
    values = given | _environment() | flags
    llm, filters = llm_of(flags, given), flags.get("filters", ())
    return Config(
        **_fields(Config, values),
        sources=tuple(_listed(values.get("sources", ()))),
        beam_args=tuple(_listed(values.get("beam_args", ()))),
        settings=Settings(**_fields(Settings, values), llm=llm, filters=filters),
        crawl_options=CrawlOptions(**_fields(CrawlOptions, values)),
    )


def settings_of(keys: Mapping[str, Any]) -> Settings:
    """Return the settings that some of `read_keys`' keys make, with no endpoint."""
    return Settings(**_fields(Settings, keys))


def llm_of(flags: Mapping[str, Any], written: Mapping[str, Any] | None = None) -> LLM | None:
    """Return the endpoint that the flags, the environment or a file's keys name, if any does."""
    values = {**(written or {}), **_environment(), **flags}
    if values.get("llm_url"):
        if "llm_url" not in {**_environment(), **flags}:
            _guard_key(values["llm_url"])
        return LLM(**_fields(LLM, values))
    # An empty URL turns off a file's endpoint, and with it the file's other keys for one.
    for key in flags if "llm_url" in values else [*flags, *(written or ())]:
        if key in options_of(LLM) and key != "llm_url":
            name = OPTIONS[key].flag if key in flags else key
            raise UsageError(f"{name} needs an endpoint: give --llm-url")
    return None


def read_keys(path: str | os.PathLike[str] | None) -> dict[str, Any]:
    """Return what a settings file says, each value checked and each path made absolute."""
    if path is None and not os.path.lexists(DEFAULT_FILE):
        return {}
    from skillmill.core.toml_files import read_toml

    path = DEFAULT_FILE if path is None else os.path.expanduser(path)
    written, place_of = read_toml(path, "the settings file")
    values = {}
    for key, value in written.items():
        try:
            values[key] = _read(key, value, path)
        except UsageError as error:
            raise UsageError(f"{place_of(key)}: {error}") from None
    return values


def _guard_key(url: str) -> None:
    """A settings file may have come with a clone, so it cannot say where the user's key goes."""
    if os.environ.get(KEY_VARIABLE, "").strip() and not _THIS_MACHINE.match(url):
        raise UsageError(
            f"the key in {KEY_VARIABLE} is not sent to an llm_url that only a settings file names: "
            "if you trust that address, give it with --llm-url or SKILLMILL_LLM_URL"
        )


def _environment() -> dict[str, str]:
    found = {key: os.environ.get(one.env) for key, one in OPTIONS.items() if one.env}
    return {key: value for key, value in found.items() if value}


def _fields(declared: type, values: Mapping[str, Any]) -> dict[str, Any]:
    fields = {}
    for key, one in options_of(declared).items():
        if key in values:
            value = values[key]
            if one.read:
                files = _listed(value or ())
                value = tuple(entry for file in files for entry in one.read(file))
            fields[one.field] = value
    return fields


def _sources(value: Any, folder: str, path: str) -> list[Listed]:
    entries = [{"location": one} if isinstance(one, str) else one for one in _listed(value)]
    if not all(isinstance(entry, dict) for entry in entries):
        raise UsageError("sources must be a list of folders, URLs and tables")
    return [Listed(entry, folder, f"{path}, source {n}") for n, entry in enumerate(entries, 1)]


def _read(key: str, value: Any, path: str) -> Any:
    folder = os.path.dirname(os.path.abspath(path))
    if key == "sources":
        return _sources(value, folder, path)
    if key == "beam_args":
        if not all(isinstance(word, str) for word in _listed(value)):
            raise UsageError("beam_args must be a list of text in quotes")
        beam_args.check_written(_listed(value))
        return _listed(value)
    if key not in OPTIONS:
        raise UsageError(_unknown(key, value))
    one = OPTIONS[key]
    values = [_checked(one, each, folder) for each in (_listed(value) if one.many else [value])]
    return values if one.many else values[0]


def _listed(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [value]


def _checked(one: Option, value: Any, folder: str) -> Any:
    # The message quotes no free text, which may hold a credential.
    if type(value) is not one.kind and (one.kind, type(value)) != (float, int):
        raise UsageError(f"{one.key} must be {'a list of ' * one.many}{_KINDS[one.kind]}")
    if problem := one.problem(value):
        raise UsageError(f"{one.key} {problem}")
    forms = (one.metavar or "").split("|")
    if not {"FILE", "DIR"} & set(forms) or value in ("", *forms) or "://" in value:
        return value
    path = os.path.abspath(os.path.join(folder, os.path.expanduser(value)))
    return value if "NAME" in forms and not os.path.exists(path) else path


def _unknown(key: str, value: Any = None) -> str:
    inner = [f"{key}_{name}" for name in value][:1] if isinstance(value, dict) else []
    if any(map(_SECRET.search, (key, *inner))):
        return f"{key} is no setting: an API key is read only from {KEY_VARIABLE}"
    if key.removesuffix("s") in ("filter", "plugin"):
        return "a settings file never names code to run: give plug-ins in Python, to build_from"
    if inner:
        return f"there is no table {key}: every key stands at the top level"
    spelt = key.lower().replace("-", "_")
    nearest = difflib.get_close_matches(spelt, [*OPTIONS, *_LISTS], 1, cutoff=0)
    return f"there is no setting {key} (is it {nearest[0]}?)"
