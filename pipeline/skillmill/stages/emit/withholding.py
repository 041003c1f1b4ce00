"""What the public part leaves unsaid: the text of dropped skills, and where a credential lies."""

import re
from typing import Any

import polars as pl

from skillmill.core.rubric import UNSAFE
from skillmill.core.settings import Dropped, Settings
from skillmill.rules.safety.credentials import POSSIBLE
from skillmill.warehouse.tables import tables

RELEASED = pl.col("outcome") == "released"

# Its quotations are not published, and a flag without them would read as a proven charge. A flag
# or a score would also tell a skill with a credential from the others.
_ACCUSED = ~RELEASED & pl.col("risk").is_in(["suspect", "dangerous"]).fill_null(False)
_OF_A_CREDENTIAL = pl.col("rule").str.starts_with(POSSIBLE) | pl.col("flag").eq_missing(
    "secret_leak"
)
_VAGUER: dict[str, list[pl.Expr]] = {
    "ledger": [pl.col("reason").replace(dict.fromkeys(UNSAFE, "unsafe"))],
    "verdicts": [pl.when(~_ACCUSED).then(pl.col("flags", "safety"))],
    "risks": [pl.when(~_ACCUSED).then("safety")],
    "findings": [pl.when(~_OF_A_CREDENTIAL).then(pl.col("file", "line", "quotation"))],
}


def public_rows(table: str, rows: pl.DataFrame, dropped: Dropped) -> pl.DataFrame:
    withheld = tables()[table].withheld
    if withheld == "all" or rows.is_empty():
        return rows.clear()
    if withheld == "rows" or dropped == "counted":
        rows = rows.filter(RELEASED)
    elif withheld:
        rows = rows.with_columns(pl.when(RELEASED).then(pl.col(withheld)))
    return rows.with_columns(_VAGUER.get(table, []))


def public_repository(row: dict[str, Any], settings: Settings) -> dict[str, Any]:
    """The paths that a crawl passed over could name a dropped skill, or a person."""
    if not row["detail"] or (settings.dropped != "counted" and settings.personal_data == "report"):
        return row
    return row | {"detail": re.sub(r"(?s)(: [\d,]+) \(.*", r"\1", row["detail"])}
