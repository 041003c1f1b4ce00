"""What rows must hold to, since a step of the user's own may have written anything in them."""

from collections.abc import Iterator
from typing import get_args

import polars as pl
import pyarrow as pa

from skillmill.core.errors import UsageError
from skillmill.core.rubric import CATEGORIES, FLAGS, RISKS, Facet
from skillmill.core.text import one_line
from skillmill.engine.rows import ALIVE, SCHEMA


def checked(batch: pa.Table) -> pa.Table:
    """Refuse a verdict outside the schema, before a cast can round it or fail obscurely."""
    rows = pl.DataFrame(batch)
    if missing := [name for name in SCHEMA if name not in rows.columns]:
        raise UsageError(f"a step of your own lost the column {missing[0]}: pass every column on")
    for column, wanted, wrong in _rules(rows.schema):
        for row in rows.filter(wrong).head(1).to_dicts():
            problem = f"{column} must be {wanted}, not {row[column]!r}"
            raise UsageError(one_line(f"{row['repo']}/{row['path']}: {problem}"))
    return batch


def _rules(schema: pl.Schema) -> Iterator[tuple[str, str, pl.Expr]]:
    """Yield each column, what it must be, and which rows break that."""
    passed = ALIVE & pl.col("judge").is_not_null()
    known = pl.col("category").cast(pl.String).is_in(list(CATEGORIES))
    yield "category", f"one of {', '.join(CATEGORIES)}", (~known).fill_null(passed)
    for facet in get_args(Facet):
        score = pl.col(facet)
        wrong = score.is_not_null() | passed
        if schema[facet].is_numeric():
            wrong = (~score.is_between(0, 10) | (score % 1 != 0)).fill_null(passed)
        yield facet, "a whole number from 0 to 10", wrong
    yield "risk", f"one of {', '.join(RISKS)}", ~pl.col("risk").cast(pl.String).is_in(RISKS)
    flags = pl.col("flags").cast(SCHEMA["flags"])
    yield (
        "flags",
        "among the rubric's",
        flags.list.eval(~pl.element().is_in(list(FLAGS))).list.any(),
    )
