"""One HTML page, needing no network, for deciding whether to publish a release.

Skills' text reaches the page escaped, or as data that the script sets as text. Should both fail,
the page's content security policy allows no script or style but its own, and no request.
"""

import base64
import gzip
import hashlib
import json
from importlib.resources import files

import jinja2
from markupsafe import Markup

from skillmill.core.text import printable
from skillmill.review.figures import figures
from skillmill.warehouse.database import Database

MOST_DROPPED_ROWS = 100_000
"""The table has every released skill, and this many dropped ones, copies last."""

_TABLE = f"""
SELECT skill_id, coalesce(name, '')[:100] AS name, repo, path, outcome,
    coalesce(stage || ': ' || reason, '') AS reason, coalesce(category, '') AS category,
    coalesce(license, '') AS license, round(quality_score, 2) AS quality, safety,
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
LEFT JOIN (SELECT skill_id, category, safety FROM verdicts) USING (skill_id)
LEFT JOIN (SELECT skill_id, quality_score FROM skills) USING (skill_id)
ORDER BY quality_score DESC NULLS LAST, repo, path
"""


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
