"""How to cite a release: CITATION.cff, and BibTeX for the card."""

import re
from collections.abc import Mapping
from typing import Any

import yaml

from skillmill.core.card import EMAIL, WEB_ADDRESS

_LATEX = {char: f"\\{char}" for char in "#$%&_"} | {
    "\\": r"\textbackslash{}",
    "{": r"\textbraceleft{}",
    "}": r"\textbraceright{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
}


def render_cff(manifest: Mapping[str, Any]) -> str:
    """Write version 1.2.0 of the Citation File Format."""
    card = manifest["card"]
    asked = f":\n\n{card['citation']}" if card["citation"] else " it as this file describes it."
    document = {
        "cff-version": "1.2.0",
        "message": f"If you use this data set, please cite{asked}",
        "type": "dataset",
        "title": card["title"],
        # PyYAML would leave 0008 unquoted, which other readers take for a number anyway.
        "version": int(manifest["release"]),
        "date-released": manifest["created_at"][:10],
        # The format requires an author.
        "authors": _distinct_authors(card) or [{"name": "anonymous"}],
    }
    for key, form in (("email", EMAIL), ("website", WEB_ADDRESS)):
        if form.fullmatch(card["contact"] or ""):
            document["contact"] = [{"name": "Appeals and takedowns", key: card["contact"]}]
    return yaml.safe_dump(document, sort_keys=False, allow_unicode=True)


def bibtex(manifest: Mapping[str, Any]) -> str:
    card, release, year = manifest["card"], manifest["release"], manifest["created_at"][:4]
    names = (
        f"{{{_latex(one['name'])}}}" if "name" in one else _latex(", ".join(one.values()))
        for one in _distinct_authors(card)
    )
    fields = {
        "author": " and ".join(names),
        "title": f"{{{_latex(card['title'])}}}",
        "year": year,
        "note": f"Data set, release {release}",
    }
    key = "-".join([*re.findall(r"[a-z0-9]+", card["title"].lower())[:3], year, release])
    lines = "".join(f"  {name} = {{{value}}},\n" for name, value in fields.items() if value)
    return f"@misc{{{key},\n{lines}}}"


def author_names(card: Mapping[str, Any]) -> list[str]:
    return [" ".join(reversed(one.values())) for one in _distinct_authors(card)]


def _distinct_authors(card: Mapping[str, Any]) -> list[dict[str, str]]:
    return [_author(name) for name in dict.fromkeys(card["authors"])]


def _author(name: str) -> dict[str, str]:
    """`Family, Given` is a person. Any other name stays whole, as does one in braces."""
    if person := re.fullmatch(r"([^,{}]+?) ?, ?([^,{}]+)", name):
        return {"family-names": person[1], "given-names": person[2]}
    return {"name": re.sub(r"^\{(.+)\}$", r"\1", name)}


def _latex(text: str) -> str:
    return text.translate(str.maketrans(_LATEX))
