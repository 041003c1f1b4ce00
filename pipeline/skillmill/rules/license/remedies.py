"""What would settle the licence of a skill that is withheld."""

from collections.abc import Mapping, Sequence
from typing import Any

_OVERRIDE = "state its licence with `skillmill rule --license`"
# By words of the finding. The first that fits is given.
_UNRESOLVED = {
    "which is not there": "add the file that {place} points to, or take the pointer out",
    "could not be read": "make {place} a plain file that can be read",
    "unknown encoding": "save {place} as UTF-8",
    "is binary": "save {place} as UTF-8 text",
    "not valid JSON": "mend {place}",
    "is empty": "put the licence's text in {place}",
    "alters ": "restore the licence's own wording in {place}",
    "adds ": "take the added words out of {place}",
}


def remedy(reason: str | None, tier: str, pieces: Sequence[Mapping[str, Any]]) -> str | None:
    """Say what a skill's author, or whoever builds, could do about its evidence."""
    if reason == "no_license":
        if any(piece["kind"] == "readme" and piece["license"] for piece in pieces):
            return "build without --no-readme-licenses, or have its author add a LICENSE file"
        if tier == "agent":
            return f"an agent wrote it, so put a LICENSE file in its library; or {_OVERRIDE}"
        if tier == "aggregator":
            return f"build the repository that it was copied from, or {_OVERRIDE}"
        return f"its author can add a LICENSE file or a `license` field; or {_OVERRIDE}"
    if reason == "license_denied":
        return "build without the --deny-license that names its licence"
    if reason == "restricted_origin":
        return f"settle the licence of its origin; or, if this copy has its own right, {_OVERRIDE}"
    status = {"license_restricted": "restricted", "license_unresolved": "unresolved"}.get(
        reason or ""
    )
    if status is None:
        return None
    piece = next((piece for piece in pieces if piece["status"] == status), None)
    if piece is None:
        return f"its author can add a licence's text; or {_OVERRIDE}"
    place = piece["path"] or f"the {piece['kind']}"
    if status == "unresolved":
        found = (cure for words, cure in _UNRESOLVED.items() if words in (piece["note"] or ""))
        cure = next(found, "state one licence in {place}, by its SPDX id or its whole text")
        return f"its author can {cure.format(place=place)}; or {_OVERRIDE}"
    if "LicenseRef-" in piece["license"]:
        return f"its author can lift the restriction in {place}; or, with permission, {_OVERRIDE}"
    return f"its author can change {place}; or accept {piece['license']} with --allow-license"
