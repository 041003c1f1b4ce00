"""Whom to credit for each released skill, as plain text that is written a part at a time."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

import polars as pl

from skillmill.core.text import one_line
from skillmill.sources import addresses
from skillmill.stages.emit.draft import Draft
from skillmill.warehouse import journal
from skillmill.warehouse.layout import Layout

_HEADING = """\
Each skill is the work of its authors, and stays under its own licence.
The table `license_texts` has the licences and notices in full."""


def upstream_urls(layout: Layout, skills: pl.DataFrame) -> pl.Series:
    origins = journal.read_urls(layout)
    urls = [
        origins[repo] and addresses.page_of(origins[repo], commit, path)
        for repo, commit, path in skills["repo", "commit", "path"].iter_rows()
    ]
    return pl.Series(urls, dtype=pl.String)


def write(
    draft: Draft, part: int, skills: pl.DataFrame, texts: Iterable[Mapping[str, Any]]
) -> None:
    """`texts` are these skills' rows of `license_texts`."""
    if skills.is_empty():
        return
    holders: dict[str, list[str]] = defaultdict(list)
    for text in texts:
        holders[text["skill_id"]] += text["copyrights"]
    credited = defaultdict(list)
    columns = ("skill_id", "name", "repo", "path", "url", "license", "modified")
    for skill in skills.select(columns).iter_rows(named=True):
        lines = dict.fromkeys(holders[skill["skill_id"]]) or ["No copyright line was found."]
        source = f"From {skill['repo']}, under {skill['license'] or 'no identified licence'}"
        credited[source, *lines].append(skill)
    blocks = (
        "\n".join([*map(one_line, credit), *map(_entry, listed)])
        for credit, listed in credited.items()
    )
    content = "\n\n".join([_HEADING, *blocks]) + "\n"
    draft.write_file(f"attribution/part-{part:05}.txt", content.encode())


def _entry(skill: Mapping[str, Any]) -> str:
    facts = skill["skill_id"], skill["name"], skill["url"] or skill["path"]
    changed = "  (modified: personal data was redacted)" if skill["modified"] else ""
    return "".join(f"  {one_line(fact)}" for fact in facts) + changed
