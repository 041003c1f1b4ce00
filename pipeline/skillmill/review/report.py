"""One HTML page, needing no network, for deciding whether to publish a release.

Skills' text reaches the page escaped, or as data that the script sets as text. Should both fail,
the page's content security policy allows no script or style but its own, and no request.
"""

import base64
import gzip
import hashlib
import json
from collections.abc import Iterator, Mapping, Sequence
from importlib.resources import files
from itertools import groupby
from operator import itemgetter
from typing import Any, NamedTuple

import jinja2
from markupsafe import Markup

from skillmill.core.text import printable
from skillmill.review.curves import curves
from skillmill.review.heat_maps import heat_maps
from skillmill.review.plots import plots
from skillmill.warehouse import caveats
from skillmill.warehouse.database import Database

MOST_DROPPED_ROWS = 100_000
"""The table has every released skill, and this many dropped ones, copies last."""

_TABLE = f"""
SELECT skill_id, coalesce(name, '')[:100] AS name, repo, path, outcome,
    coalesce(stage || ': ' || reason, '') AS reason, coalesce(category, '') AS category,
    coalesce(license, '') AS license, round(quality_score, 2) AS quality, safety, risk,
    coalesce(if(length(about) > 200, about[:199] || '…', about), '') AS about
FROM (
    SELECT *, if(outcome = 'released', description, detail) AS about FROM (
        FROM ledger WHERE outcome = 'released'
        UNION ALL (
            FROM ledger WHERE outcome <> 'released'
            ORDER BY stage = 'dedup', skill_id LIMIT {MOST_DROPPED_ROWS}
        )
    )
)
LEFT JOIN (SELECT skill_id, category FROM verdicts) USING (skill_id)
JOIN scans USING (skill_id)
LEFT JOIN (SELECT skill_id, quality_score FROM skills) USING (skill_id)
ORDER BY quality_score DESC NULLS LAST, repo, path
"""
Row = Mapping[str, Any]

FACETS = ("utility", "robustness", "safety")
LISTED = 12
QUOTED_PER_FLAG = 20

_PAPER = {"found": 821_000, "released": 96_401, "cuts": {"dedup": 0.64}}
"""What we can cite of the funnel of SkillCorpus (arXiv 2607.15557)."""


def render_report(database: Database) -> str:
    environment = jinja2.Environment(
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: "" if value is None else _spelled_out(value),
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"number": "{:,}".format, "share": _share}
    style, script = _template("report.css"), _template("report.js")
    return environment.from_string(_template("report.html")).render(
        figures(database),
        manifest=database.release.manifest,
        private=database.has_private_side,
        most_dropped_rows=MOST_DROPPED_ROWS,
        policy=(
            f"default-src 'none'; style-src '{_hash(style)}'; script-src '{_hash(script)}'; "
            "base-uri 'none'; form-action 'none'"
        ),
        style=Markup(style),
        script=Markup(script),
        table=Markup(_packed_table(database)),
    )


def _packed_table(database: Database) -> str:
    """The searchable table as gzipped JSON, by column, since like values compress together."""
    table = database.arrow(_TABLE)
    columns = {
        name: list(map(_spelled_out, table[name].to_pylist())) for name in table.column_names
    }
    data = json.dumps(columns, ensure_ascii=False, separators=(",", ":")).encode()
    return base64.b64encode(gzip.compress(data, 3, mtime=0)).decode()


def _spelled_out(value: object) -> object:
    plain = not isinstance(value, str) or isinstance(value, Markup) or value.isprintable()
    return value if plain else printable(str(value))


def _share(part: float, whole: float) -> str:
    return f"{part / whole if whole else 0:.1%}"


def _template(name: str) -> str:
    return files("skillmill.review").joinpath("templates", name).read_text("utf-8")


def _hash(inline: str) -> str:
    return "sha256-" + base64.b64encode(hashlib.sha256(inline.encode()).digest()).decode()


class Stage(NamedTuple):
    name: str
    entered: int
    dropped: int
    reasons: Sequence[Row]


class Check(NamedTuple):
    """Something that a publisher should know."""

    passed: bool
    text: str


_QUERIES = {
    "categories": """
        SELECT category AS label, count(*) AS n FROM skills GROUP BY 1 ORDER BY 2 DESC, 1""",
    "licences": f"""
        SELECT if(rank <= {LISTED}, label, 'all others') AS label, sum(n) AS n
        FROM (
            SELECT coalesce(license, 'not identified') AS label, count(*) AS n,
                row_number() OVER (ORDER BY count(*) DESC, license) AS rank
            FROM skills GROUP BY license
        )
        GROUP BY 1 ORDER BY min(rank)""",
    "statuses": """
        SELECT license_status AS label, count(*) AS n FROM ledger
        WHERE cluster_id IS NOT NULL GROUP BY 1 ORDER BY 2 DESC, 1""",
    "released_risks": """
        SELECT scans.risk AS label, count(*) AS n FROM scans SEMI JOIN skills USING (skill_id)
        GROUP BY 1 ORDER BY 2 DESC, 1""",
    "dropped_risks": """
        SELECT scans.risk AS label, count(*) AS n FROM scans ANTI JOIN skills USING (skill_id)
        GROUP BY 1 ORDER BY 2 DESC, 1""",
    "sources": """
        SELECT name, tier, status, detail, stale,
            coalesce(found, 0) AS found, coalesce(released, 0) AS released,
            coalesce(copies, 0) AS copies, coalesce(unlicensed, 0) AS unlicensed
        FROM sources FULL JOIN (
            SELECT source AS name, count(*) AS found, countif(outcome = 'released') AS released,
                countif(stage = 'dedup') AS copies, countif(stage = 'license') AS unlicensed
            FROM ledger GROUP BY 1
        ) USING (name)
        ORDER BY status = 'ok' AND NOT stale, released DESC, found DESC, name LIMIT 1000""",
    "clusters": f"""
        FROM clusters WHERE members > 1 ORDER BY members DESC, cluster_id LIMIT {LISTED}""",
    "merges": f"""
        SELECT link.*, link.tier AS method, member.name, member.repo,
            centre.name AS centre, centre.repo AS centre_repo
        FROM (FROM duplicates WHERE tier <> 'exact' ORDER BY score, skill_id LIMIT {LISTED}) AS link
        JOIN ledger AS member USING (skill_id)
        JOIN ledger AS centre ON centre.skill_id = link.centre_id
        ORDER BY score, link.skill_id""",
    "findings": f"""
        SELECT flag, risk, rule, file, line, quotation[:400] AS quotation,
            skill_id, name, repo, outcome, count(*) OVER same AS total,
            count(DISTINCT skill_id) OVER same AS skills,
            count(DISTINCT skill_id) FILTER (outcome = 'released') OVER same AS released
        FROM (
            SELECT * EXCLUDE (rule, flag), string_agg(rule, ', ' ORDER BY rule) AS rule,
                coalesce(flag, if(risk = 'clear', 'cleared', risk), 'caution') AS flag
            FROM findings GROUP BY ALL
        ) AS findings JOIN ledger USING (skill_id)
        WINDOW same AS (PARTITION BY flag)
        QUALIFY row_number() OVER (
            PARTITION BY flag ORDER BY outcome DESC, skill_id, file, line, rule
        ) <= {QUOTED_PER_FLAG}
        ORDER BY flag IN ('caution', 'cleared'), skills DESC, flag, outcome DESC,
            skill_id, file, line, rule
        """,
}


def figures(database: Database) -> dict[str, Any]:
    """Everything that the page's template draws, by the name that it has there."""
    found: dict[str, Any] = {name: database.dicts(query) for name, query in _QUERIES.items()}
    by_flag = groupby(found["findings"], itemgetter("flag"))
    return found | {
        "findings": [list(quoted) for _, quoted in by_flag],
        "stages": list(_stages(database)),
        "facets": {facet: _histogram(database, facet) for facet in FACETS},
        "curves": list(curves(database)),
        "checks": checklist(database),
        "plots": list(plots(database)),
        "heat_maps": list(heat_maps(database)),
        "paper": _PAPER,
    }


def _stages(database: Database) -> Iterator[Stage]:
    endings = database.dicts("FROM funnel")
    left = sum(ending["skills"] for ending in endings)
    for name, group in groupby(endings, itemgetter("stage")):
        if name is not None:
            reasons = list(group)
            stage = Stage(name, left, sum(reason["skills"] for reason in reasons), reasons)
            left -= stage.dropped
            yield stage


def _histogram(database: Database, facet: str) -> list[int]:
    counts = dict(database.stream(f"SELECT {facet}, count(*) FROM skills GROUP BY 1")[1])
    return [counts.get(score, 0) for score in range(11)]


def checklist(database: Database) -> list[Check]:
    """What a publisher should know, with what did not pass first."""
    return sorted(_checks(database), key=lambda check: check.passed)


def _checks(database: Database) -> Iterator[Check]:
    manifest = database.release.manifest
    settings = manifest["settings"]
    if cause := caveats.why_not_redistributable(manifest):
        yield Check(False, f"Not for redistribution: {cause}.")
    else:
        yield Check(True, f"Every licence is allowed by the {settings['license_policy']} policy.")
    if contact := manifest.get("card", {}).get("contact"):
        yield Check(True, f"Appeals and takedowns go to {contact}.")
    else:
        yield Check(False, "The card has no contact for appeals and takedowns: set contact.")
    if own_code := caveats.own_code(manifest):
        yield Check(False, f"Made with the builder's own code: {'; '.join(own_code)}.")
    if departures := caveats.departures(manifest):
        yield Check(False, f"Settings that depart from the defaults: {'; '.join(departures)}.")
    yield Check(not caveats.releases_personal_data(manifest), caveats.personal_data(manifest))
    if overrides := settings.get("license_overrides"):
        yield Check(False, f"Licences set by your own override: {len(overrides):,}.")
    if pardoned := database.dicts("SELECT skill_id FROM skills WHERE risk = 'dangerous'"):
        yield Check(False, f"Dangerous skills that a ruling releases: {len(pardoned):,}.")
    for rows, if_none, if_some in (
        (
            "sources WHERE status <> 'ok' OR stale",
            "Every source answered.",
            "Sources that failed or are stale",
        ),
        (
            "repositories WHERE status <> 'ok' OR stale",
            "Every repository was read.",
            "Repositories that failed or are stale",
        ),
        (
            "ledger WHERE reason = 'unjudged'",
            "No skill was left unjudged.",
            "Skills withheld because they could not be judged",
        ),
        (
            "scans SEMI JOIN skills USING (skill_id) WHERE risk = 'suspect'",
            "No released skill is suspect.",
            "Suspect skills that are released, which --max-risk caution withholds",
        ),
        (
            "skills WHERE len(flags) > 0",
            "No released skill has a flag.",
            "Released skills with a flag",
        ),
        (
            "skills WHERE len(unread_files) > 0",
            "Every bundled file was read by its judge.",
            "Released skills with files that their judge did not read whole",
        ),
    ):
        count = database.dicts(f"SELECT count(*) AS n FROM {rows}")[0]["n"]
        yield Check(not count, f"{if_some}: {count:,}." if count else if_none)
