"""Which files may state a licence, and of which folder, going by their names alone."""

import functools
import re

# What may follow the last dot, if it is not part of a version (`LICENSE-2.0`): a format of prose,
# a licence's short name (`LICENSE.MIT`, `COPYING.LESSER`) or a language (`LICENSE.zh-CN`).
_PROSE = "txt|text|md|markdown|mdx|rst|adoc|asciidoc|org|html?|rtf|pdf|docx?"
_SHORT_NAMES = (
    "mit|apache|bsd|isc|[al]?gpl|mpl|epl|cc0?|ofl|zlib|lesser|lib|code|docs|content|commercial"
    "|proprietary|enterprise|ee|third.?party|upstream|original"
)
_LANGUAGES = "en|zh|cn|ja|jp|ko|de|fr|es|pt|ru|it"
_ENDING = re.compile(
    rf"{_PROSE}|\d.*|(?:{_SHORT_NAMES})(?:v?[-_\d].*)?|(?:{_LANGUAGES})(?:[-_][a-z]{{2,4}})?"
)
_FORMATS = {"bash", "dart", "ipynb", "java", "jinja", "jpeg", "json", "swift", "toml", "yaml"}
_LICENSE = re.compile(r"(?:^|[-_. ])(?:(?:un)?licen[cs]es?|copying|eula)(?:$|[-_. \d])|^copyright$")
# The REUSE specification's folder, and the name under which fonts carry their licence.
_BY_CONVENTION = re.compile(
    r"(?:^|/)LICEN[CS]ES/(?:[^/]+\.(?:txt|md)|[\w+-]+(?:\.\d[\w+-]*)*)$|(?:^|[-/])OFL\.txt$"
)
_PAGE = re.compile(
    r"(?:^|/)(?:[Ll]icen[cs]es|(?:ref(?:erence)?|doc|guide|resource|example|template|rule|topic)s?/"
    r"(?:[^/]+/)*[A-Z]?[^A-Z/]+)\.(?:mdx?|markdown|rst|html?)$"
)
_NOTICE = re.compile(r"(?:third[-_ ]?party[-_ ]?)?notices?(?:\.[-_\w]+)?")
# The other words that a licence file's name is made of. `license-audit.md` is an article.
_QUALIFIER = re.compile(
    rf"(?:un)?licen[cs]es?|copying|copyright|eula|(?:{_SHORT_NAMES}|{_LANGUAGES}|v|)\d*(?:v\d)?"
    "|by|nc|nd|sa|clause|or|later|only|third|party|hans|hant|tw|br|agreement|terms|data|assets"
    "|fonts?|skills?|model|software|documentation|busl|bsl|fsl|sspl|elastic|polyform|boost"
)
_README = re.compile(
    rf"read_?me(?:[-_.](?:{_LANGUAGES})(?:[-_][a-z]{{2,4}})?)?(?:\.(?:md|markdown|mdx|rst|txt|adoc))?"
)
# Folders whose files speak for the folder above them.
_LICENSE_FOLDER = re.compile(r"(?<![^/])(?:LICEN[CS]ES|\.github)/$")
_MANIFEST_FOLDER = re.compile(r"(?<![^/])(?:\.(?:[a-z]+-)?plugin|\.github/plugin)/$")
# Every path that may state a licence has one of these, and few others do.
_HINT = re.compile(r"licen|copy|notice|eula|ofl\.txt|read_?me|\.json")


def covered_folder(path: str) -> str | None:
    """Return the folder, as a prefix, whose licence a file may state. None for other files."""
    if not _HINT.search(path.lower()):
        return None
    folder = path[: path.rfind("/") + 1]
    if is_manifest(path):
        return _MANIFEST_FOLDER.sub("", folder)
    if is_legal_file(path) or is_readme(path):
        return _LICENSE_FOLDER.sub("", folder)
    return None


def is_readme(path: str) -> bool:
    """True of `README.md`, and of its translations, such as `README.zh-CN.md`."""
    return bool(_README.fullmatch(path.rpartition("/")[2].lower()))


def is_manifest(path: str) -> bool:
    return path.rpartition("/")[2] in ("plugin.json", "package.json", "marketplace.json")


def is_legal_file(path: str) -> bool:
    """Whether a file is a licence or a NOTICE file."""
    return is_license_file(path) or is_notice_file(path)


@functools.lru_cache(maxsize=4096)
def is_license_file(path: str) -> bool:
    """True of `LICENSE`, `COPYING.txt` or `MIT-LICENSE`, not of `license.py` or an article."""
    if _BY_CONVENTION.search(path) and not is_readme(path):
        return True
    stem = _stem(path)
    if stem is None or not _LICENSE.search(stem):
        return False
    # Capitals are the convention for legal files, so there any qualifier will do: `LICENSE-ACME`.
    if re.search("LICEN[CS]E|COPYING", path.rpartition("/")[2]):
        return True
    return all(_QUALIFIER.fullmatch(word) for word in re.split("[-_. ]+", stem))


def is_notice_file(path: str) -> bool:
    stem = _stem(path)
    return stem is not None and bool(_NOTICE.fullmatch(stem))


def may_be_page(path: str) -> bool:
    """Whether a licence file's name and place would suit reading matter: `docs/licenses.md`."""
    return bool(_PAGE.search(path))


def is_font_license(path: str) -> bool:
    return bool(re.search(r"(?<![a-z])(?:ofl|fonts?)(?![a-z])", path.rpartition("/")[2], re.I))


def is_third_party(path: str) -> bool:
    """Whether a licence file says by its name that it is about other people's work."""
    return bool(re.search("(?:third|3rd).?party", path.rpartition("/")[2], re.I))


def _stem(path: str) -> str | None:
    """Return a name in lower case and without its format, or None for code, data and the like."""
    name = path.rpartition("/")[2].lower()
    if not any(word in name for word in ("licen", "copy", "notice", "eula")):
        return None
    stem, dot, ending = name.rpartition(".")
    if not dot:
        return name
    # After capitals, an ending that is no known format is someone's name: `LICENSE.acme`.
    named = re.search(r"(?:^|/)(?:LICEN[CS]E|COPYING)\.\w{4,}$", path) and ending not in _FORMATS
    if not named and not _ENDING.fullmatch(ending):
        return None
    return stem if re.fullmatch(_PROSE, ending) else name
