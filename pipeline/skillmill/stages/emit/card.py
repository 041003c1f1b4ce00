"""What a stranger reads first in a release: the dataset card."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import yaml

from skillmill.core.card import EMAIL, WEB_ADDRESS
from skillmill.core.rubric import BEYOND_CODE, FLAGS
from skillmill.core.text import one_line
from skillmill.stages.emit import citation
from skillmill.warehouse import caveats
from skillmill.warehouse.tables import Table, tables

_MARKUP = re.compile(r"[\\`*\[\]<>|&~$!#@{}]|:(?=/)|(?<=www)\.|(?<![^\W_])_|_(?![^\W_])")
_SIZES = ("n<1K", "1K<n<10K", "10K<n<100K", "100K<n<1M", "1M<n<10M")

_NOT_FOR_REDISTRIBUTION = """\
> **This release is not for redistribution.** The reason is that {}.
> It may hold skills that nobody has the right to copy. Do not publish or share it."""

_USE = """\
## Use

Nothing but a Parquet reader is needed. From this folder:

```python
import os

import datasets, duckdb, polars

datasets.load_dataset(os.getcwd(), "skills", split="train")
polars.read_parquet("data/skills/*.parquet", columns=["name", "category", "license"])
duckdb.execute(open("views.sql").read())
duckdb.sql("SELECT category, count(*) FROM skills GROUP BY ALL").show()
```

With skillmill, `skillmill verify --warehouse .` checks the files against `manifest.json`, and
`skillmill export --warehouse . --to DIR ID` writes a skill as an installable folder. For a release
on the Hub, give `hf://datasets/OWNER/NAME` in place of the dot."""

_LISTED = """\
`ledger` has a row for every file found, with the reason for each drop. Those that the safety gate
refused all read `unsafe`: that is the verdict of software, which can be wrong."""
_COUNTED = "Dropped skills are only counted here: no table names them."

_PERSONAL_DATA = """\
Software looked for people's e-mail addresses, phone numbers and home folders, and misses some. It
does not look for names, or read pictures. Licence files and copyright lines stay as they are."""

_RISKS = """\
`skills.risk` is `clear` if nothing was found, and `caution` if the skill is openly risky by its
nature. `suspect` is a doubt that software could not settle, and no charge against the skill or its
author: read its `findings` before you use it. A `dangerous` skill is released only if a person
overruled the scan, which `rulings` then records. The view `scans` has a risk for every file found,
or `not_scanned`, which does not mean safe."""

_FLAGS = """\
`skills.flags` lists what the judge found, and `findings` quotes the evidence. The embedded judge
cannot raise some flags at all. Where one is not measured, its absence says nothing of a skill."""

_RULINGS = """\
People overruled the software for these reasons, in their own words. `rulings` names each skill. A
kept skill has the risk, flags and findings that the scan gave it."""
_MOST_REASONS = 50

_APPEALS = """\
If a skill is yours and should not be here, holds your personal data, or was judged wrongly, give
its `skill_id` or its address to {}."""

_ACCURACY = """\
The embedded judge was compared with labels from repositories that it was not fitted to. Agreement
is the share of equal categories, or Spearman's correlation of a score. The labels of skillmill's
own weights are model-labelled."""

_LIMITS = """\
## Limits

- Skills are instructions to agents, written by strangers. The safety gate lowers the risk and
  does not remove it: read a skill and its scripts before you install it.
- Categories, scores and flags are a model's estimates. No skill was run, except as `skill_gains`
  records, and nobody reviewed them, except as `rulings` records.
- Licences were identified by software from what each repository declares. That is not legal
  advice, and it cannot show that an author had the right to grant the licence.
- Deduplication can miss a rewritten copy, and can merge two skills that differ in a detail.
- Each repository was read at one commit, which `manifest.json` records.
- Of a dropped skill, only what identifies it and the decisions about it are here."""


def render_card(
    manifest: Mapping[str, Any],
    sources: Sequence[Mapping[str, Any]],
    licenses: Mapping[str, int],
    categories: Mapping[str, int],
    risks: Mapping[str, int],
    rulings: Sequence[Mapping[str, Any]] = (),
) -> str:
    """Write a release's README.md, as the Hugging Face Hub expects a dataset card."""
    funnel = manifest["funnel"]
    sections = [
        f"---\n{yaml.safe_dump(_metadata(manifest), sort_keys=False)}---",
        f"# {_plain(_title(manifest))}",
        *_byline(manifest["card"]),
        *_caveats(manifest),
        f"{funnel['released']:,} agent skills (`SKILL.md` folders), kept from {funnel['found']:,}"
        f" found in {len(manifest['commits']):,} repositories. They were parsed, filtered,"
        f" deduplicated, judged and checked for their licences by skillmill"
        f" {_plain(manifest['skillmill_version'])}, which follows SkillCorpus (arXiv 2607.15557).",
        _USE,
        "## Funnel",
        _COUNTED if caveats.only_counts_drops(manifest) else _LISTED,
        _funnel(funnel),
        "## Risk",
        _RISKS,
        _counts("Risk", risks),
        "## Flags",
        _FLAGS,
        _flags(manifest["models"]["judges"]),
        "## Personal data",
        caveats.personal_data(manifest),
        _PERSONAL_DATA,
        "## Licences",
        "Each skill stays under its own licence, in `skills.license`. `license_texts` holds the"
        " texts, notices and copyright lines that must travel with it. `attribution/` credits"
        " every skill in plain text, and `skills.url` leads to its source.",
        _counts("Licence", licenses),
        "## Categories",
        _counts("Category", categories),
        *(["## Rulings", _RULINGS, _rulings(rulings)] if rulings else []),
        "## Sources",
        _sources(sources),
        "## Judge, models and settings",
        _method(manifest),
        *_accuracy(manifest["models"]),
        _LIMITS,
        "## Appeals and takedowns",
        _APPEALS.format(_contact(manifest["card"]["contact"])),
        "## Citation",
        _citation(manifest),
        "## Tables",
        *(describe_table(name, table) for name, table in tables().items()),
    ]
    return "\n\n".join(sections) + "\n"


def describe_table(name: str, table: Table) -> str:
    """Document a table in Markdown, for the card and the manual alike."""
    summary = f"One row per {table.row}."
    if table.withheld == "all":
        summary += " Only the warehouse has them: a published release has no rows."
    elif table.withheld == "rows":
        summary += " A published release has no rows for dropped skills."
    elif table.withheld:
        columns = ", ".join(f"`{column}`" for column in table.withheld)
        summary += f" A published release leaves these empty for dropped skills: {columns}."
    rows = (
        (f"`{column}`", f"`{kind}`", meaning) for column, (kind, meaning) in table.columns.items()
    )
    return f"### `{name}`\n\n{summary}\n\n{_table(('Column', 'Type', 'Meaning'), rows)}"


def _title(manifest: Mapping[str, Any]) -> str:
    return f"{manifest['card']['title']}, release {manifest['release']}"


def _byline(card: Mapping[str, Any]) -> Iterator[str]:
    if names := citation.author_names(card):
        yield f"Compiled by {_plain('; '.join(names))}"


def _contact(contact: str | None) -> str:
    if contact is None:
        return "whoever published this release"
    is_address = EMAIL.fullmatch(contact) or WEB_ADDRESS.fullmatch(contact)
    return f"<{contact}>" if is_address else _plain(contact)


def _citation(manifest: Mapping[str, Any]) -> str:
    text = manifest["card"]["citation"] or citation.bibtex(manifest)
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{'bibtex' if text.startswith('@') else 'text'}\n{text}\n{fence}"


def _caveats(manifest: Mapping[str, Any]) -> Iterator[str]:
    if cause := caveats.why_not_redistributable(manifest):
        yield _NOT_FOR_REDISTRIBUTION.format(cause)
    for heading, items in (
        ("was made with its builder's own code", caveats.own_code(manifest)),
        ("departs from skillmill's default settings", caveats.departures(manifest)),
    ):
        if listed := "".join(f"\n- {_plain(item)}" for item in items):
            yield f"**This release {heading}:**\n{listed}"


def _metadata(manifest: Mapping[str, Any]) -> dict[str, Any]:
    digits = len(str(manifest["funnel"]["released"]))
    # `datasets` refuses a subset that has no rows.
    filled = {path.split("/")[1] for path, file in manifest["files"].items() if file.get("rows")}
    return {
        "pretty_name": _title(manifest),
        **({"language": languages} if (languages := manifest["card"]["languages"]) else {}),
        "license": "other",
        "license_name": "per-skill" if manifest["redistributable"] else "not-for-redistribution",
        "task_categories": ["text-retrieval"],
        "tags": ["agent-skills", "skillmill"],
        "size_categories": [_SIZES[min(max(digits - 3, 0), len(_SIZES) - 1)]],
        "configs": [
            {
                "config_name": name,
                "data_files": [{"split": "train", "path": f"data/{name}/*.parquet"}],
                **({"default": True} if name == "skills" else {}),
            }
            for name in tables()
            if name in filled or name == "skills"
        ],
    }


def _funnel(funnel: Mapping[str, Any]) -> str:
    left = funnel["found"]
    rows = [("found", "", "", f"{left:,}")]
    for drop in funnel["dropped"]:
        left -= drop["skills"]
        stage, reason = _plain(drop["stage"]), _plain(drop["reason"])
        rows.append((stage, reason, f"{drop['skills']:,}", f"{left:,}"))
    rows.append(("released", "", "", f"{funnel['released']:,}"))
    return _table(("Stage", "Reason", "Dropped", "Left"), rows)


def _counts(heading: str, counts: Mapping[str, int]) -> str:
    ranked = sorted(counts.items(), key=lambda item: (-item[1], str(item[0])))
    rows = ((_plain(name or "not identified"), f"{count:,}") for name, count in ranked)
    return _table((heading, "Skills"), rows)


def _flags(judges: Sequence[str]) -> str:
    beyond = "measured"
    if "embedded" in judges:
        beyond = "**not measured**" + " where `verdicts.judge` is `embedded`" * (len(judges) > 1)
    rows = (
        (f"`{name}`", flag.raised_when, beyond if name in BEYOND_CODE else "measured")
        for name, flag in FLAGS.items()
    )
    return _table(("Flag", "Raised when", "In this release"), rows)


def _rulings(rulings: Sequence[Mapping[str, Any]]) -> str:
    held = Counter((_ruled(one), one["reason"]) for one in rulings if one["applied"])
    counts = held.most_common(_MOST_REASONS)
    rows = [(_plain(ruling), _plain(reason), f"{count:,}") for (ruling, reason), count in counts]
    rest = {
        "Others": held.total() - sum(count for _, count in counts),
        "Lapsed, or without effect": len(rulings) - held.total(),
    }
    rows += [(label, "", f"{count:,}") for label, count in rest.items() if count]
    return _table(("Ruling", "Reason", "Skills"), rows)


def _ruled(row: Mapping[str, Any]) -> str:
    what = row["value"] if row["ruling"] in ("category", "license") else row["accepted_risk"]
    return f"{row['ruling']} ({what})" if what else str(row["ruling"])


def _sources(sources: Sequence[Mapping[str, Any]]) -> str:
    columns = ("name", "mechanism", "tier", "status", "repositories")
    rows = ([_plain(source.get(column)) for column in columns] for source in sources)
    return _table([column.capitalize() for column in columns], rows)


def _method(manifest: Mapping[str, Any]) -> str:
    models = manifest["models"]
    embedding = ", ".join(f"{key} {value}" for key, value in (models["embedding"] or {}).items())
    simple = {k: v for k, v in manifest["settings"].items() if isinstance(v, str | int | float)}
    facts = {
        "Judged by": ", ".join(models["judges"]),
        "Embedding model": embedding,
        "Built at": manifest["created_at"],
        "Format version": manifest["format_version"],
        **simple,
    }
    return _table(("Item", "Value"), ((_plain(k), _plain(v)) for k, v in facts.items()))


def _accuracy(models: Mapping[str, Any]) -> Iterator[str]:
    measured = models["embedded_accuracy"] if "embedded" in models["judges"] else {}
    if measured:
        yield _ACCURACY
        rows = ((name, f"{m['figure']:.2f}", f"{m['labels']:,}") for name, m in measured.items())
        yield _table(("Verdict", "Agreement", "Labels"), rows)
    if others := [judge for judge in models["judges"] if judge != "embedded" or not measured]:
        yield f"The accuracy of {_plain(', '.join(others))} was not measured."


def _table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = (headings, ["---"] * len(headings), *rows)
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _plain(value: object) -> str:
    """Keep a value as text in Markdown: no markup, no HTML, no link and no new cell."""
    text = one_line("" if value is None else str(value))
    return _MARKUP.sub(lambda match: f"&#{ord(match[0])};", text)
