"""The filter, as column logic: moving a threshold reads no file again."""

from enum import StrEnum

import polars as pl

from skillmill.engine.rows import drop
from skillmill.engine.run import Run
from skillmill.rules.filter.defects import Defect


class Reason(StrEnum):
    """Those of `defects.Defect` come on top."""

    VENDORED_COPY = "vendored_copy"
    TEST_FIXTURE = "test_fixture"
    BODY_TOO_SHORT = "body_too_short"
    BODY_TOO_LONG = "body_too_long"
    DESCRIPTION_TOO_SHORT = "description_too_short"


# Tools name these folders, so they mean the same wherever they are.
_INSTALLED = r"node_modules|bower_components|(?:site|dist)-packages|\.venv|\.tox"
_TEST_TOOLING = r"__(?:tests?|fixtures?|mocks?|snapshots?)__"
# People name these, and right under skills/ or plugins/ they name a subject.
_VENDORED = r"[._]?vendor(?:ed)?|(?:third|3rd)[-_]?party|venv"
_TESTS = r"[._]?(?:tests?|(?:tests?|e2e|evals?)[-_]?(?:fixtures?|data)|fixtures?)"
_SUBJECT = r"(?i)(^|/)(?:skills|plugins|categories)/[^/]+"
_TEMPLATE_FOLDER = r"(?i)(?:^|/)([._]+(?:skill[-_])?template_*)/[^/]+$"


def filter_rows(run: Run, rows: pl.DataFrame) -> pl.DataFrame:
    """Drop each live row for the first rule that it breaks: place, then text, then size."""
    settings = run.settings
    vendored = _folder_above(_INSTALLED, _VENDORED)
    tests = _folder_above(_TEST_TOOLING, _TESTS)
    defect = pl.coalesce(
        "defect",
        pl.format(
            f"{Defect.UNFILLED_TEMPLATE}: its folder, {{}}/, is set aside as a template",
            pl.col("path").str.extract(_TEMPLATE_FOLDER),
        ),
    ).str.splitn(": ", 2)
    # A rule's detail is null where the rule does not apply.
    rules = [
        (
            pl.lit(Reason.VENDORED_COPY),
            pl.format("it is under {}/, with other dependencies", vendored),
        ),
        (pl.lit(Reason.TEST_FIXTURE), pl.format("it is under {}/, as input for a test", tests)),
        (defect.struct[0], defect.struct[1]),
        (pl.lit(Reason.BODY_TOO_SHORT), _too_short("body", settings.min_body)),
        (pl.lit(Reason.BODY_TOO_LONG), _too_long("body", settings.max_body)),
        (pl.lit(Reason.DESCRIPTION_TOO_SHORT), _too_short("description", settings.min_description)),
    ]
    reason = pl.coalesce(
        pl.when(detail.is_not_null()).then(code.cast(pl.String)) for code, detail in rules
    )
    detail = pl.coalesce(detail for _, detail in rules)
    return drop(rows, detail.is_not_null(), "filter", reason, detail)


def _folder_above(anywhere: str, unless_subject: str) -> pl.Expr:
    """The name of a matching folder above the skill's own, whose name is never evidence."""
    above = pl.col("path").str.replace(r"(?:[^/]*/)?[^/]*$", "")
    return pl.coalesce(
        above.str.extract(rf"(?i)(?:^|/)({anywhere})/"),
        above.str.replace_all(_SUBJECT, "${1}-").str.extract(rf"(?i)(?:^|/)({unless_subject})/"),
    )


def _too_short(part: str, least: int) -> pl.Expr:
    chars = pl.col(f"{part}_chars")
    detail = pl.format(f"the {part} is too short: {{}} characters, under {least}", chars)
    return pl.when(chars < least).then(detail)


def _too_long(part: str, most: int) -> pl.Expr:
    chars = pl.col(f"{part}_chars")
    detail = pl.format(f"the {part} is too long: {{}} characters, over {most}", chars)
    return pl.when(chars > most).then(detail)
