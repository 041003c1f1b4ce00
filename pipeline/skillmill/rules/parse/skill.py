"""From a skill's folder as it was found to a `Skill`, and the hash by which bodies are equal."""

import unicodedata
from collections.abc import Callable

from skillmill.core.records import Drop, Folder, digest
from skillmill.core.skill import Skill
from skillmill.rules.parse.codes import Rejection
from skillmill.rules.parse.document import parse_document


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
