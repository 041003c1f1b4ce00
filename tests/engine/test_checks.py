import polars as pl
import pytest

from skillmill import UsageError
from skillmill.engine.checks import checked
from skillmill.engine.rows import from_dicts

JUDGED = {"judge": "mine", "category": "DEV", "utility": 0, "robustness": 10, "safety": 7}
ROWS = from_dicts([{"repo": "r", "path": "a/SKILL.md", **JUDGED}, {"repo": "r", "path": "b"}])


def changed(**values):
    judged = pl.col("judge").is_not_null()
    columns = {name: pl.when(judged).then(pl.lit(value)) for name, value in values.items()}
    return ROWS.with_columns(**columns).to_arrow()


def test_a_whole_number_of_any_type_passes():
    batch = changed(utility=7.0, robustness=3, flags=["no_steps"], risk="clear")
    assert checked(batch) is batch


@pytest.mark.parametrize(
    ("column", "value"),
    [
        *(("category", value) for value in ("COOKING", "dev", 3, None)),
        *(("utility", value) for value in (11, -1, 300, 7.5, float("nan"), "high", True, None)),
        ("robustness", 11),
        ("safety", 11),
        ("risk", "fine"),
        ("flags", ["no_steps", "boring"]),
    ],
)
def test_a_value_outside_the_schema_is_refused(column, value):
    with pytest.raises(UsageError, match=f"^r/a/SKILL.md: {column} must be "):
        checked(changed(**{column: value}))


def test_a_lost_column_is_named():
    with pytest.raises(UsageError, match="lost the column shard"):
        checked(ROWS.drop("shard").to_arrow())
