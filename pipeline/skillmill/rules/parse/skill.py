"""The exact tier: a hash of a body that ignores only what editors and checkouts change."""

import unicodedata

from skillmill.core.records import digest


def fingerprint(body: str) -> str:
    """Hash a body without its line endings, blank lines, trailing spaces or Unicode form.

    Indentation, case, digits and punctuation all count, since in code they carry meaning.
    """
    lines = map(str.rstrip, unicodedata.normalize("NFC", body).splitlines())
    return digest("\n".join(filter(None, lines)))
