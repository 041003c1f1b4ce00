"""What is said of a skill's licence outside its field and the licence files."""

import functools
import posixpath
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Literal, NamedTuple

from skillmill.core.legal_files import covered_folder, is_legal_file, is_manifest, is_readme
from skillmill.core.records import File
from skillmill.core.text import decode
from skillmill.rules.license import expressions, markers, wording
from skillmill.rules.license.fields import MAX_CHARS, Reading, is_evidence, read_declaration
from skillmill.rules.license.files import read_file
from skillmill.rules.license.grants import grant
from skillmill.rules.license.passages import after_label, passages
from skillmill.rules.license.restrictions import Restriction, restrictions
from skillmill.rules.license.subjects import is_named

Force = Literal["covers", "part", "borrowed", "fallback", "echo", "named", "skills", "work"]
"""One that `covers` the skill is enough to license it. A `fallback` counts where nothing does, and
an `echo` beside a fallback. One on a `part` must be allowed, and covers the skill as a last resort,
which one on a `borrowed` part never does. The rest are restrictions: on this skill by name, on the
skills, or on the whole work."""

Load = Callable[[str], bytes]

_MEDIA = re.compile(r"(?i)\.(?:png|jpe?g|gif|webp|ico|[ot]tf|woff2?|mp[34]|wav|pdf|zip|gz|\w{3}x)$")
_BORROWED = re.compile(
    r"(?i)(?:^|/)(?:_?vendor\w*|(?:third|3rd).?party|external|deps|libs?|fonts?|assets)/|\.min\."
)
_LINK = 0o120000
MAX_PROSE = 60_000


class Statement(NamedTuple):
    kind: Literal["manifest", "tag", "readme", "body"]
    force: Force
    path: str
    """Within the repository."""
    sha256: str | None
    height: int
    """How many folders above the skill's own it stands."""
    quote: str | None
    license: str | None = None
    doubt: str | None = None
    pointers: Sequence[str] = ()


class Placed(NamedTuple):
    """A file that speaks for the skill's folder or one above it."""

    path: str
    file: File
    height: int


def statements(
    path: str, files: Sequence[File], placed: Sequence[Placed], load: Load
) -> list[Statement]:
    """Read the skill at `path`, its `files`, and the manifests and READMEs among `placed`."""
    markets = [one for one in placed if posixpath.basename(one.path) == "marketplace.json"]
    readmes = [one for one in placed if is_readme(one.path) and one.file.mode != _LINK]
    body = [Placed(path, files[0], 0)] if files[0].sha256 else []
    return [
        *_manifests([one for one in placed if is_manifest(one.path) and one not in markets], load),
        *(one for market in markets for one in _listing(path, market, load)),
        *_tags(posixpath.dirname(path), files, load),
        *_prose(path, files, body + readmes, load),
    ]


def _manifests(manifests: Sequence[Placed], load: Load) -> Iterator[Statement]:
    """The nearest that state a licence. A package among a skill's scripts hides no plugin's."""
    nearest: dict[str, int] = {}
    for path, file, height in sorted(manifests, key=lambda one: (one.height, one.path)):
        name = posixpath.basename(path)
        if min(nearest.get(name, height), nearest.get("plugin.json", height)) < height:
            continue
        field, doubt = _manifest(file, load)
        if field or doubt:
            nearest[name] = height
            yield _declared("manifest", "covers", Placed(path, file, height), field, doubt)


@functools.lru_cache(maxsize=256)
def _manifest(file: File, load: Load) -> tuple[str | None, str | None]:
    if file.sha256 is None:
        return None, f"could not be read ({file.problem})"
    try:
        field = markers.manifest_license(load(file.sha256))
    except ValueError as error:
        return None, str(error)
    return field[: MAX_CHARS + 1] if field and is_evidence(field) else None, None


def _listing(path: str, market: Placed, load: Load) -> Iterator[Statement]:
    """A marketplace's entry may restrict its plugin. It grants nothing, as it may be a copy's."""
    base = covered_folder(market.path) or ""
    for folder, field in _plugins(market.file, load).items():
        if "../" not in base and (folder == "." or path.startswith(f"{base}{folder}/")):
            said = _declared("manifest", "work", market, field[: MAX_CHARS + 1])
            if said.license and not expressions.is_permissive(said.license):
                yield said._replace(force="work" if folder == "." else "named")


@functools.lru_cache(maxsize=64)
def _plugins(file: File, load: Load) -> dict[str, str]:
    try:
        return markers.plugin_licenses(load(file.sha256)) if file.sha256 else {}
    except ValueError:
        return {}


def _tags(home: str, files: Sequence[File], load: Load) -> Iterator[Statement]:
    """One for each distinct tag."""
    seen = set()
    for file in files:
        if file.sha256 is None or _MEDIA.search(file.path) or is_legal_file(file.path):
            continue
        force: Force = "borrowed" if _BORROWED.search(file.path) else "part"
        if file.path.removesuffix(".license") == files[0].path:
            force = "covers"
        for tag in markers.spdx_tags(file.path, load(file.sha256)):
            if (tag, force) not in seen and is_evidence(tag):
                seen.add((tag, force))
                yield _declared("tag", force, Placed(posixpath.join(home, file.path), file, 0), tag)


def _declared(
    kind: Literal["manifest", "tag"],
    force: Force,
    at: Placed,
    text: str | None,
    doubt: str | None = None,
) -> Statement:
    reading = read_declaration(text) if text else Reading(doubt=doubt)
    said = (text and wording.quote(text), reading.license, reading.doubt, reading.pointers)
    return Statement(kind, force, at.path, at.file.sha256, at.height, *said)


def _prose(
    path: str, files: Sequence[File], documents: Sequence[Placed], load: Load
) -> Iterator[Statement]:
    bundle = [file.path for file in files[1:]]
    granted_at = None
    for where, file, height in sorted(documents, key=lambda one: (one.height, one.path)):
        readme = where != path
        blank = Statement("readme" if readme else "body", "work", where, file.sha256, height, None)
        try:
            limits, granted, quote = _document(file, readme, load)
        except ValueError as error:
            yield blank._replace(doubt=str(error))  # It may hold a restriction.
            continue
        unseen = (covered_folder(where) or "").count("../")
        for limit in limits:
            names = limit.subject.names
            if not names or is_named(names, path, bundle, unseen):
                force: Force = "skills" if limit.subject.kind == "skills" else "work"
                said = blank._replace(quote=limit.quote, license=limit.license)
                yield said._replace(force="named" if names else force)
        if granted is None:
            continue
        said = blank._replace(
            quote=quote, license=granted.license, doubt=granted.doubt, pointers=granted.pointers
        )
        if not readme and granted.license:
            yield said._replace(force="echo")
        elif readme and granted_at in (None, height):
            granted_at = height
            yield said._replace(force="fallback")


@functools.lru_cache(maxsize=256)
def _document(
    file: File, readme: bool, load: Load
) -> tuple[list[Restriction], Reading | None, str]:
    """Return a document's restrictions, and its licence section as read and as written."""
    if file.sha256 is None:
        raise ValueError(f"could not be read ({file.problem})")
    text = decode(load(file.sha256))
    if text is None:
        raise ValueError("is in an unknown encoding")
    found, room = [], MAX_PROSE
    for passage in passages(text):
        if (room := room - max(len(passage.text), 20)) < 0:
            raise ValueError(f"has more than {MAX_PROSE:,} characters about licences")
        found.append(passage)
    if not found:
        return [], None, ""
    limits: dict[object, Restriction] = {}
    for limit in restrictions(found, readme=readme):
        limits.setdefault((limit.license, limit.subject), limit)
    section = "\n\n".join(one.text for one in found if one.section == "license")
    label = next((one.text for one in found if after_label(one.text)), "")
    granted = grant(found, text)
    if granted and granted.doubt and "hereby" in section:
        # The whole text of a common licence. ScanCode is not asked about the others.
        whole = read_file(section.encode(), lambda *_: ())
        granted = granted if whole.doubt or whole.restriction else whole
    return list(limits.values()), granted, wording.quote(section or label)
