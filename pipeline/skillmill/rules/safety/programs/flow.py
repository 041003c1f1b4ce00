"""What the programs of one skill do together."""

import ast
import functools
import posixpath
import re
from collections.abc import Iterator, Sequence

from skillmill.rules.safety import rulebook
from skillmill.rules.safety.deeds import Code, Deed
from skillmill.rules.safety.programs import chains, syntax, trees, words
from skillmill.rules.safety.programs.walk import TooLong, Walk

LANGUAGES = trees.LANGUAGES | {"perl", "other"}
LARGEST = 300_000
"""The most characters of a skill that are parsed, not counting short programs."""
_SMALL = 6000
"""A module so short is read even without a word of note, for the constants that it may hold."""
_MOST_HELPERS = 30
_IMPORT = re.compile(r"(?:from|import|require)\b[ (]*['\"]?([\w./-]+)(?: import \(?([\w, ]+))?")
_UNPARSED = re.compile(
    r"(?i)\.(?:p[lm]|cgi|rs|java|kts?|scala|groovy|gradle|cs|c|cc|cpp|m|swift|lua|r|jl|dart|exs?"
    r"|vb[as]?|bas|applescript|ahk|tcl|nim|zig|ino|pde|tf|hcl|sql|mm|cxx|csx|fsx?|hs|ml|clj|erl|cr|awk)$"
)
_SUFFIX = re.compile(r"(?:/__init__|/index)?\.(?:py|[cm]?[jt]sx?)$")


def examine(codes: Sequence[Code]) -> Iterator[Deed | Code]:
    """Yield their deeds, and the commands and code that they run from strings."""
    kinds = {code: words.kinds(code) for code in codes if code.language in trees.LANGUAGES}
    if words.leads(frozenset().union(*kinds.values())):
        yield from _follow(kinds)
    for code in codes:
        is_script = code.language == "perl" or code.source.startswith("#!")
        is_program = is_script or _UNPARSED.search(code.file)
        if is_program and code.place != "block" and code not in kinds:
            yield from chains.examine(code)


def _follow(kinds: dict[Code, frozenset[str]]) -> Iterator[Deed | Code]:
    modules: dict[str, list[Code]] = {}
    for code in kinds:
        if code.place == "script" and code.line == 1 and (kinds[code] or len(code.source) < _SMALL):
            modules.setdefault(_stem(code.file), []).append(code)
    imports = {code: _imports(code, modules) if len(modules) > 1 else [] for code in kinds}
    left = LARGEST
    for code in sorted(kinds, key=lambda each: ("grave" not in kinds[each], len(each.source))):
        helpers = _reached(code, imports)
        if not _is_root(kinds[code], [kinds[each] for each in helpers]):
            continue
        size = sum(len(each.source) for each in (code, *helpers))
        if size > left:
            helpers, size = (), len(code.source)
        if is_read := size <= max(left, _SMALL):
            left -= size
            found, is_read = _read(code, helpers, size)
            yield from found
        if not is_read and "grave" in kinds[code]:
            yield Deed(rulebook.TOO_LARGE, code.file, code.line)


def _is_root(own: frozenset[str], theirs: Sequence[frozenset[str]]) -> bool:
    """Say whether a program has a lead of its own, or makes one by joining its helpers."""
    together = words.leads(own.union(*theirs) - {"short"})
    return bool(words.leads(own) or together.difference(*map(words.leads, theirs)))


def _stem(path: str) -> str:
    return posixpath.basename(_SUFFIX.sub("", path)).rpartition(".")[2]


def _nearest(importer: Code, candidates: Sequence[Code]) -> Code | None:
    is_python = importer.language == "python"
    kin = (each for each in candidates if (each.language == "python") == is_python)
    return max(
        (each for each in kin if each != importer),
        key=lambda each: len(posixpath.commonprefix([each.file, importer.file])),
        default=None,
    )


def _imports(code: Code, modules: dict[str, list[Code]]) -> list[Code]:
    names = (name for match in _IMPORT.findall(code.source) for name in ",".join(match).split(","))
    stems = dict.fromkeys(_stem(name.strip().partition(" ")[0]) for name in names)
    return list(filter(None, (_nearest(code, modules[stem]) for stem in stems if stem in modules)))


def _reached(code: Code, imports: dict[Code, list[Code]]) -> tuple[Code, ...]:
    reached = [code]
    for each in reached:
        reached += [other for other in imports[each] if other not in reached]
        del reached[_MOST_HELPERS + 1 :]
    return tuple(reached[1:])


@functools.lru_cache(maxsize=512)
def _read(code: Code, helpers: tuple[Code, ...], size: int) -> tuple[tuple[Deed | Code, ...], bool]:
    """Return what was found, and whether the whole program was read."""

    def find(importer: Code, name: str) -> tuple[Code, ast.AST] | None:
        is_own = importer.language == "python" or name.startswith(".")
        found = _nearest(importer, [each for each in helpers if _stem(each.file) == _stem(name)])
        return (found, trees.parse(found.language, found.source)) if found and is_own else None

    walk = Walk(code, syntax.READERS, find, size)
    try:
        walk.run(code, trees.parse(code.language, code.source))
    except (TooLong, RecursionError, MemoryError):
        return tuple(walk.record.found), False
    return tuple(walk.record.found), True
