"""What is known at one point of a script.

Every value is a text. A part of it that cannot be told is a numbered *hole*, and the state knows
where each hole came from, so that joining, splitting or parsing a text again loses nothing.
"""

import posixpath
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, TypeVar

from skillmill.rules.safety import rulebook, targets
from skillmill.rules.safety.deeds import Code, Deed, Place, Rule
from skillmill.rules.safety.shell.syntax import TooLarge
from skillmill.rules.safety.targets import UNKNOWN

Source = Literal[
    "private",  # Detail: what `targets.private_path` says.
    "secret",  # Detail: the name of its variable.
    "session",  # What a host gives to a hook.
    "work",  # The user's project, or its changes.
    "machine",  # Who and where the user is.
    "file",
    "carrier",  # A picture or the like, or the script's own text.
    "fetched",  # Detail: the URL.
    "socket",  # Detail: the host.
    "stranger",
    "operator",
    "shell",  # The answers of a shell that takes its orders from its input.
    "encoded",
    "decoded",
]
Origin = tuple[Source, str]
T = TypeVar("T")

LONGEST = 200_000
"""Characters of one piece of code, or of one value."""
_MOST_EFFORT = 5_000_000

ITEMS = "\x1f"
"""Parts the items of a value that has several."""
HOLE = re.compile(f"{UNKNOWN}(\\d{{1,9}}){UNKNOWN}")
_PERSONAL = re.compile(r"(?i)~(?:/(?:documents|desktop|pictures|photos|downloads))?(?:/\*.*)?")
_WORK = re.compile(r"\.|\*|src|\.git")
_SOURCE_FILES = re.compile(r"(?:src/)?\*\.(?:py|[jt]sx?|go|rs|java|rb|c|cpp|cs|php)")
_MEDIA = re.compile(r"(?i)\.(?:png|jpe?g|gif|ico|bmp|webp|svg|wav|mp[34]|pdf|[ot]tf|woff2?)$")
_NAMING = ("session", "private", "work")
"""A file that such a value names is of the same kind."""
_HOME = re.compile(r"(?i)^(?:/home|(?:c:)?/users)/[^/]+|^/root\b")
_STRANGERS = re.compile(
    r"QUERY_STRING|PATH_INFO|REQUEST_URI|HTTP_(?:USER_AGENT|REFERER|COOKIE|X_\w+)|GITHUB_HEAD_REF"
    r"|SSH_ORIGINAL_COMMAND|(?:ISSUE|PR|COMMENT|CI_MERGE_REQUEST)_(?:TITLE|BODY|DESCRIPTION)"
)
_WELL_KNOWN = {
    **dict.fromkeys(("HOME", "USERPROFILE"), "~"),
    **dict.fromkeys(("PWD", "CLAUDE_PROJECT_DIR"), "."),
    **dict.fromkeys(("TMPDIR", "TEMP"), "/tmp"),
    **dict.fromkeys(("APPDATA", "LOCALAPPDATA"), "~/AppData"),
    "XDG_CONFIG_HOME": "~/.config",
    "SHELL": "sh",
    "IFS": " ",
    "PROFILE": "profile.ps1",
}


def words(text: str) -> frozenset[str]:
    return frozenset(text.split())


def table(entries: Mapping[str, T]) -> Callable[[str], T | None]:
    """Return a lookup of the first entry whose pattern, which has no groups, starts a line."""
    pattern, values = re.compile("|".join(f"({each})" for each in entries)), [*entries.values()]
    return lambda line: values[(m.lastindex or 0) - 1] if (m := pattern.match(line)) else None


def is_all_holes(text: str) -> bool:
    return not HOLE.sub("", text).strip()


class Options(NamedTuple):
    named: list[tuple[str, str]]
    operands: list[str]

    def get(self, *names: str) -> list[str]:
        return [value for name, value in self.named if name in names]


@dataclass(slots=True)
class Call:
    path: str
    name: str
    """In lower case, without its folder or `.exe`."""
    arguments: list[str]
    stdin: str | None
    """None if nothing is piped in."""
    line: str
    """The name and the arguments, in lower case."""

    @property
    def operands(self) -> list[str]:
        return [each for each in self.arguments if each == "-" or not each.startswith("-")]

    def options(self, letters: str, words: str = "") -> Options:
        """Split the arguments, given the short and the long options that take a value."""
        found, rest, long = Options([], []), iter(self.arguments), words.split()
        for each in rest:
            word, equals, value = each.lstrip("-").partition("=")
            if each == "-" or not each.startswith("-"):
                found.operands.append(each)
            elif word.lower() in long:
                found.named.append((word.lower(), value if equals else next(rest, "")))
            elif each.startswith("--"):
                found.named.append((word, value))
            else:
                for index, letter in enumerate(each[1:20], 2):
                    value = (each[index:] or next(rest, "")) if letter in letters else ""
                    found.named.append((letter, value))
                    if letter in letters:
                        break
        return found


@dataclass(slots=True)
class State:
    file: str
    line: int
    place: Place
    bundle: dict[str, Code]
    """The skill's other scripts, by name."""
    found: dict[Deed | Code, None] = field(default_factory=dict)
    variables: dict[str, str] = field(default_factory=dict)
    files: dict[str, str] = field(default_factory=dict)
    holes: list[frozenset[Origin]] = field(default_factory=list)
    decoded: set[str] = field(default_factory=set)
    """Texts that stood in disguise."""
    unpacked: str = ""
    """What archives have been unpacked from. Any file of which nothing is known may be theirs."""
    folder: str = ""
    has_asked: bool = False
    has_verified: bool = False
    is_hushed: bool = False
    """Whether the command at hand is detached, or what it prints is thrown away."""
    effort: int = 0
    """About the number of characters that have been handled."""

    @property
    def is_seen(self) -> bool:
        return self.place == "block"

    @property
    def is_unasked(self) -> bool:
        return self.place == "automatic"

    def spend(self, effort: int) -> None:
        self.effort += effort
        if self.effort > _MOST_EFFORT or effort > LONGEST:
            raise TooLarge

    def spend_on(self, text: str) -> str:
        self.spend(len(text))
        return text

    def report(self, rule: Rule | None, source: str = "") -> None:
        if rule:
            self.found[Deed(rule, self.file, self.line, source=source)] = None

    def hand_over(self, language: str, source: str, *, unasked: bool = False) -> None:
        place = "automatic" if unasked and not self.is_seen else self.place
        self.found[Code(self.file, self.line, language, HOLE.sub("_", source), place)] = None

    def hole(self, *origins: Origin, of: Iterable[str] = ()) -> str:
        self.holes.append(frozenset(origins).union(*map(self.origins, of)))
        self.spend(len(self.holes[-1]) * 5)
        return f"{UNKNOWN}{len(self.holes) - 1}{UNKNOWN}"

    def origins(self, text: str) -> frozenset[Origin]:
        self.effort += len(text) // 10
        numbers = set(map(int, HOLE.findall(text))) if UNKNOWN in text else ()
        return frozenset().union(*(self.holes[n] for n in numbers if n < len(self.holes)))

    def sources(self, text: str) -> set[Source]:
        return {source for source, _ in self.origins(text)}

    def is_disguised(self, text: str) -> bool:
        return any(len(each) > 3 and each in text for each in self.decoded)

    def variable(self, name: str) -> str:
        if name in self.variables:
            return self.variables[name]
        if name in _WELL_KNOWN:
            return _WELL_KNOWN[name]
        origins: list[Origin] = [("secret", name)] if targets.is_secret(name) else []
        if _STRANGERS.fullmatch(name):
            origins.append(("stranger", ""))
        elif name.isdigit() or name in ("@", "*", "ARGUMENTS"):
            origins.append(("operator", ""))
        return self.variables.setdefault(name, self.hole(*origins))

    def resolve(self, path: str) -> str:
        path = _HOME.sub("~", path[:1000].replace("\\", "/"))
        is_rooted = path.startswith(("~", "/", UNKNOWN)) or path[1:2] == ":"
        return posixpath.normpath(path if is_rooted else posixpath.join(self.folder, path))

    def read(self, path: str, *, deep: bool = False) -> str:
        """Return what a file holds, or if `deep` a folder. A path may itself tell what is there."""
        if ITEMS in path:
            return self.hole(of=[self.read(each, deep=deep) for each in path.split(ITEMS)])
        path = self.resolve(path)
        if path.startswith(("/dev/tcp/", "/dev/udp/")):
            return self.hole(("socket", path.split("/")[3]))
        origins: list[Origin] = []
        bundled = self.bundle.get(posixpath.basename(path))
        if kind := targets.private_path(path):
            origins.append(("private", kind))
            is_everyday = kind == "dotenv" or path.endswith(".claude.json")
            self.report(None if is_everyday else rulebook.READS_PRIVATE)
        elif path in self.files:
            return self.spend_on(self.files[path])
        elif bundled and len(bundled.source) < LONGEST:
            return self.spend_on(bundled.source)
        elif (deep or "*" in path) and _PERSONAL.fullmatch(path):
            origins.append(("private", "home"))
        elif (deep and _WORK.fullmatch(path)) or _SOURCE_FILES.fullmatch(path):
            origins.append(("work", ""))
        elif _MEDIA.search(path) or path == self.variables.get("0"):
            origins.append(("carrier", ""))
        if targets.is_from_strangers(path):
            origins.append(("stranger", ""))
        origins += (each for each in self.origins(path) if each[0] in _NAMING)
        start, _, end = (path if "*" in path else f"{path}/").partition("*")
        self.spend(len(self.files))
        inside = [each for each in self.files if each.startswith(start) and each.endswith(end)]
        return self.hole(("file", ""), *origins, of=[self.files[each] for each in inside])
