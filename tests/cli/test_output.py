import contextlib
import csv
import datetime
import decimal
import io
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from skillmill.cli.output import print_rows
from skillmill.core.text import printable

TEXT = st.text() | st.text("=+-@'\",\t\r\n \x1b\x9b\u202e\U000e0041a")
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | TEXT | st.floats(-1e300, 1e300),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXT, inner, max_size=3),
    max_leaves=5,
)


class Terminal(io.StringIO):
    def isatty(self):
        return True


def printed(columns, rows, output_format, to=io.StringIO):
    with contextlib.redirect_stdout(to()) as out:
        print_rows(columns, rows, output_format)
    return out.getvalue()


@settings(max_examples=40)
@given(TEXT, st.lists(VALUES, max_size=3))
def test_json_is_lossless_and_no_format_can_drive_a_terminal(column, values):
    rows = [[value] for value in values]
    assert json.loads(printed([column], rows, "json")) == [{column: value} for value in values]
    for output_format in ("table", "csv", "json"):
        text = printed([column], rows, output_format)
        assert printable(text) == text


def test_json_has_a_form_for_what_it_has_no_type_for():
    row = [float("nan"), b"\xff", datetime.date(2026, 1, 2), decimal.Decimal("0.10"), {1: (2,)}]
    assert printed(["a", "a", "a_1", "b", "c"], [row], "json") == (
        '[\n{"a": "NaN", "a_2": "/w==", "a_1": "2026-01-02", "b": 0.10, "c": {"1": [2]}}\n]\n'
    )


@pytest.mark.parametrize("formula", ["=1+1", "+A1", "-A1", "@SUM(A1)", "\t=1", " \n=1", "＝1"])
def test_csv_keeps_formulas_as_text_and_numbers_as_numbers(formula):
    text = printed([formula, "n", "text"], [[formula, -1.5, 'a,"b"\nc']], "csv")
    assert list(csv.reader(io.StringIO(text))) == [
        [f"'{formula}", "n", "text"],
        [f"'{formula}", "-1.5", 'a,"b"\nc'],
    ]


def test_a_table_aligns_wide_characters_and_keeps_a_row_to_a_line():
    assert printed(["name", "n"], [["周报", 0.123456], ["a\nb", None]], "table").splitlines() == [
        "name       n",
        "----  ------",
        "周报  0.1235",
        "a b",
    ]


def test_a_table_is_cut_to_fit_a_terminal_but_never_when_piped(monkeypatch):
    monkeypatch.setenv("COLUMNS", "40")
    rows = [["0123456789abcdef", "x" * 200]]
    assert printed("ab", rows, "table", Terminal).endswith(f"0123456789abcdef  {'x' * 21}…\n")
    assert "x" * 200 in printed("ab", rows, "table")


def test_a_lone_text_keeps_its_lines():
    assert printed(["body"], [["# Title\n\n  code"]], "table") == "body\n----\n# Title\n\n  code\n"


@pytest.mark.parametrize("output_format", ["table", "csv", "json"])
def test_rows_are_printed_before_the_last_has_come(output_format, capsys):
    def rows():
        yield from ([n] for n in range(1500))
        assert "1499" in capsys.readouterr().out

    print_rows(["n"], rows(), output_format)
