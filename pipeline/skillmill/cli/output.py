"""Rows on standard output. Whatever a skill's text holds, it stays text in every format."""

import base64
import csv
import datetime
import decimal
import io
import itertools
import json
import math
import re
import shutil
import sys
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from skillmill.core.text import one_line, printable

Rows = Iterable[Sequence[Any]]

_MEASURED_ROWS = 1000
"""A table takes its widths from this many rows, and streams the rest."""
_WIDEST_PADDING = 80
_NARROWEST_COLUMN = 16
"""Room for a whole `skill_id`."""
_GAP = "  "
# Spreadsheets skip leading blanks, and some read the full-width signs as the ASCII ones.
_FORMULA = re.compile(r"\t|\s*[=+\-@＝＋－＠]")


def print_rows(columns: Sequence[str], rows: Rows, output_format: str) -> None:
    """Print rows as a `table`, as `csv`, or as `json`: one array of objects."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        encoding = None if output_format == "table" else "utf-8"
        sys.stdout.reconfigure(encoding=encoding, errors="backslashreplace")
    {"table": _print_table, "csv": _print_csv, "json": _print_json}[output_format](columns, rows)
    sys.stdout.flush()


def print_text(text: str) -> None:
    """Print lines that may quote a skill."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    print(printable(text), flush=True)


def _print_json(columns: Sequence[str], rows: Rows) -> None:
    keys = _distinct(columns)
    opening = "["
    for row in rows:
        sys.stdout.write(f"{opening}\n{_json(dict(zip(keys, row, strict=True)))}")
        opening = ","
    print("[]" if opening == "[" else "\n]")


def _distinct(columns: Sequence[str]) -> list[str]:
    """Number repeated names, as a join gives them, since an object holds each key once."""
    keys: list[str] = []
    for column in columns:
        numbered = (f"{column}_{n}" for n in itertools.count(1))
        free = (key for key in numbered if key not in keys and key not in columns)
        keys.append(next(free) if column in keys else column)
    return keys


def _json(value: Any) -> str:
    if isinstance(value, Mapping):
        pairs = (f"{_json(_text(key))}: {_json(item)}" for key, item in value.items())
        return "{" + ", ".join(pairs) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(_json, value)) + "]"
    if value is None:
        return "null"
    if isinstance(value, bool) or (_is_number(value) and math.isfinite(value)):
        return _text(value)
    quoted = json.dumps(_text(value), ensure_ascii=False)
    if quoted.isprintable():
        return quoted
    return "".join(char if char.isprintable() else json.dumps(char)[1:-1] for char in quoted)


def _text(value: Any) -> str:
    if isinstance(value, str):
        return value
    if value is None:
        return ""
    if isinstance(value, bool | float):
        return json.dumps(value)
    if isinstance(value, Mapping | list | tuple):
        return _json(value)
    if isinstance(value, bytes | bytearray):
        return base64.b64encode(value).decode()
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    return format(value, "f") if isinstance(value, decimal.Decimal) else str(value)


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float | decimal.Decimal) and not isinstance(value, bool)


def _print_csv(columns: Sequence[str], rows: Rows) -> None:
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerows(map(_csv_cell, row) for row in itertools.chain([columns], rows))


def _csv_cell(value: Any) -> str:
    text = printable(_text(value))
    return f"'{text}" if not _is_number(value) and _FORMULA.match(text) else text


def _print_table(columns: Sequence[str], rows: Rows) -> None:
    rest = iter(rows)
    head = list(itertools.islice(rest, _MEASURED_ROWS))
    if len(head) == len(columns) == 1 and isinstance(head[0][0], str):
        # A lone text, such as a body, is there to be read whole.
        title = one_line(columns[0])
        print_text(f"{title}\n{'-' * _width(title)}\n{head[0][0]}")
        return
    numeric = [any(_is_number(row[i]) for row in head) for i in range(len(columns))]
    shown = [[_table_cell(value) for value in row] for row in (columns, *head)]
    widths = [max(map(_width, column)) for column in zip(*shown, strict=True)]
    clip = sys.stdout.isatty()
    if clip:
        widths = _fit(widths, shutil.get_terminal_size().columns)
    else:
        widths = [min(width, _WIDEST_PADDING) for width in widths]
    shown.insert(1, ["-" * width for width in widths])
    for row in itertools.chain(shown, ([_table_cell(value) for value in row] for row in rest)):
        print(_GAP.join(_aligned(row, widths, numeric, clip)).rstrip())


def _table_cell(value: Any) -> str:
    if isinstance(value, float) and abs(value) >= 1e-3:
        value = round(value, 4)
    return one_line(_text(value))


def _fit(widths: Sequence[int], room: int) -> list[int]:
    """Narrow the widest columns until a row fits the terminal."""
    room -= len(_GAP) * (len(widths) - 1)
    caps = range(room, _NARROWEST_COLUMN, -1)
    fitting = (cap for cap in caps if sum(min(width, cap) for width in widths) <= room)
    cap = next(fitting, _NARROWEST_COLUMN)
    return [min(width, cap) for width in widths]


def _aligned(
    row: Sequence[str], widths: Sequence[int], numeric: Sequence[bool], clip: bool
) -> Iterator[str]:
    for cell, width, right in zip(row, widths, numeric, strict=True):
        if clip and not right and _width(cell) > width:
            cell = cell[:width]
            while cell and _width(cell) >= width:
                cell = cell[:-1]
            cell += "…"
        padding = " " * (width - _width(cell))
        yield padding + cell if right else cell + padding


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    spacing = (char for char in text if not unicodedata.combining(char))
    return sum(2 if unicodedata.east_asian_width(char) in "WF" else 1 for char in spacing)
