"""From a SKILL.md's bytes to its fields, and from a skill's folder to a `Skill`."""

import unicodedata
from collections.abc import Callable

from skillmill.core.records import Drop, Folder, digest
from skillmill.core.skill import Document, Skill
from skillmill.core.text import identify, unix_line_ends
from skillmill.rules.parse.codes import Reason, Rejection, Repair
from skillmill.rules.parse.fences import split
from skillmill.rules.parse.fields import license_of, spec_issues, tags_of, text_of, tools_of
from skillmill.rules.parse.front_matter import read_fields

MAX_FILE_BYTES = 1024 * 1024


def parse_document(data: bytes, path: str, repo: str) -> Document:
    """Read the SKILL.md at `path` in `repo`. Whatever the bytes, only `Rejection` is raised."""
    if len(data) > MAX_FILE_BYTES:
        raise Rejection(Reason.FILE_TOO_LARGE, f"the file is over {MAX_FILE_BYTES:,} bytes")
    repairs: set[Repair] = set()
    parts = split(_decode(data, repairs), repairs)
    fields = read_fields(parts.front_matter, parts.first_line, repairs)

    description = text_of(fields.get("description"))
    if not description:
        state = "is empty" if "description" in fields else "is missing"
        raise Rejection(Reason.MISSING_DESCRIPTION, f"the description {state}")
    if not isinstance(fields["description"], str):
        repairs.add(Repair.VALUE_AS_TEXT)

    *_, folder, file_name = f"{repo.rstrip('/')}/{path}".split("/")
    folder = folder.removesuffix(".skill").removesuffix(".zip")
    stated = fields.get("name")
    name = " ".join(stated.split()) if isinstance(stated, str) else ""
    if not text_of(name) and name != folder:
        name = folder.encode("utf-8", "replace").decode()
        repairs.add(Repair.NAME_FROM_FOLDER)
    issues = spec_issues(fields, file_name, folder, repairs)

    metadata = fields.get("metadata")
    tags = tags_of(
        fields.get("tags") or (metadata.get("tags") if isinstance(metadata, dict) else "")
    )
    tools = tools_of(fields.get("allowed-tools"))
    lists = {"tags": tags_of(fields.get("tags")), "allowed-tools": tools}
    return Document(
        name=name,
        description=description,
        body=parts.body,
        front_matter={key: lists.get(key, value) for key, value in fields.items()},
        license_field=license_of(fields),
        tags=tuple(tags),
        allowed_tools=tuple(tools),
        repairs=tuple(repair.value for repair in Repair if repair in repairs),
        spec_issues=tuple(issue.value for issue in issues),
    )


def _decode(data: bytes, repairs: set[Repair]) -> str:
    """Return the text with Unix line ends, noting what had to be mended."""
    found = identify(data)
    if found is None:
        _refuse_nul(data)
        detail = "the file is not UTF-8, and its encoding cannot be told"
        raise Rejection(Reason.UNKNOWN_ENCODING, detail)
    text = str(found).lstrip("\ufeff")
    _refuse_nul(text.encode())
    if found.encoding != "utf_8":
        repairs.add(Repair.ENCODING)
    if found.bom:
        repairs.add(Repair.BYTE_ORDER_MARK)
    if "\r" in text:
        repairs.add(Repair.LINE_ENDS)
    return unix_line_ends(text)


def _refuse_nul(data: bytes) -> None:
    if (at := data.find(0)) >= 0:
        line = data.count(b"\n", 0, at) + 1
        raise Rejection(Reason.BINARY_FILE, f"NUL byte on line {line}: a binary or damaged file")


def parse_skill(folder: Folder, repo: str, load: Callable[[str], bytes]) -> Skill | Drop:
    """Read a skill, or say why that cannot be done. `load` gives a file's bytes by SHA-256."""
    if folder.refusal:
        return Drop(*folder.refusal)
    main = folder.files[0]
    if not main.sha256:
        return Drop("unreadable", str(main.problem))
    try:
        document = parse_document(load(main.sha256), folder.path, repo)
    except Rejection as rejection:
        return Drop(rejection.reason.value, rejection.detail)
    return Skill(**vars(document), path=folder.path, files=folder.files, load=load)


def body_hash(body: str) -> str:
    """Hash a body without its line endings, blank lines, trailing spaces or Unicode form.

    Indentation, case, digits and punctuation all count, since in code they carry meaning.
    """
    lines = map(str.rstrip, unicodedata.normalize("NFC", body).splitlines())
    return digest("\n".join(filter(None, lines)))
